executable('crag',
	'main.c', 'devices.c', 'env.c', 'library_path.c', 'report.c', 'run.c', 'stats.c', 'status.c', 'sysfs.c',
	'census.c', 'device.c', 'options.c', 'prometheus.c', 'qps.c', 'snapshot.c',
	'capture.c', 'pcapng.c', 'top.c', 'layout.c', 'rates.c',
	'ping.c', 'echo.c', 'knock.c', 'path_mtu.c',
	c_args: '-DCRAG_PRIVATE_LIBDIR="@0@"'.format(private_libdir),
	dependencies: [abi, jansson, dependency('ncurses')],
	install: true)
