deps = [daemon_cm, daemon_reload]
daemon_restart = declare_dependency(
	dependencies: deps,
	link_with: static_library('crag_daemon_restart',
		'channel.c', 'hold.c', 'patience.c', 'predecessor.c', 'restart.c', 'stand_in.c', 'starter.c',
		'successor.c',
		dependencies: deps))
