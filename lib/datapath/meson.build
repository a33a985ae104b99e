# Each folder uses only folders above it in this list.
subdir('raw')
subdir('io')
subdir('engine')
