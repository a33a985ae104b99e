# What the unit tests need.
perf_parts = files('histogram.c', 'pattern.c')
perf_deps = declare_dependency(include_directories: '.',
	dependencies: [control, verbs_static])

crag_perf = executable('crag-perf', perf_parts,
	'end.c', 'flow.c', 'host.c', 'load.c', 'main.c', 'options.c', 'pair.c', 'peer.c', 'probe.c',
	'qps.c', 'role.c', 'run.c', 'session.c', 'shell.c', 'show.c', 'test.c',
	dependencies: perf_deps,
	install: true)
