test('port', executable('port-test', 'pci_test.c', 'port_test.c', '../../daemon/net/namespace.c',
		include_directories: '../../daemon/net', dependencies: [criterion, port]),
	args: '--jobs=2', suite: 'unit', timeout: 120)
