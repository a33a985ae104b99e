loader_common = static_library('crag_loader', 'copies.c', 'restart.c',
	c_args: ['-DCRAG_STOCK_VERBS="@0@"'.format(stock_verbs),
		'-DCRAG_STOCK_RDMACM="@0@"'.format(stock_rdmacm)],
	include_directories: includes,
	gnu_symbol_visibility: 'hidden')

loader = [
	shared_library('crag-audit', 'audit.c', 'static_tls.c',
		include_directories: includes,
		link_with: loader_common,
		gnu_symbol_visibility: 'hidden',
		install: true,
		install_dir: private_libdir),
	shared_library('crag-sysfs', 'calls.c', 'preload.c', 'sysfs.c',
		dependencies: abi,
		link_with: loader_common,
		link_args: ['-Wl,--exclude-libs,ALL', '-Wl,-z,initfirst',
			'-Wl,--version-script,' + meson.current_source_dir() / 'libcrag-sysfs.map'],
		link_depends: 'libcrag-sysfs.map',
		gnu_symbol_visibility: 'hidden',
		install: true,
		install_dir: private_libdir),
]
