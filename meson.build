project('crag', 'c',
	version: '0.1.0',
	license: 'BSD-3-Clause',
	meson_version: '>= 1.0',
	default_options: ['c_std=gnu11', 'buildtype=release', 'debug=true', 'warning_level=2'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DCRAG_VERSION="@0@"'.format(meson.project_version()),
	'-fno-strict-aliasing', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes',
	language: 'c')

# Headers are named from their layer: "roce/wire/icrc.h", "port/port.h".
includes = include_directories('lib', 'drivers')

threads = dependency('threads')
dpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system')
if get_option('b_sanitize') == 'thread'
	dpdk = declare_dependency(dependencies: dpdk,
		compile_args: ['-include', meson.project_source_root() / 'test/tsan/dpdk.h',
			'--param=tsan-distinguish-volatile=1'])
endif
isal = dependency('libisal')
mnl = dependency('libmnl')
uring = dependency('liburing')
jansson = dependency('jansson')
# Only rdma-core's headers: linking the library would put the stock verbs in front of Crag's.
ibverbs = dependency('libibverbs')
rdmacm = dependency('librdmacm')
verbs_headers = ibverbs.partial_dependency(compile_args: true, includes: true)

# The system's libraries. The spelling tells libcrag-audit.so that Crag's own are not meant.
stock_verbs = ibverbs.get_variable(pkgconfig: 'libdir') + '/./libibverbs.so.1'
stock_rdmacm = rdmacm.get_variable(pkgconfig: 'libdir') + '/./librdmacm.so.1'

# The client libraries stay off the system's library path. `crag run` finds them in
# lib/crag beside its own bin folder.
private_libdir = 'lib' / 'crag'

subdir('include')
subdir('lib/abi')
subdir('lib/client')
subdir('lib/roce')
subdir('drivers')
subdir('lib/datapath')
subdir('lib/daemon')
subdir('app')
# It runs whenever any of the product has been built anew.
custom_target('layers', output: 'layers.checked', capture: true, build_by_default: true,
	command: [find_program('python3'), files('scripts/layers.py'), meson.project_source_root(),
		meson.project_build_root()],
	depend_files: 'doc/architecture.md',
	depends: [crag, cragd, crag_perf, crag_selftest, libibverbs, librdmacm, loader])
subdir('config')
subdir('doc')
if get_option('tests').allowed()
	subdir('test')
endif
