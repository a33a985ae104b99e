# Each page, and the other calls that it describes.
pages = {
	'crag.1': [],
	'crag-perf.1': [],
	'crag.conf.5': [],
	'crag-lab.8': [],
	'cragd.8': [],
	'cragdv.7': [],
	'cragdv_alloc.3': ['cragdv_free.3'],
	'cragdv_enable_qp.3': ['cragdv_query_qp.3'],
	'cragdv_post_fast_reg.3': ['cragdv_alloc_fast_key.3'],
	'cragdv_post_masked_atomic.3': [],
	'cragdv_query_datagram.3': [],
	'cragdv_query_device.3': ['cragdv_is_supported.3'],
}

scdoc = find_program('scdoc', required: false)
if scdoc.found()
	foreach page, aliases : pages
		section = get_option('mandir') / 'man' + page.split('.')[-1]
		custom_target(page, input: 'man' / page + '.scd', output: page, command: scdoc,
			feed: true, capture: true, install: true, install_dir: section)
		foreach alias : aliases
			install_symlink(alias, pointing_to: page, install_dir: section)
		endforeach
	endforeach
endif

install_subdir('examples', install_dir: get_option('datadir') / 'doc' / 'crag')
