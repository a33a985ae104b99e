sim_deps = [criterion, transport, threads, cc.find_library('m')]
sim_core = files('buffer.c', 'client.c', 'host.c', 'network.c', 'qp.c', 'queue.c', 'sim.c')
sim_scenes = files('nic.c', 'scenes.c')
sim = declare_dependency(
	dependencies: sim_deps,
	link_with: static_library('crag_sim', sim_core, sim_scenes, 'flow.c', 'hardware.c', 'story.c',
		dependencies: sim_deps))

foreach name : ['congestion', 'extension', 'fault', 'guard', 'hardware', 'load', 'many_qps',
		'mix', 'recovery', 'rubbish', 'selective', 'service', 'stall', 'users', 'wait', 'weight',
		'window']
	test('sim-' + name, executable(name + '-test', name + '_test.c', dependencies: sim),
		suite: 'sim', timeout: 300)
endforeach

test('sim-express', executable('express-test', 'express_test.c', dependencies: sim,
		link_args: '-Wl,--wrap=crag_express_run'),
	suite: 'sim', timeout: 300)

test('sim-train', executable('train-test', 'train_test.c', dependencies: sim,
		link_args: ['-Wl,--wrap=crag_express_middles', '-Wl,--wrap=crag_worker_receive_train']),
	suite: 'sim', timeout: 300)

executable('sim-figures', 'figures.c', sim_core, sim_scenes, c_args: '-DSIM_WITHOUT_CRITERION',
	dependencies: [transport, threads, cc.find_library('m')])

subdir('cm')
