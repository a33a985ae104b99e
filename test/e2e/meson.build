# Plain verbs programs, linked with the stock library: `crag run` puts Crag's in front of it.
e2e_support = static_library('e2e-support',
	files('support/memory.c', 'support/pattern.c', 'support/verbs.c'),
	dependencies: verbs_headers)

executable('verbs-check',
	files('check/batch.c', 'check/buffer.c', 'check/link.c', 'check/main.c', 'check/peer.c',
		'check/report.c', 'check/scenarios.c', 'check/transfer.c'),
	link_with: e2e_support,
	dependencies: ibverbs)

executable('verbs-group', 'group.c', link_with: e2e_support, dependencies: ibverbs)
executable('verbs-many', 'many.c', link_with: e2e_support, dependencies: ibverbs)
executable('verbs-raw', 'raw.c', link_with: e2e_support, dependencies: ibverbs)
executable('verbs-unruly', 'unruly.c', link_with: e2e_support, dependencies: ibverbs)
executable('verbs-dpdk', 'dpdk_client.c', link_with: e2e_support, dependencies: [dpdk, ibverbs])

executable('refusing', 'memory/refusing.c')

executable('cm-peer', 'cm/peer.c', dependencies: [ibverbs, public_headers, rdmacm])

# This one uses the extensions, which only Crag's library has.
executable('verbs-probe', 'probe/main.c',
	link_with: [e2e_support, libibverbs],
	dependencies: [public_headers, verbs_headers])

executable('verbs-newer', 'loader/newer.c',
	link_with: [libibverbs, librdmacm],
	dependencies: verbs_headers)

if criterion.found()
	executable('cm-api',
		files('cm/fixture.c', 'cm/test_bursts.c', 'cm/test_channels.c',
			'cm/test_connections.c', 'cm/test_datagrams.c',
			'cm/test_endpoints.c', 'cm/test_races.c', 'cm/test_refusals.c',
			'support/require.c'),
		export_dynamic: true,
		link_with: e2e_support,
		dependencies: [criterion, ibverbs, public_headers, rdmacm, threads])

	executable('verbs-extensions',
		files('api/end.c', 'api/host.c', 'support/require.c', 'extensions/test_operations.c'),
		link_with: [e2e_support, libibverbs],
		dependencies: [criterion, public_headers, threads, verbs_headers])

	executable('verbs-api',
		files('api/end.c', 'api/host.c', 'api/test_builders.c',
			'api/test_completions.c', 'api/test_concurrency.c', 'api/test_errors.c',
			'api/test_exhaustion.c', 'api/test_protection.c', 'api/test_refusals.c',
			'api/test_regions.c', 'api/test_shared.c', 'api/test_states.c',
			'api/test_unreliable.c', 'api/test_windows.c', 'support/require.c'),
		link_with: e2e_support,
		dependencies: [criterion, ibverbs, threads])

	executable('verbs-memory',
		files('api/end.c', 'api/host.c', 'memory/pages.c', 'memory/test_pins.c',
			'memory/test_processes.c', 'memory/test_replaced.c', 'memory/test_reuse.c',
			'memory/test_rights.c', 'memory/test_stalls.c', 'memory/test_ways.c',
			'memory/test_words.c', 'support/require.c'),
		link_with: e2e_support,
		dependencies: [criterion, ibverbs, jansson, threads])
	executable('verbs-restart',
		files('api/end.c', 'api/host.c', 'cm/fixture.c', 'memory/pages.c',
			'restart/meeting.c', 'restart/test_cm.c', 'restart/test_memory.c',
			'restart/test_queues.c', 'support/require.c'),
		link_with: e2e_support,
		dependencies: [criterion, ibverbs, jansson, rdmacm, threads])
	executable('next-program', 'memory/next.c',
		link_with: e2e_support,
		dependencies: [criterion, verbs_headers])
endif
