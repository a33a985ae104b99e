deps = [daemon_config, net]
daemon_device = declare_dependency(
	dependencies: deps,
	link_with: static_library('crag_daemon_device',
		'carry.c', 'device.c', 'health.c', 'link.c',
		dependencies: deps))
