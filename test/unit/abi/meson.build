test('abi', executable('abi-test', 'maps_test.c', 'socket_test.c', dependencies: [criterion, abi]),
	suite: 'unit')
