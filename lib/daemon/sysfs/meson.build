daemon_sysfs = declare_dependency(
	dependencies: daemon_session,
	link_with: static_library('crag_daemon_sysfs', 'attributes.c', 'sysfs.c', 'tree.c',
		dependencies: daemon_session))
