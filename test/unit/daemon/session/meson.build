foreach name : ['arena', 'outbox']
	test(name, executable(name + '-test', name + '_test.c', dependencies: [criterion, control]),
		suite: 'unit')
endforeach
test('object', executable('object-test', 'object_test.c', dependencies: [criterion, control],
		link_args: '-Wl,--wrap=crag_engines_wait'),
	suite: 'unit')
test('listener', executable('listener-test', 'listener_test.c', dependencies: [criterion, control],
		link_args: '-Wl,--wrap=bind'),
	suite: 'unit')
