/* SPDX-License-Identifier: BSD-3-Clause */
/* What a connection carries, how it is refused, and how it ends, on a wire that loses nothing. */
#include "world.h"

TestSuite(connect, .init = world_begin, .fini = world_end);

static struct crag_cm_id *
dial_with(uint32_t option, uint32_t value, uint16_t port)
{
	struct crag_cm_id *id = create(&a, RDMA_PS_TCP);

	cr_assert_eq(crag_cm_set_option(id, option, value), 0);
	resolve_to(&a, id, "192.0.2.2", port);
	cr_assert_eq(crag_cm_connect(id, &(struct crag_cm_param){.qpn = QPN_A + a.owned_count}), 0);
	return id;
}

Test(connect, terms_are_clamped_swapped_and_given_to_both_qps)
{
	struct crag_cm_param asked = {.qpn = QPN_A,
				      .responder_resources = 255,
				      .initiator_depth = 4,
				      .retry_count = 235,
				      .rnr_retry_count = 3,
				      .data = "hello",
				      .data_size = CRAG_CM_CONNECT_DATA + 1};
	struct crag_cm_param granted = {.qpn = QPN_B,
					.responder_resources = 2,
					.initiator_depth = 255,
					.rnr_retry_count = 200,
					.data = {[195] = 9},
					.data_size = CRAG_CM_ACCEPT_DATA};
	struct crag_cm_id *active = create(&a, RDMA_PS_TCP);

	a.mtu = 1024;
	listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT);
	resolve_to(&a, active, "192.0.2.2", PORT);
	cr_assert_eq(crag_cm_connect(active, &asked), -EINVAL);
	asked.data_size--;
	cr_assert_eq(crag_cm_connect(active, &asked), 0);

	struct crag_cm_id *passive = expect(&b, RDMA_CM_EVENT_CONNECT_REQUEST, 0);

	cr_assert(latest.param.responder_resources == 4 && latest.param.initiator_depth == 128);
	cr_assert_eq(latest.param.data_size, CRAG_CM_CONNECT_DATA);
	cr_assert_str_eq((char *)latest.param.data, "hello");
	cr_assert_eq(crag_cm_accept(passive, &granted), 0);
	expect(&a, RDMA_CM_EVENT_CONNECT_RESPONSE, 0);
	cr_assert_arr_eq(latest.param.data, granted.data, CRAG_CM_ACCEPT_DATA);

	struct crag_qp_attr ours = attr_of(active, IBV_QPS_RTS),
			    theirs = attr_of(passive, IBV_QPS_RTS);

	cr_assert(ours.dest_qpn == QPN_B && theirs.dest_qpn == QPN_A);
	cr_assert(ours.sq_psn == theirs.rq_psn && ours.rq_psn == theirs.sq_psn);
	cr_assert(ours.max_rd_atomic == 2 && theirs.max_dest_rd_atomic == 2);
	cr_assert(ours.max_dest_rd_atomic == 128 && theirs.max_rd_atomic == 128);
	cr_assert(ours.retry_cnt == 7 && theirs.retry_cnt == 7);
	cr_assert(ours.rnr_retry == 7 && theirs.rnr_retry == 3);
	cr_assert(ours.path_mtu == IBV_MTU_1024 && theirs.path_mtu == IBV_MTU_1024);
	cr_assert_eq(ours.ah.flow_label, theirs.ah.flow_label);
	cr_assert_eq(crag_cm_establish(active), 0);
	cr_assert(a.adopted_qpn == QPN_A && b.adopted_qpn == QPN_B);
}

Test(connect, each_kind_of_address_uses_its_own_gid)
{
	const char *peers[] = {
		[GID_IPV4] = "192.0.2.2", [GID_IPV6] = "2001:db8::2", [GID_VLAN] = "198.51.100.2"};

	listen_on(&b, RDMA_PS_TCP, "::", PORT);
	for (int index = 0; index < GID_COUNT; index++) {
		if (!peers[index])
			continue;

		struct crag_cm_id *id = create(&a, RDMA_PS_TCP);
		struct crag_cm_info ours;

		resolve_to(&a, id, peers[index], PORT);
		cr_assert_eq(crag_cm_connect(id, &(struct crag_cm_param){.qpn = QPN_A + index}), 0);
		complete(id);
		crag_cm_query(id, &ours);
		cr_assert(ours.sgid_index == index && latest.info.sgid_index == index);
		cr_assert_arr_eq(&ours.source, &latest.info.destination, sizeof(ours.source));
		cr_assert_arr_eq(&ours.destination, &latest.info.source, sizeof(ours.source));
	}
}

