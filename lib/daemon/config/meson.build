deps = [daemon_base, cm, engine]
daemon_config = declare_dependency(
	dependencies: deps,
	link_with: static_library('crag_daemon_config',
		'access_settings.c', 'address_settings.c', 'changes.c', 'config.c',
		'congestion_settings.c', 'eal.c', 'eal_options.c', 'file.c', 'host_settings.c',
		'link_settings.c', 'options.c', 'plan.c', 'qos_settings.c', 'quota.c',
		'quota_settings.c', 'settings.c', 'values.c',
		c_args: '-DCRAG_STOCK_VERBS="@0@"'.format(stock_verbs),
		dependencies: deps))
