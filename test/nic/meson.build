# The unit tests link these two, and the end-to-end tests preload them into cragd.
nic_deps = [dpdk, cc.find_library('dl', required: false)]
test_nic = declare_dependency(
	include_directories: '.',
	sources: files('frames.c', 'models.c', 'nic.c'),
	dependencies: nic_deps)
shared_module('test-nic', gnu_symbol_visibility: 'default', dependencies: test_nic)
shared_module('nic-events', 'events.c', dependencies: [nic_deps, threads])
