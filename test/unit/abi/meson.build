test('abi', executable('abi-test', 'layout_test.c', 'maps_test.c', 'socket_test.c',
		dependencies: [criterion, abi]),
	suite: 'unit')
