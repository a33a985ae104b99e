# What the unit tests need.
selftest_batch = declare_dependency(include_directories: '.', sources: 'batch.c',
	dependencies: verbs_headers)

# It lies beside the libraries, since only `crag selftest` runs it.
crag_selftest = executable('crag-selftest',
	'call.c', 'connection.c', 'diagnosis.c', 'exchange.c', 'failure.c', 'listen.c',
	'main.c', 'observer.c', 'requester.c', 'responder.c',
	dependencies: [crag_probes, selftest_batch, ibverbs, rdmacm, threads],
	install: true,
	install_dir: private_libdir)
