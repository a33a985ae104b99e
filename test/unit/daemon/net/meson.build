test('net', executable('net-test', 'fixture.c', 'gids_test.c', 'hops_test.c', 'namespace.c',
		'peer.c', 'tap_test.c', dependencies: [criterion, net]),
	args: '--jobs=4', suite: 'unit', timeout: 120)
