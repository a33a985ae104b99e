foreach name : ['arena', 'loop']
	test(name, executable(name + '-test', name + '_test.c', dependencies: [criterion, control]),
		suite: 'unit')
endforeach
