test('sim-cm', executable('cm-test', 'connect_test.c', 'extensions_test.c', 'ids_test.c',
		'loss_test.c', 'rubbish_test.c', 'story.c', 'world.c', dependencies: [criterion, cm]),
	suite: 'sim', timeout: 300)
