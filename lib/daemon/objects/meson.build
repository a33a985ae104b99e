deps = [daemon_session]
daemon_objects = declare_dependency(
	dependencies: deps,
	link_with: static_library('crag_daemon_objects',
		'address.c', 'cq.c', 'events.c', 'extend.c', 'flow.c', 'local_peers.c',
		'mapped.c', 'module.c', 'mr.c', 'multicast.c', 'pd.c', 'pins.c', 'qp.c',
		'qp_carry.c', 'qp_modify.c', 'query.c', 'relay.c', 'ring.c', 'service.c', 'srq.c', 'xrcd.c',
		dependencies: deps))
