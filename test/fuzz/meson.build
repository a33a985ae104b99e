# SPDX-License-Identifier: BSD-3-Clause
# Only ./dev fuzz builds these, with clang and the sanitizers.
fuzz_input = declare_dependency(sources: 'input.c', link_args: '-fsanitize=fuzzer')

executable('fuzz-config', 'config.c', dependencies: [fuzz_input, cragd_settings],
	build_by_default: false)
executable('fuzz-cm', 'cm.c', '../sim/cm/world.c', include_directories: '../sim/cm',
	c_args: '-DSIM_WITHOUT_CRITERION', dependencies: [fuzz_input, cm], build_by_default: false)
