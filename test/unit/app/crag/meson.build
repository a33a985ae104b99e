test('layout', executable('layout-test', 'layout_test.c', dependencies: [criterion, crag_views]),
	suite: 'unit')
