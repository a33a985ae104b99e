# What the unit tests link too.
crag_views = declare_dependency(
	include_directories: '.',
	dependencies: [abi, jansson],
	link_with: static_library('crag_views',
		'listing.c', 'device.c', 'layout.c', 'rates.c', 'report.c',
		dependencies: [abi, jansson]))

# What app/crag-selftest links too.
crag_probes = declare_dependency(
	dependencies: crag_views,
	link_with: static_library('crag_probes',
		'cm_probe.c', 'echo.c', 'host.c', 'options.c', 'path_mtu.c', 'usage.c',
		dependencies: crag_views))

crag = executable('crag',
	'main.c', 'devices.c', 'outcome.c', 'reload.c', 'restart.c', 'stats.c', 'status.c',
	'activate.c', 'env.c', 'library_path.c', 'program.c', 'run.c',
	'interfaces.c', 'up.c', kernel_interface,
	'prometheus.c', 'qps.c', 'snapshot.c',
	'capture.c', 'pcapng.c', 'top.c',
	'ping.c', 'selftest.c',
	'check.c', 'check_files.c', 'check_host.c', 'check_port.c', pci_binding,
	c_args: '-DCRAG_PRIVATE_LIBDIR="@0@"'.format(private_libdir),
	dependencies: [crag_probes, dependency('ncurses')],
	install: true)
