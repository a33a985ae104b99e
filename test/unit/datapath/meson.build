test('pressure', executable('pressure-test', 'pressure_test.c', dependencies: [criterion, engine]),
	suite: 'unit')
test('inet', executable('inet-test', 'inet_test.c', dependencies: [criterion, engine]),
	suite: 'unit')
test('large', executable('large-test', 'large_test.c', dependencies: [criterion, engine]),
	suite: 'unit')
test('hand-over', executable('hand-over-test', 'hand_over_test.c',
		dependencies: [criterion, engine]),
	suite: 'unit')
