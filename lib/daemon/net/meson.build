net = declare_dependency(
	include_directories: includes,
	dependencies: [image, mnl, wire],
	link_with: static_library('crag_net', 'carry.c', 'gids.c', 'hops.c', 'links.c', 'neighbours.c',
		'net.c', 'netlink.c', 'pods.c', 'routes.c', 'hash.c', 'tap.c',
		include_directories: includes, dependencies: [image, mnl, wire]))
