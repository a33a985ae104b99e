deps = [daemon_device]
daemon_session = declare_dependency(
	dependencies: deps,
	link_with: static_library('crag_daemon_session',
		'account.c', 'arena.c', 'client.c', 'context.c', 'dispatch.c', 'listener.c',
		'lock.c', 'object.c', 'outbox.c', 'process.c', 'request.c', 'sessions.c',
		'teardown.c',
		dependencies: deps))