Test(connect, a_class_sets_the_path_unless_the_program_does)
{
	listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT);
	listen_on(&b, RDMA_PS_TCP, "0.0.0.0", CLASSED_PORT);

	struct pair classed = complete(dial_with(CRAG_CM_OPTION_ACK_TIMEOUT, 9, CLASSED_PORT));
	struct pair own = complete(dial_with(CRAG_CM_OPTION_TOS, 32, CLASSED_PORT));
	struct pair plain = complete(dial_with(CRAG_CM_OPTION_TOS, 64, PORT));
	struct crag_qp_attr attr = attr_of(classed.active, IBV_QPS_RTS);

	cr_assert(attr.ah.traffic_class == CLASS_TOS && attr.ah.sl == CLASS_SL &&
		  attr.timeout == 9);
	cr_assert_eq(attr_of(classed.passive, IBV_QPS_RTS).timeout, 9);
	cr_assert_eq(attr_of(own.active, IBV_QPS_RTR).ah.traffic_class, 32);
	cr_assert_eq(attr_of(own.passive, IBV_QPS_RTR).ah.traffic_class, CLASS_TOS);
	cr_assert_eq(attr_of(plain.passive, IBV_QPS_RTR).ah.traffic_class, 64);
}

Test(connect, a_listener_answers_in_the_version_that_it_was_asked_in)
{
	listen_on(&b, RDMA_PS_TCP, "192.0.2.2", PORT);
	for (int version = CRAG_CM_ROCE_VERSION_2; version <= CRAG_CM_ROCE_DISCOVER; version++) {
		bool v1 = version == CRAG_CM_ROCE_VERSION_1;

		complete(dial_with(CRAG_CM_OPTION_ROCE_VERSION, version, PORT));
		cr_assert_eq(latest.info.sgid_index, v1 ? GID_V1 : GID_IPV4);
		cr_assert_eq(wire.last[CRAG_MAD_REP].roce_v1, v1);
	}
	a.gids[GID_V1].ifindex = 0;
	cr_assert_eq(crag_cm_set_option(create(&a, RDMA_PS_TCP), CRAG_CM_OPTION_ROCE_VERSION,
					CRAG_CM_ROCE_VERSION_1),
		     -EPROTONOSUPPORT);
}

Test(connect, discovery_turns_to_v1_only_on_the_same_link)
{
	listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT);
	b.gids[GID_IPV4].ifindex = 0;

	struct pair pair =
		complete(dial_with(CRAG_CM_OPTION_ROCE_VERSION, CRAG_CM_ROCE_DISCOVER, PORT));

	cr_assert_eq(attr_of(pair.active, IBV_QPS_RTR).ah.sgid_index, GID_V1);
	cr_assert_lt(now, 3 * SECOND);
	a.behind_router = true;
	dial_with(CRAG_CM_OPTION_ROCE_VERSION, CRAG_CM_ROCE_DISCOVER, PORT);
	expect(&a, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
	cr_assert(!wire.last[CRAG_MAD_REQ].roce_v1);
}

Test(connect, discovery_goes_back_to_v2_for_a_late_answer)
{
	listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT);
	wire.lose[CRAG_MAD_MRA] = FOR_EVER;

	struct crag_cm_id *active =
		dial_with(CRAG_CM_OPTION_ROCE_VERSION, CRAG_CM_ROCE_DISCOVER, PORT);

	run_for(4 * SECOND);
	cr_assert(wire.last[CRAG_MAD_REQ].roce_v1);
	complete(active);
	cr_assert_eq(attr_of(active, IBV_QPS_RTR).ah.sgid_index, GID_IPV4);
	expect_silence();
}

Test(connect, refusals_carry_their_reasons)
{
	dial(RDMA_PS_TCP, QPN_A);
	expect(&a, RDMA_CM_EVENT_REJECTED, CRAG_REJECT_NO_LISTENER);
	dial(RDMA_PS_UDP, QPN_A);
	expect(&a, RDMA_CM_EVENT_UNREACHABLE, CRAG_SIDR_NO_LISTENER);

	listen_on(&b, RDMA_PS_UDP, "0.0.0.0", PORT);
	dial(RDMA_PS_UDP, QPN_A);
	destroy(&b, expect(&b, RDMA_CM_EVENT_CONNECT_REQUEST, 0));
	expect(&a, RDMA_CM_EVENT_UNREACHABLE, CRAG_SIDR_REJECTED);

	listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT);
	b.mtu = 1024;
	dial(RDMA_PS_TCP, QPN_A);
	expect(&a, RDMA_CM_EVENT_REJECTED, CRAG_REJECT_MTU);
	expect_silence();
}

Test(connect, a_port_that_is_still_connected_to_gets_time_to_listen_again)
{
	connect_pair();

	struct crag_cm_id *active = dial(RDMA_PS_TCP, QPN_A + 1);

	dial(RDMA_PS_UDP, QPN_A + 2);
	run_for(SECOND / 2);
	cr_assert_eq(COUNTER(b, cm_rejects_sent), 2);
	listen_on(&b, RDMA_PS_UDP, "0.0.0.0", PORT);
	cr_assert_eq(crag_cm_accept(expect(&b, RDMA_CM_EVENT_CONNECT_REQUEST, 0),
				    &(struct crag_cm_param){.qpn = QPN_B + 2}),
		     0);
	expect(&a, RDMA_CM_EVENT_ESTABLISHED, 0);
	listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT);
	cr_assert_eq(crag_cm_accept(expect(&b, RDMA_CM_EVENT_CONNECT_REQUEST, 0),
				    &(struct crag_cm_param){.qpn = QPN_B + 1}),
		     0);
	cr_assert_eq(expect(&a, RDMA_CM_EVENT_CONNECT_RESPONSE, 0), active);
}

