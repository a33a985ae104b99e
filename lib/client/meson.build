subdir('base')
subdir('verbs')
subdir('rdmacm')
subdir('loader')
