roce_stall = declare_dependency(
	dependencies: roce_rc,
	link_with: static_library('crag_stall',
		'carry.c', 'frames.c', 'job.c', 'packets.c', 'stall.c',
		dependencies: roce_rc))
