test('pressure', executable('pressure-test', 'pressure_test.c', dependencies: [criterion, engine]),
	suite: 'unit')
