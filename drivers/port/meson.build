port = declare_dependency(
	include_directories: includes,
	dependencies: dpdk,
	link_with: static_library('crag_port', 'kernel.c', 'pool.c', 'port.c', 'quirks.c',
		include_directories: includes, dependencies: dpdk))
