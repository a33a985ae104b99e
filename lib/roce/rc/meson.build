roce_rc = declare_dependency(
	dependencies: roce_core,
	link_with: static_library('crag_rc',
		'completer.c', 'congestion.c', 'express.c', 'recovery.c', 'requester.c',
		'responder.c', 'response.c',
		dependencies: roce_core))
