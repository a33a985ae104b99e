memory = declare_dependency(
	dependencies: [abi, image, uring],
	link_with: static_library('crag_memory',
		'access.c', 'bank.c', 'bank_carry.c', 'carry.c', 'copier.c', 'defer.c', 'keys.c', 'mapping.c', 'parts.c',
		'relay.c', 'table.c',
		dependencies: [abi, image, uring]))
