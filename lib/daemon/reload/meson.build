# SPDX-License-Identifier: BSD-3-Clause
daemon_reload = declare_dependency(
	dependencies: daemon_session,
	link_with: static_library('crag_daemon_reload',
		'addresses.c', 'apply.c', 'engines.c', 'proposal.c', 'reload.c',
		dependencies: daemon_session))
