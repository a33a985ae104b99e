test('perf', executable('perf-test', 'perf_test.c', perf_parts,
		dependencies: [criterion, perf_deps]),
	suite: 'unit')
