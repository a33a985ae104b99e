wire = declare_dependency(
	include_directories: includes,
	dependencies: isal,
	link_with: static_library('crag_wire', 'address.c',
		include_directories: includes, dependencies: isal))
