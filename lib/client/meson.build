# What the drop-in libraries have in common.
client = declare_dependency(
	dependencies: [abi, threads, dependency('dl')],
	link_with: static_library('crag_client', 'log.c', 'stock.c',
		include_directories: includes, gnu_symbol_visibility: 'hidden'))
