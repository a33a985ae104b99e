impair = declare_dependency(
	include_directories: includes,
	dependencies: dpdk,
	link_with: static_library('crag_impair', 'arguments.c', 'impair.c', 'line.c', 'link.c',
		include_directories: includes, dependencies: dpdk))
