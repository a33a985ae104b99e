# What the unit tests link too.
crag_views = declare_dependency(
	include_directories: '.',
	dependencies: [abi, jansson],
	link_with: static_library('crag_views',
		'listing.c', 'device.c', 'layout.c', 'rates.c', 'report.c',
		dependencies: [abi, jansson]))

crag = executable('crag',
	'main.c', 'devices.c', 'stats.c', 'status.c',
	'activate.c', 'env.c', 'library_path.c', 'program.c', 'run.c',
	'interfaces.c', 'up.c',
	'options.c', 'prometheus.c', 'qps.c', 'snapshot.c',
	'capture.c', 'pcapng.c', 'top.c',
	'ping.c', 'echo.c', 'cm_probe.c', 'path_mtu.c',
	'check.c', 'check_files.c', 'check_host.c', 'check_port.c', pci_binding,
	c_args: '-DCRAG_PRIVATE_LIBDIR="@0@"'.format(private_libdir),
	dependencies: [crag_views, dependency('ncurses')],
	install: true)
