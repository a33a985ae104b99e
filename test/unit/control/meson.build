foreach name : ['arena', 'loop', 'plan']
	test(name, executable(name + '-test', name + '_test.c', dependencies: [criterion, control]),
		suite: 'unit')
endforeach
