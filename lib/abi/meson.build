abi = declare_dependency(
	include_directories: includes,
	dependencies: verbs_headers,
	link_with: static_library('crag_abi', 'monitor.c', 'socket.c', 'sysfs.c',
		include_directories: includes, gnu_symbol_visibility: 'hidden'))
