sim_deps = [criterion, transport, threads]
sim_core = files('buffer.c', 'host.c', 'network.c', 'qp.c', 'queue.c', 'sim.c')
sim = declare_dependency(
	dependencies: sim_deps,
	link_with: static_library('crag_sim', sim_core, 'flow.c', 'story.c',
		dependencies: sim_deps))

foreach name : ['express', 'extension', 'fault', 'load', 'mix', 'recovery', 'rubbish', 'service', 'weight']
	test('sim-' + name, executable(name + '-test', name + '_test.c', dependencies: sim),
		suite: 'sim', timeout: 300)
endforeach

subdir('cm')
