test('cragd', executable('cragd-test', 'quota_settings_test.c', 'settings_test.c',
		c_args: '-DSAMPLE="@0@"'.format(meson.project_source_root() / 'config/crag.conf'),
		dependencies: [criterion, cragd_settings]),
	suite: 'unit')
