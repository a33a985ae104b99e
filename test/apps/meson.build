executable('dlopen-client', 'dlopen_client.c', '../e2e/support/pattern.c',
	include_directories: '../e2e',
	dependencies: verbs_headers)

mpi = dependency('ompi-c', required: false, include_type: 'system')
if mpi.found()
	executable('mpi-check', 'mpi_check.c', dependencies: mpi)
endif
