foreach name : ['keys', 'mapping', 'pinned', 'table']
	test(name, executable(name + '-test', name + '_test.c',
		dependencies: [criterion, memory, threads]), suite: 'unit')
endforeach
