subdir('wire')
subdir('memory')
subdir('cm')

transport = declare_dependency(
	dependencies: [memory, wire],
	link_with: static_library('crag_transport',
		'cc/congestion.c', 'cc/rate.c',
		'rc/answer.c', 'rc/arrival.c', 'rc/completer.c', 'rc/express.c', 'rc/qp.c',
		'rc/recovery.c', 'rc/request.c', 'rc/requester.c', 'rc/responder.c', 'rc/retire.c',
		'rc/stall.c',
		'sched/event.c', 'sched/queue.c', 'sched/rest.c', 'sched/timer.c', 'sched/worker.c',
		'ud/datagram.c',
		'../datapath/raw/raw_receive.c', '../datapath/raw/raw_send.c',
		dependencies: [memory, wire]))
