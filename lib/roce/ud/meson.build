roce_ud = declare_dependency(
	dependencies: roce_core,
	link_with: static_library('crag_ud',
		'receive.c', 'send.c',
		dependencies: roce_core))
