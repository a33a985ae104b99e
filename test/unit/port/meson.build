test('port', executable('port-test', 'pci_test.c', 'port_test.c', '../net/namespace.c',
		include_directories: '../net', dependencies: [criterion, port]),
	args: '--jobs=2', suite: 'unit', timeout: 120)
