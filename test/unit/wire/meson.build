test('icrc', executable('icrc-test', 'icrc_test.c', dependencies: [criterion, wire]),
	suite: 'unit', timeout: 120)
