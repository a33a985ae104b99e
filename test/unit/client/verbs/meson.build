test('verbs', executable('verbs-test', 'fake.c', 'fixture.c', 'cq_test.c', 'device_test.c',
		'events_test.c', 'extensions_test.c', 'maps_test.c', 'mr_test.c', 'post_test.c',
		'ranges_test.c',
		dependencies: [criterion, verbs_static]),
	suite: 'unit', timeout: 120)

test('verbs-exports', find_program('exports_test.sh'), args: [libibverbs, stock_verbs],
	suite: ['unit', 'single'])
