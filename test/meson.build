criterion = dependency('criterion', required: get_option('tests'))
if criterion.found()
	subdir('unit')
	subdir('sim')
	subdir('tsan')
endif
subdir('e2e')
subdir('apps')
subdir('bench')
