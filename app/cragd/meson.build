cragd_main = files('main.c', 'node.c', 'notify.c')
cragd = executable('cragd', cragd_main, dependencies: control, install: true)
