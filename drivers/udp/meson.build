# SPDX-License-Identifier: BSD-3-Clause
udp_driver = declare_dependency(
	dependencies: kernel_driver,
	link_with: static_library('crag_udp', 'receive.c', 'transmit.c', 'udp.c',
		dependencies: kernel_driver))
