subdir('wire')
subdir('memory')
subdir('cm')

transport = declare_dependency(
	dependencies: [memory, wire],
	link_with: static_library('crag_transport',
		'cc/rate.c', 'core/event.c', 'core/queue.c', 'core/recv_cqe.c', 'core/request.c',
		'core/retire.c', 'core/timer.c', 'rc/completer.c', 'rc/congestion.c',
		'rc/express.c', 'rc/recovery.c', 'rc/requester.c', 'rc/responder.c',
		'rc/response.c', 'sched/modify.c', 'sched/round.c', 'sched/transmit.c',
		'stall/stall.c', 'ud/receive.c', '../datapath/raw/inet.c',
		'../datapath/raw/receive.c', '../datapath/raw/send.c',
		dependencies: [memory, wire]))
