settings_deps = [control, dependency('inih')]
cragd_settings = declare_dependency(
	dependencies: settings_deps,
	link_with: static_library('cragd_settings',
		'access_settings.c',
		'address_settings.c',
		'congestion_settings.c',
		'eal_options.c',
		'file.c',
		'host_settings.c',
		'link_settings.c',
		'options.c',
		'qos_settings.c',
		'quota_settings.c',
		'settings.c',
		'values.c',
		dependencies: settings_deps))
