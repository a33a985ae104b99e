# SPDX-License-Identifier: BSD-3-Clause
xdp_deps = [kernel_driver, dependency('libxdp'), dependency('libbpf')]
xdp_driver = declare_dependency(
	dependencies: xdp_deps,
	link_with: static_library('crag_xdp', 'program.c', 'release.c', 'receive.c', 'transmit.c', 'xdp.c',
		dependencies: xdp_deps))
