cm = declare_dependency(
	include_directories: includes,
	link_with: static_library('crag_cm', 'qos.c', include_directories: includes))
