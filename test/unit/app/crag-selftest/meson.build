test('batch', executable('batch-test', 'batch_test.c', dependencies: [criterion, selftest_batch]),
	suite: 'unit')
