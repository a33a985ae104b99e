stock_rdmacm = rdmacm.get_variable(pkgconfig: 'libdir') / 'librdmacm.so.1'

# The run path finds Crag's verbs for a program that loads only this library, by its path.
librdmacm = shared_library('rdmacm',
	'address.c', 'addrinfo.c', 'channel.c', 'connection.c', 'devices.c', 'endpoint.c',
	'event.c', 'export.c', 'foreign.c', 'fork.c', 'id.c', 'lock.c', 'multicast.c', 'own.c',
	'qp.c', 'select_device.c', 'rsocket.c', 'session.c',
	soversion: '1',
	c_args: '-DCRAG_STOCK_LIBRARY="@0@"'.format(stock_rdmacm),
	dependencies: [client, public_headers,
		rdmacm.partial_dependency(compile_args: true, includes: true)],
	link_with: libibverbs,
	link_args: ['-Wl,--version-script,' + meson.current_source_dir() / 'librdmacm.map',
		'-Wl,-z,nodelete'],
	link_depends: 'librdmacm.map',
	install: true,
	install_dir: private_libdir,
	install_rpath: '$ORIGIN')
