transport = declare_dependency(
	dependencies: [memory, wire],
	link_with: static_library('crag_transport',
		'answer.c', 'arrival.c', 'completer.c', 'congestion.c', 'rate.c', 'datagram.c', 'event.c', 'qp.c', 'queue.c',
		'recovery.c', 'request.c', 'requester.c', 'responder.c', 'rest.c', 'retire.c', 'stall.c', 'timer.c',
		'raw_receive.c', 'raw_send.c', 'worker.c', 'express.c',
		dependencies: [memory, wire]))
