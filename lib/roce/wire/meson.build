icrc_sources = files('icrc.c', 'icrc_tables.c')
if host_machine.cpu_family() == 'x86_64'
	icrc_sources += files('icrc_128.c', 'icrc_256.c', 'icrc_512.c')
endif

wire = declare_dependency(
	include_directories: includes,
	dependencies: isal,
	link_with: static_library('crag_wire', icrc_sources,
		'address.c', 'icrc_change.c', 'opcode.c', 'packet.c', 'route.c', 'selective.c',
		include_directories: includes, dependencies: isal))
