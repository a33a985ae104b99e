executable('cragd', 'main.c', dependencies: control, install: true)
