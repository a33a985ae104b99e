cragd_main = files('main.c', 'node.c', 'notify.c')
executable('cragd', cragd_main, dependencies: control, install: true)