Test(connect, that_time_is_bounded_and_no_other_port_gets_it)
{
	connect_pair();

	uint64_t began = now;

	dial_with(CRAG_CM_OPTION_ROCE_VERSION, CRAG_CM_ROCE_DISCOVER, PORT + 1);
	expect(&a, RDMA_CM_EVENT_REJECTED, CRAG_REJECT_NO_LISTENER);
	cr_assert_lt(now - began, SECOND / 2);
	dial_with(CRAG_CM_OPTION_ROCE_VERSION, CRAG_CM_ROCE_DISCOVER, PORT);
	expect(&a, RDMA_CM_EVENT_REJECTED, CRAG_REJECT_NO_LISTENER);
	cr_assert_not(wire.last[CRAG_MAD_REQ].roce_v1, "the peer has answered in v2");
	dial(RDMA_PS_UDP, QPN_A + 1);
	expect(&a, RDMA_CM_EVENT_UNREACHABLE, CRAG_SIDR_NO_LISTENER);
	cr_assert_lt(now - began, 5 * SECOND);
}

Test(connect, destroying_an_id_midway_rejects_its_peer)
{
	struct crag_cm_id *listener = listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT);

	destroy(&a, dial(RDMA_PS_TCP, QPN_A));
	expect(&b, RDMA_CM_EVENT_CONNECT_REQUEST, 0);
	expect(&b, RDMA_CM_EVENT_REJECTED, CRAG_REJECT_TIMEOUT);

	dial(RDMA_PS_TCP, QPN_A);
	crag_cm_accept(expect(&b, RDMA_CM_EVENT_CONNECT_REQUEST, 0), &(struct crag_cm_param){0});
	destroy(&a, expect(&a, RDMA_CM_EVENT_CONNECT_RESPONSE, 0));
	expect(&b, RDMA_CM_EVENT_REJECTED, CRAG_REJECT_PROGRAM);

	dial(RDMA_PS_TCP, QPN_A);
	run_for(MS);
	destroy(&b, listener);
	expect(&a, RDMA_CM_EVENT_REJECTED, CRAG_REJECT_PROGRAM);
	expect_silence();
}

Test(connect, both_sides_may_disconnect_at_once)
{
	struct pair pair = connect_pair();

	cr_assert_eq(crag_cm_disconnect(pair.passive), 0);
	part(pair);
	expect_silence();
	cr_assert_eq(COUNTER(a, drop_mad_unexpected) + COUNTER(b, drop_mad_unexpected), 0);
}

Test(connect, a_new_request_for_a_live_qp_is_stale_and_ends_the_old_connection)
{
	struct pair old = connect_pair();

	listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT);
	dial(RDMA_PS_TCP, QPN_A);
	cr_assert_eq(expect(&a, RDMA_CM_EVENT_DISCONNECTED, 0), old.active);
	expect(&a, RDMA_CM_EVENT_REJECTED, CRAG_REJECT_STALE);
	destroy(&a, old.active);
	cr_assert_eq(expect(&b, RDMA_CM_EVENT_DISCONNECTED, 0), old.passive);
	complete(dial(RDMA_PS_TCP, QPN_A));
}

Test(connect, a_thousand_quick_reconnects_are_never_stale)
{
	for (int i = 0; i < 1000; i++) {
		struct pair pair = connect_pair();

		destroy(&a, pair.active);
		destroy(&b, expect(&b, RDMA_CM_EVENT_DISCONNECTED, 0));
	}
	cr_assert_eq(COUNTER(b, cm_established), 1000);
	cr_assert_lt(now, SECOND);
}

Test(connect, removing_its_address_ends_a_connection_on_both_sides)
{
	struct pair pair = connect_pair();

	a.gids[GID_IPV6].ifindex = 0;
	crag_cm_gids_changed(a.cm);
	cr_assert(!a.events.readable);
	a.gids[GID_IPV4].ifindex = 0;
	crag_cm_gids_changed(a.cm);
	expect(&a, RDMA_CM_EVENT_ADDR_CHANGE, 0);
	expect(&a, RDMA_CM_EVENT_DISCONNECTED, -EADDRNOTAVAIL);
	expect(&b, RDMA_CM_EVENT_DISCONNECTED, 0);
	cr_assert_lt(now, MS);
	cr_assert_eq(crag_cm_disconnect(pair.active), 0);
}

Test(connect, a_listener_serves_again_when_its_address_is_back)
{
	listen_on(&b, RDMA_PS_TCP, "192.0.2.2", PORT);
	for (unsigned int ifindex = 0; ifindex <= 1; ifindex++) {
		b.gids[GID_IPV4].ifindex = ifindex;
		crag_cm_gids_changed(b.cm);
	}
	expect(&b, RDMA_CM_EVENT_ADDR_CHANGE, 0);
	complete(dial(RDMA_PS_TCP, QPN_A));
}
