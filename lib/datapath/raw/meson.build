datapath_raw = declare_dependency(
	dependencies: [transport, dpdk],
	link_with: static_library('crag_raw',
		'inet.c', 'receive.c', 'send.c',
		dependencies: [transport, dpdk]))
