# What the drop-in libraries have in common.
client = declare_dependency(
	dependencies: [abi, threads, dependency('dl')],
	link_with: static_library('crag_client', 'attr.c', 'log.c', 'route.c', 'stock.c',
		dependencies: abi, gnu_symbol_visibility: 'hidden'))
