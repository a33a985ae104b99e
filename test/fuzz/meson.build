# SPDX-License-Identifier: BSD-3-Clause
# Only ./dev fuzz builds these, with clang and the sanitizers.
fuzz_input = declare_dependency(sources: 'input.c', link_args: '-fsanitize=fuzzer')

executable('fuzz-config', 'config.c', dependencies: [fuzz_input, daemon_config],
	build_by_default: false)
executable('fuzz-cm', 'cm.c', '../sim/cm/world.c', include_directories: '../sim/cm',
	c_args: '-DSIM_WITHOUT_CRITERION', dependencies: [fuzz_input, cm], build_by_default: false)

fuzz_wraps = []
foreach name : ['arc4random', 'clock_gettime', 'crag_block_alloc', 'crag_block_alloc_private',
		'crag_block_free', 'crag_io_transmit', 'getsockopt', 'mmap64', 'munmap',
		'pthread_cond_clockwait', 'pthread_create', 'pthread_detach', 'rte_eal_remote_launch',
		'syscall']
	fuzz_wraps += '-Wl,--wrap=' + name
endforeach
fuzz_deps = [control, cc.find_library('rte_net_ring',
	dirs: dpdk.get_variable('libdir', default_value: '/usr/lib'))]
fuzz_daemon = static_library('fuzz_daemon',
	'client.c', 'daemon.c', 'regions.c', 'setup.c', 'stage.c', 'system.c', 'work.c',
	dependencies: fuzz_deps, build_by_default: false)
foreach name : ['control', 'packets', 'rings']
	executable('fuzz-' + name, name + '.c', link_whole: fuzz_daemon, link_args: fuzz_wraps,
		dependencies: [fuzz_input, fuzz_deps], build_by_default: false)
endforeach
