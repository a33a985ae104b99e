subdir('impair')
subdir('port')
