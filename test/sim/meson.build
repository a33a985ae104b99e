sim_deps = [criterion, transport, threads]
sim = declare_dependency(
	dependencies: sim_deps,
	link_with: static_library('crag_sim',
		'buffer.c', 'flow.c', 'host.c', 'network.c', 'qp.c', 'queue.c', 'sim.c', 'story.c',
		dependencies: sim_deps))

foreach name : ['extension', 'fault', 'load', 'mix', 'recovery', 'rubbish', 'service', 'weight']
	test('sim-' + name, executable(name + '-test', name + '_test.c', dependencies: sim),
		suite: 'sim', timeout: 300)
endforeach

subdir('cm')
