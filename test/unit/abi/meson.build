test('abi', executable('abi-test', 'socket_test.c',
		dependencies: [criterion, abi]),
	suite: 'unit')
