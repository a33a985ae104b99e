net = declare_dependency(
	include_directories: includes,
	dependencies: [mnl, wire],
	link_with: static_library('crag_net', 'gids.c', 'hops.c', 'links.c', 'neighbours.c',
		'net.c', 'netlink.c', 'pods.c', 'routes.c', 'hash.c', 'tap.c',
		include_directories: includes, dependencies: [mnl, wire]))
