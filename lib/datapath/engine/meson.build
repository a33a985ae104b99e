engine = declare_dependency(
	dependencies: datapath_io,
	link_with: static_library('crag_engine',
		'carry.c', 'engine.c', 'hand_over.c', 'idle.c', 'management.c', 'observe.c', 'park.c', 'sleep.c',
		dependencies: datapath_io))
