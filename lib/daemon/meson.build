subdir('net')
subdir('control')
subdir('config')
