deps = [daemon_objects]
daemon_cm = declare_dependency(
	dependencies: deps,
	link_with: static_library('crag_daemon_cm',
		'ids.c', 'manager.c', 'send.c',
		dependencies: deps))
