# SPDX-License-Identifier: BSD-3-Clause
test('reload', executable('reload-test', 'reload_test.c', dependencies: [criterion, control],
		link_args: '-Wl,--wrap=crag_engines_call'),
	suite: 'unit')
