subdir('cragd')
subdir('crag')
subdir('crag-perf')
subdir('crag-lab')
