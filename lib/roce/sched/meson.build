roce_sched = declare_dependency(
	dependencies: [roce_selective, roce_stall, roce_ud],
	link_with: static_library('crag_sched',
		'carry.c', 'invariants.c', 'modify.c', 'receive.c', 'round.c', 'settle.c', 'transmit.c',
		'wait.c',
		dependencies: [roce_selective, roce_stall, roce_ud]))
