executable('crag-perf', 'end.c', 'load.c', 'main.c', 'pair.c',
	dependencies: [control, verbs_static],
	install: true)
