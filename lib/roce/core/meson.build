roce_core = declare_dependency(
	dependencies: [memory, roce_cc, wire],
	link_with: static_library('crag_core',
		'carry.c', 'event.c', 'qp.c', 'queue.c', 'recv_cqe.c', 'request.c', 'request_type.c',
		'retire.c', 'timer.c', 'watch.c', 'worker.c',
		dependencies: [memory, roce_cc, wire]))
