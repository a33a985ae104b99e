engine = declare_dependency(
	dependencies: [transport, port, dpdk],
	link_with: static_library('crag_engine',
		'capture.c', 'observe.c',
		'engine.c', 'idle.c', 'management.c', 'raw.c', 'receive.c', 'tap.c', 'transmit.c',
		'pressure.c', 'sleep.c',
		dependencies: [transport, port, dpdk]))
