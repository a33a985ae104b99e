control_deps = [cm, engine, net, jansson, threads, dependency('libcap')]
control = declare_dependency(
	dependencies: control_deps,
	link_with: static_library('crag_control',
		'address.c', 'arena.c', 'client.c', 'cq.c', 'daemon.c', 'dispatch.c', 'eal.c',
		'events.c', 'extend.c', 'link.c', 'listener.c', 'log.c', 'loop.c', 'mr.c', 'multicast.c',
		'object.c', 'qp.c', 'qp_modify.c', 'report.c', 'ring.c', 'srq.c', 'xrcd.c',
		'manager.c', 'manager_ids.c', 'manager_send.c', 'service.c', 'devices.c',
		'log_queue.c', 'mapped.c', 'parting.c', 'pins.c', 'plan.c', 'raw.c', 'reclaim.c', 'relay.c',
		'capture.c', 'listing.c', 'monitor.c', 'stats.c', 'telemetry.c',
		'account.c', 'aim.c', 'closer.c', 'helper.c', 'privileges.c', 'process.c', 'quota.c',
		dependencies: control_deps))
