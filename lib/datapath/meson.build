engine = declare_dependency(
	dependencies: [transport, port, dpdk],
	link_with: static_library('crag_engine',
		'engine/engine.c', 'engine/idle.c', 'engine/management.c', 'engine/observe.c',
		'engine/sleep.c',
		'io/capture.c', 'io/pressure.c', 'io/receive.c', 'io/tap.c', 'io/transmit.c',
		'io/offload.c',
		dependencies: [transport, port, dpdk]))
