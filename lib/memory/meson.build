memory = declare_dependency(
	dependencies: abi,
	link_with: static_library('crag_memory',
		'access.c', 'copier.c', 'keys.c', 'mapping.c', 'parts.c', 'table.c',
		dependencies: abi))
