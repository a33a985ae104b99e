loader = shared_library('crag-sysfs', 'open.c',
	dependencies: [abi, verbs_headers],
	link_args: '-Wl,--exclude-libs,ALL',
	install: true,
	install_dir: private_libdir)
