# Also for `crag check`, which does without DPDK.
pci_binding = files('binding.c', 'needs.c')

# DPDK's pkg-config file names no driver, and this one has calls of its own.
port_deps = [dpdk, impair, udp_driver, xdp_driver, cc.find_library('rte_net_bond',
	dirs: dpdk.get_variable('libdir', default_value: '/usr/lib'))]
port = declare_dependency(
	include_directories: includes,
	dependencies: port_deps,
	link_with: static_library('crag_port',
		pci_binding, 'bond.c', 'events.c', 'filters.c', 'mac.c', 'offload.c', 'pause.c',
		'pci.c', 'legacy.c', 'pool.c', 'port.c', 'query.c', 'quirks.c', 'refuse.c', 'reset.c',
		'shared.c', 'telemetry.c', 'wakeup.c',
		include_directories: includes, dependencies: port_deps))
