port_fixture = files('fixture.c', '../../daemon/net/namespace.c')
test('port', executable('port-test', 'pci_test.c', 'port_test.c', port_fixture,
		dependencies: [criterion, port]),
	args: '--jobs=2', suite: 'unit', timeout: 120)
test('nics', executable('nics-test', 'nics_test.c', port_fixture,
		export_dynamic: true, gnu_symbol_visibility: 'default',
		dependencies: [criterion, port, test_nic]),
	args: '--jobs=2', suite: 'unit', timeout: 240)
