test('icrc', executable('icrc-test', 'icrc_test.c', dependencies: [criterion, wire]),
	suite: 'unit', timeout: 120)
test('route', executable('route-test', 'route_test.c',
	dependencies: [criterion, verbs_headers, wire]), suite: 'unit')
test('capture', executable('capture-test', 'capture_test.c',
	c_args: '-DCAPTURES="@0@"'.format(meson.project_source_root() / 'test/interop/captures'),
	dependencies: [criterion, dependency('libpcap'), wire]), suite: 'unit', timeout: 120)
