# Each folder uses only folders above it in this list.
subdir('image')
subdir('wire')
subdir('memory')
subdir('cc')
subdir('core')
subdir('rc')
subdir('selective')
subdir('ud')
subdir('stall')
subdir('sched')
subdir('cm')

# All but the connection manager.
transport = roce_sched
