/* SPDX-License-Identifier: BSD-3-Clause */
/* Ports, address resolution, channels and multicast groups. */
#include "world.h"

TestSuite(ids, .init = world_begin, .fini = world_end);

static int
bind_to(struct crag_cm_id *id, const char *text, uint16_t port)
{
	union crag_cm_address local = address(text, port);

	return crag_cm_bind(id, &local);
}

static int
resolve(struct crag_cm_id *id, const char *text)
{
	union crag_cm_address peer = address(text, PORT);

	return crag_cm_resolve_addr(id, &(union crag_cm_address){0}, &peer, 2000);
}

static struct crag_cm_id *
with_option(uint32_t option)
{
	struct crag_cm_id *id = create(&a, RDMA_PS_TCP);

	cr_assert_eq(crag_cm_set_option(id, option, 1), 0);
	return id;
}

Test(ids, a_port_is_shared_only_by_addresses_that_do_not_overlap)
{
	const struct {
		const char *first, *second;
		int result;
	} cases[] = {
		{"192.0.2.1", "192.0.2.1", -EADDRINUSE},
		{"192.0.2.1", "0.0.0.0", -EADDRINUSE},
		{"0.0.0.0", "127.0.0.1", -EADDRINUSE},
		{"::", "192.0.2.1", -EADDRINUSE},
		{"192.0.2.1", "198.51.100.1", 0},
		{"192.0.2.1", "127.0.0.1", 0},
		{"192.0.2.1", "2001:db8::1", 0},
		{"192.0.2.1", "192.0.2.2", CRAG_CM_FOREIGN},
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		struct crag_cm_id *first = listen_on(&a, RDMA_PS_TCP, cases[i].first, PORT + i);

		listen_on(&a, RDMA_PS_UDP, cases[i].first, PORT + i);
		cr_assert_eq(bind_to(create(&a, RDMA_PS_TCP), cases[i].second, PORT + i),
			     cases[i].result, "case %zu", i);
		destroy(&a, first);
		listen_on(&a, RDMA_PS_TCP, cases[i].first, PORT + i);
	}
	cr_assert_eq(bind_to(create(&a, RDMA_PS_TCP), "0.0.0.0", 445), -EACCES);
}

Test(ids, reuseaddr_shares_a_port_among_ids_that_do_not_listen)
{
	struct crag_cm_id *first = with_option(CRAG_CM_OPTION_REUSEADDR),
			  *second = with_option(CRAG_CM_OPTION_REUSEADDR);

	cr_assert_eq(bind_to(first, "0.0.0.0", PORT) ?: bind_to(second, "0.0.0.0", PORT), 0);
	cr_assert_eq(crag_cm_listen(first, 0), -EADDRINUSE);
	destroy(&a, second);
	cr_assert_eq(crag_cm_listen(first, 0), 0);
	cr_assert_eq(bind_to(with_option(CRAG_CM_OPTION_REUSEADDR), "0.0.0.0", PORT), -EADDRINUSE);
}

Test(ids, afonly_leaves_ipv4_to_another_listener)
{
	struct crag_cm_id *only_v6 = with_option(CRAG_CM_OPTION_AFONLY);

	cr_assert_eq(bind_to(only_v6, "::", PORT) ?: crag_cm_listen(only_v6, 0), 0);
	for (int has_v4 = 0; has_v4 <= 1; has_v4++) {
		struct crag_cm_id *id = create(&a, RDMA_PS_TCP);

		resolve_to(&a, id, "127.0.0.1", PORT);
		cr_assert_eq(crag_cm_connect(id, &(struct crag_cm_param){0}), 0);
		if (has_v4)
			break;
		expect(&a, RDMA_CM_EVENT_REJECTED, CRAG_REJECT_NO_LISTENER);
		listen_on(&a, RDMA_PS_TCP, "0.0.0.0", PORT);
	}
	expect(&a, RDMA_CM_EVENT_CONNECT_REQUEST, 0);
	cr_assert_neq(a.owned[latest.listener], only_v6);
	cr_assert_eq(latest.info.destination.v4.sin_addr.s_addr, htonl(INADDR_LOOPBACK));
}

Test(ids, ephemeral_ports_are_distinct_and_a_wildcard_has_no_device)
{
	static bool taken[UINT16_MAX + 1];

	for (int i = 0; i < 1000; i++) {
		struct crag_cm_info info;

		crag_cm_query(listen_on(&a, RDMA_PS_TCP, "0.0.0.0", 0), &info);

		uint16_t port = ntohs(info.source.v4.sin_port);

		cr_assert(port >= 32768 && !taken[port] && !info.flags);
		taken[port] = true;
	}
}

Test(ids, resolution_waits_for_the_neighbour_until_its_timeout)
{
	struct crag_cm_id *id = create(&a, RDMA_PS_TCP);
	uint64_t ready = a.to_peer.word;

	cr_assert_eq(resolve(id, "203.0.113.2"), CRAG_CM_FOREIGN);
	cr_assert_not_null(strstr(a.failure, "no route"));

	a.to_peer.word = crag_hop_word(CRAG_HOP_RESOLVING, (uint8_t[6]){0});
	cr_assert_eq(resolve(id, "192.0.2.2"), 0);
	cr_assert_eq(crag_cm_resolve_route(id), -EINVAL);
	expect(&a, RDMA_CM_EVENT_ADDR_ERROR, -ETIMEDOUT);
	cr_assert_eq(now, 2 * SECOND);
	cr_assert_not_null(strstr(a.failure, "no neighbour"));

	cr_assert_eq(resolve(id, "192.0.2.2"), 0);
	a.to_peer.word = ready;
	crag_cm_hops_changed(a.cm);
	expect(&a, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	expect_silence();
}

Test(ids, a_listener_migrates_with_its_waiting_requests)
{
	struct crag_cm_id *listener = listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT);
	struct crag_cm_id *active = dial(RDMA_PS_TCP, QPN_A);
	struct channel other;

	channel_init(&other);
	run_for(MS);
	crag_cm_migrate(listener, &other.channel);
	cr_assert(other.readable && !b.events.readable);
	crag_cm_migrate(listener, &b.events.channel);
	cr_assert(!other.readable);
	complete(active);
}

Test(ids, joining_gives_the_group_and_leaving_withdraws_the_event)
{
	struct crag_cm_id *id = create(&a, RDMA_PS_UDP);
	union crag_cm_address group = address("239.1.2.3", 0), host = address("192.0.2.2", 0);

	cr_assert_eq(crag_cm_join(id, &group, false, 1), -EINVAL, "it has no device yet");
	cr_assert_eq(bind_to(id, "192.0.2.1", 0), 0);
	cr_assert_eq(crag_cm_join(id, &host, false, 1), -EINVAL);
	cr_assert_eq(crag_cm_join(id, &group, true, 1), 0);
	cr_assert_eq(a.memberships, 0);
	cr_assert_eq(crag_cm_leave(id, &group), 0);
	cr_assert_eq(crag_cm_leave(id, &group), -EADDRNOTAVAIL);

	cr_assert_eq(crag_cm_join(id, &group, false, 2), 0);
	expect(&a, RDMA_CM_EVENT_MULTICAST_JOIN, 0);
	cr_assert(latest.group_cookie == 2 && latest.param.qpn == 0xffffff && a.memberships == 1);
	cr_assert_arr_eq(latest.ud.dgid, crag_gid_from_ipv4(&group.v4.sin_addr).raw, 16);
}
