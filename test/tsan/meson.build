# Built everywhere, so that the linters see them; ./dev sanitize runs them under ThreadSanitizer.
executable('cragd-tsan', cragd_main, 'lcores.c', 'pool.c', 'privileges.c',
	dependencies: control,
	link_args: ['-Wl,--wrap=rte_eal_remote_launch,--wrap=rte_eal_mp_wait_lcore',
		'-Wl,--wrap=crag_daemon_confine'])
test('rings', executable('rings-test', 'rings_test.c', sim_core,
		include_directories: '../sim', c_args: '-DSIM_WITHOUT_CRITERION',
		dependencies: [transport, threads]),
	suite: ['sim', 'single'], timeout: 120)
