test('impair', executable('impair-test', 'impair_test.c', dependencies: [criterion, port]),
	args: '--jobs=2', suite: 'unit', timeout: 120)
