image = declare_dependency(
	include_directories: includes,
	link_with: static_library('crag_image', 'image.c', 'links.c', include_directories: includes))
