test('rdmacm-exports', find_program('exports_test.sh'), args: [librdmacm, stock_rdmacm],
	suite: ['unit', 'single'])
