cragd_main = files('main.c', 'boot.c', 'notify.c')
cragd = executable('cragd', cragd_main,
	dependencies: control,
	link_args: '-Wl,--export-dynamic-symbol=crag_is_daemon',
	install: true)
