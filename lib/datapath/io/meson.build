datapath_io = declare_dependency(
	dependencies: [datapath_raw, port],
	link_with: static_library('crag_io',
		'capture.c', 'large_receive.c', 'large_send.c', 'mad.c', 'offload.c', 'pressure.c',
		'receive.c', 'tap.c', 'transmit.c',
		dependencies: [datapath_raw, port]))
