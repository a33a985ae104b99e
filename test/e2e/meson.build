# Plain verbs programs, linked with the stock library: `crag run` puts Crag's in front of it.
e2e_support = static_library('e2e-support',
	files('support/memory.c', 'support/pattern.c', 'support/verbs.c'),
	dependencies: ibverbs)

executable('verbs-check',
	files('check/batch.c', 'check/buffer.c', 'check/link.c', 'check/main.c', 'check/peer.c',
		'check/report.c', 'check/scenarios.c', 'check/transfer.c'),
	link_with: e2e_support,
	dependencies: ibverbs)
