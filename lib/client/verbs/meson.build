verbs_args = ['-DCRAG_STOCK_LIBRARY="@0@"'.format(stock_verbs)]
# A container that is given Crag's libraries need not have liburing.
verbs_dependencies = [client, public_headers, dependency('liburing', static: true)]

verbs_archive = static_library('crag_verbs',
	'ah.c', 'context.c', 'cq.c', 'cq_purge.c', 'device.c', 'domain.c', 'events.c',
	'export_device.c', 'export_helpers.c', 'export_lacking.c', 'export_objects.c', 'fork.c',
	'mr.c', 'ops.c', 'pages.c', 'poll.c', 'post_recv.c', 'post_send.c', 'qp.c',
	'qp_attr.c', 'query.c', 'srq.c', 'table.c', 'wq.c', 'wr.c', 'yield.c', 'export_extensions.c', 'grh.c',
	'export_alloc.c', 'export_buffers.c', 'export_newer.c', 'export_operations.c',
	'flow.c', 'raw.c', 'rwq.c',
	'addfd.c', 'files.c', 'maps.c', 'pins.c', 'ranges.c', 'relay.c', 'sandbox.c', 'watch.c',
	'backing.c',
	c_args: [verbs_args, '-fno-semantic-interposition'],
	dependencies: verbs_dependencies,
	pic: true)

# For a program that also loads the stock library, as DPDK's mlx drivers do. They must not bind to
# these verbs, so the program does not export them.
verbs_static = declare_dependency(
	link_with: verbs_archive,
	link_args: '-Wl,--exclude-libs,libcrag_verbs.a',
	dependencies: verbs_dependencies)

# The number of the private node is that of a release of rdma-core. A program may come with any.
private_node = run_command('grep', '-aoE', 'IBVERBS_PRIVATE_[0-9]+', stock_verbs,
	check: true).stdout().split()[0]
other_numbers = []
other_nodes = []
foreach number : range(16, 100)
	if f'IBVERBS_PRIVATE_@number@' != private_node
		other_numbers += number.to_string()
		other_nodes += f'IBVERBS_PRIVATE_@number@ {};'
	endif
endforeach
verbs_map = configure_file(input: 'libibverbs.map.in', output: 'libibverbs.map',
	configuration: {'PRIVATE_NODE': private_node, 'OTHER_PRIVATE_NODES': ' '.join(other_nodes)})

# The linker records a library's soname, and the stock one's is ours too. Linking an empty library
# whose soname is the stock one's path records that path.
stock_by_path = custom_target('stock_by_path', output: 'stock_by_path.so',
	command: [cc.cmd_array(), '-shared', '-nostdlib', '-x', 'c', '/dev/null',
		'-Wl,-soname,' + stock_verbs, '-o', '@OUTPUT@'])

libibverbs = shared_library('ibverbs', 'private_nodes.c',
	c_args: '-DCRAG_OTHER_PRIVATE_NUMBERS="@0@"'.format(','.join(other_numbers)),
	soversion: '1',
	link_whole: verbs_archive,
	dependencies: verbs_dependencies,
	link_args: ['-Wl,--version-script,' + meson.current_build_dir() / 'libibverbs.map',
		'-Wl,-Bsymbolic-functions', '-Wl,-z,nodelete',
		'-Wl,--push-state,--no-as-needed,@0@,--pop-state'.format(stock_by_path.full_path())],
	link_depends: [verbs_map, stock_by_path],
	install: true,
	install_dir: private_libdir)
