# SPDX-License-Identifier: BSD-3-Clause
roce_selective = declare_dependency(
	dependencies: roce_rc,
	link_with: static_library('crag_selective',
		'hold.c', 'paths.c', 'probes.c', 'receiver.c', 'replays.c', 'scoreboard.c',
		'selective.c', 'sender.c', 'turn.c', 'window.c',
		dependencies: roce_rc))
