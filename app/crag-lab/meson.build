install_data('crag-lab', install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')
