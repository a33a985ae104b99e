test('pressure', executable('pressure-test', 'pressure_test.c', dependencies: [criterion, engine]),
	suite: 'unit')
test('inet', executable('inet-test', 'hand_over_test.c', 'inet_test.c', dependencies: [criterion, engine]),
	suite: 'unit')
test('large', executable('large-test', 'large_test.c', dependencies: [criterion, engine]),
	suite: 'unit')
