cm_deps = [image, wire, verbs_headers]
cm = declare_dependency(
	include_directories: includes,
	dependencies: cm_deps,
	link_with: static_library('crag_cm',
		'active.c', 'address.c', 'attributes.c', 'carry.c', 'cm.c', 'ending.c', 'events.c',
		'exchange.c', 'groups.c', 'id.c', 'index.c', 'mad.c', 'passive.c', 'ports.c',
		'qos.c', 'resolve.c',
		include_directories: includes, dependencies: cm_deps))
