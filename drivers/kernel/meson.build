# SPDX-License-Identifier: BSD-3-Clause
kernel_driver = declare_dependency(
	include_directories: includes,
	dependencies: [dpdk, wire],
	link_with: static_library('crag_kernel', 'interface.c', 'runs.c',
		dependencies: [dpdk, wire]))
