test('mad', executable('mad-test', 'mad_test.c',
		dependencies: [criterion, cm, dependency('libpcap')],
		c_args: '-DCAPTURES="@0@"'.format(meson.project_source_root() / 'test/interop/captures')),
	suite: 'unit')
