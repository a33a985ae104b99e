public_headers = declare_dependency(include_directories: '.')
install_headers('infiniband/cragdv.h', 'infiniband/cragdv_cm.h', subdir: 'infiniband')
