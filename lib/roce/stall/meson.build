roce_stall = declare_dependency(
	dependencies: roce_rc,
	link_with: static_library('crag_stall',
		'frames.c', 'job.c', 'packets.c', 'stall.c',
		dependencies: roce_rc))
