roce_cc = declare_dependency(
	include_directories: includes,
	link_with: static_library('crag_cc', 'delay.c', 'rate.c', include_directories: includes))
