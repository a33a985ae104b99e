# SPDX-License-Identifier: BSD-3-Clause
# Also for `crag up`, which does without DPDK.
kernel_interface = files('interface.c')

kernel_driver = declare_dependency(
	include_directories: includes,
	dependencies: [dpdk, wire],
	link_with: static_library('crag_kernel', kernel_interface, 'holder.c', 'runs.c',
		dependencies: [dpdk, wire]))
