deps = [abi, dpdk, image, threads]
daemon_base = declare_dependency(
	dependencies: deps,
	link_with: static_library('crag_daemon_base',
		'closer.c', 'dpdk_log.c', 'helper.c', 'log.c', 'log_queue.c', 'loop.c', 'memfd.c',
		dependencies: deps))
