deps = [daemon_cm, jansson]
daemon_monitor = declare_dependency(
	dependencies: deps,
	link_with: static_library('crag_daemon_monitor',
		'capture.c', 'listing.c', 'load.c', 'monitor.c', 'reply.c', 'stats.c', 'status.c',
		'telemetry.c',
		dependencies: deps))
