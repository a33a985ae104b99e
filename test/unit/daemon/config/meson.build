test('cragd', executable('cragd-test', 'host_test.c', 'quota_settings_test.c', 'settings_test.c',
		c_args: '-DSAMPLES="@0@"'.format(meson.project_source_root() / 'config'),
		dependencies: [criterion, daemon_config]),
	suite: 'unit')

test('plan', executable('plan-test', 'plan_test.c', dependencies: [criterion, control]),
	suite: 'unit')
