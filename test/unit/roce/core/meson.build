test('timer', executable('timer-test', 'timer_test.c', dependencies: [criterion, transport]),
	suite: 'unit')
