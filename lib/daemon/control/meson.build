deps = [daemon_monitor, daemon_restart, daemon_sysfs, dependency('libcap')]
control = declare_dependency(
	dependencies: deps,
	link_with: static_library('crag_daemon_control',
		'control.c', 'daemon.c', 'privileges.c', 'reclaim.c',
		dependencies: deps))
