install_data('crag.conf', 'bonded-pair.conf', 'dedicated-nic.conf', 'shared-nic.conf',
	'vm.conf',
	install_dir: get_option('datadir') / 'doc/crag/examples')

configure_file(input: 'cragd.service.in', output: 'cragd.service',
	configuration: {'bindir': (get_option('prefix') / get_option('bindir')).replace('%', '%%')},
	install_dir: 'lib/systemd/system')

install_data('70-crag.link', install_dir: 'lib/systemd/network')

# The run path spares a program `crag run`.
private = '${prefix}' / private_libdir
import('pkgconfig').generate(name: 'crag',
	description: 'The verbs, rdma_cm and <infiniband/cragdv.h>, on Crag',
	libraries: ['-L' + private, '-Wl,-rpath,' + private, '-lrdmacm', '-libverbs'],
	install_dir: 'lib/pkgconfig')

completions = get_option('datadir') / 'bash-completion/completions'
install_data('crag.bash', rename: 'crag', install_dir: completions)
foreach program : ['cragd', 'crag-lab', 'crag-perf']
	install_symlink(program, pointing_to: 'crag', install_dir: completions)
endforeach
