/* SPDX-License-Identifier: BSD-3-Clause */
/* QPs of each type, their queues, and events that nobody has read. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>

#include "api/fixture.h"
#include "restart/meeting.h"

#define MULTICAST_QPN 0xffffff

SUITE(queues);

Test(queues, each_transport_keeps_its_receives_and_completions)
{
	static const enum ibv_qp_type types[] = {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD};
	struct end from[COUNT(types)], to[COUNT(types)];
	struct work sends[COUNT(types)];

	for (size_t i = 0; i < COUNT(types); i++) {
		OPEN(&from[i], .qp_type = types[i]);
		OPEN(&to[i], .qp_type = types[i]);
		ends_connect(&from[i], &to[i]);
		sends[i] = work_between(&from[i], &to[i], IBV_WR_SEND, 100);
		receive(&to[i], BUFFER_SIZE);
		receive(&to[i], BUFFER_SIZE);
		post(&from[i], sends[i]);
	}
	await_restarts();
	for (size_t i = 0; i < COUNT(types); i++) {
		in_case("type %d", types[i]);
		post(&from[i], sends[i]);
		for (int n = 0; n < 2; n++) {
			expect_send(&from[i], IBV_WC_SUCCESS);
			expect_receive(&to[i], IBV_WC_SUCCESS);
		}
		expect_empty(from[i].send_cq);
		expect_empty(to[i].recv_cq);
		expect_working(&to[i], &from[i]);
		succeeds(ibv_destroy_qp(to[i].qp));
	}
}

Test(queues, requests_that_wait_for_a_receive_run_once_and_in_order)
{
	uint64_t word;

	pair_open(IBV_QPT_RC);
	memcpy(&word, b.bytes, sizeof(word));
	perform(work(IBV_WR_ATOMIC_FETCH_AND_ADD, 8), IBV_WC_SUCCESS);
	post(&a, work(IBV_WR_SEND, LONG_MESSAGE));
	post(&a, work(IBV_WR_ATOMIC_FETCH_AND_ADD, 8));
	expect_empty(a.send_cq);
	await_restarts();
	succeeds(try_receive(&b, piece_of(&b, 8, LONG_MESSAGE)));
	expect_send(&a, IBV_WC_SUCCESS);
	expect_send(&a, IBV_WC_SUCCESS);
	require_eq(expect_receive(&b, IBV_WC_SUCCESS).byte_len, LONG_MESSAGE);
	expect_bytes(b.bytes + 16, LONG_MESSAGE - 8, a.pattern, 8);
	require_eq(*(uint64_t *)a.bytes, word + 1);
	require_eq(*(uint64_t *)b.bytes, word + 2);
}

Test(queues, a_qp_stays_in_its_state_and_can_go_on_from_there)
{
	static const enum ibv_qp_state states[] = {IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_RTR,
						   IBV_QPS_SQD, IBV_QPS_ERR};
	struct end ends[COUNT(states)];

	for (size_t i = 0; i < COUNT(states); i++) {
		OPEN(&ends[i], .qp_type = IBV_QPT_RC);
		ends_connect(&ends[i], &ends[i]);
		if (states[i] < IBV_QPS_RTS) {
			succeeds(move_to(ends[i].qp, IBV_QPS_RESET));
			succeeds(qp_raise(ends[i].qp, attributes_toward(&ends[i]), states[i]));
		} else {
			succeeds(move_to(ends[i].qp, states[i]));
		}
	}
	await_restarts();
	for (size_t i = 0; i < COUNT(states); i++) {
		in_case("state %d", states[i]);
		require_eq(query(ends[i].qp).qp_state, states[i]);
		succeeds(move_to(ends[i].qp, IBV_QPS_RESET));
		OPEN(&b, .qp_type = IBV_QPT_RC);
		ends_connect(&ends[i], &b);
		expect_working(&ends[i], &b);
	}
}

Test(queues, an_srq_keeps_its_limit_and_takes_new_qps)
{
	struct ibv_srq *srq = new_srq(DEPTH);

	OPEN(&a, .qp_type = IBV_QPT_RC);
	OPEN(&b, .srq = srq);
	ends_connect(&a, &b);
	receive(&b, LONG_MESSAGE);
	succeeds(ibv_modify_srq(srq, &(struct ibv_srq_attr){.srq_limit = 1}, IBV_SRQ_LIMIT));
	await_restarts();
	require_eq(events_seen(IBV_EVENT_SRQ_LIMIT_REACHED, srq), 0);
	perform(work(IBV_WR_SEND, LONG_MESSAGE), IBV_WC_SUCCESS);
	expect_receive(&b, IBV_WC_SUCCESS);
	expect_copied(&a, &b, 0, LONG_MESSAGE);
	expect_event(IBV_EVENT_SRQ_LIMIT_REACHED, srq);
	OPEN(&b, .srq = srq);
	ends_connect(&b, &b);
	expect_working(&b, &b);
}

static struct work
send_by_new_target(struct ibv_xrcd *xrcd, struct ibv_srq *srq)
{
	struct ibv_qp_init_attr_ex init = {
		.qp_type = IBV_QPT_XRC_RECV, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = xrcd};
	struct ibv_qp *target = made(ibv_create_qp_ex(xrcd->context, &init));

	OPEN(&a, .qp_type = IBV_QPT_XRC_SEND);
	succeeds(qp_raise(target, attributes_toward(&a), IBV_QPS_RTR));
	succeeds(qp_raise(a.qp, qp_attributes(host.gid_index, host.gid, target->qp_num),
			  IBV_QPS_RTS));

	struct work send = work(IBV_WR_SEND, LONG_MESSAGE);

	succeeds(ibv_get_srq_num(srq, &send.wr.qp_type.xrc.remote_srqn));
	return send;
}

static void
expect_delivery_to(struct ibv_srq *srq, struct work send)
{
	struct ibv_sge piece = piece_of(&b, 0, BUFFER_SIZE);
	struct ibv_recv_wr wr = {b.receives_posted++, .sg_list = &piece, .num_sge = 1}, *bad;

	succeeds(ibv_post_srq_recv(srq, &wr, &bad));
	perform(send, IBV_WC_SUCCESS);
	expect_receive(&b, IBV_WC_SUCCESS);
	expect_copied(&a, &b, 0, LONG_MESSAGE);
}

/* The region is relayed, and a new context may have more engines than its relay has rings. */
Test(queues, an_xrc_domain_serves_old_targets_and_those_of_new_contexts)
{
	int file = fileno(made(tmpfile()));
	struct ibv_xrcd *xrcd = made(xrcd_open(host.context, file, O_CREAT));

	OPEN(&b, .qp_type = IBV_QPT_RC);
	b.mr = register_again(&b, host.pd, ACCESS_ALL | IBV_ACCESS_ON_DEMAND);

	struct ibv_srq *srq = made(xrc_srq_create(
		host.pd, xrcd, b.recv_cq, (struct ibv_srq_attr){.max_wr = DEPTH, .max_sge = 1}));
	struct work send = send_by_new_target(xrcd, srq);

	await_restarts();
	expect_delivery_to(srq, send);
	xrcd = made(xrcd_open(another_context(), file, 0));
	for (int i = 0; i < 4; i++)
		expect_delivery_to(srq, send_by_new_target(xrcd, srq));
}

Test(queues, an_xrc_target_outlasts_the_context_that_made_it)
{
	int file = fileno(made(tmpfile()));
	struct ibv_context *maker = another_context();
	struct ibv_qp_open_attr shared = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
		.xrcd = made(xrcd_open(host.context, file, O_CREAT)),
		.qp_type = IBV_QPT_XRC_RECV,
	};

	OPEN(&b, .qp_type = IBV_QPT_RC);

	struct ibv_srq *srq =
		made(xrc_srq_create(host.pd, shared.xrcd, b.recv_cq,
				    (struct ibv_srq_attr){.max_wr = DEPTH, .max_sge = 1}));
	struct work send = send_by_new_target(made(xrcd_open(maker, file, 0)), srq);

	shared.qp_num = query(a.qp).dest_qp_num;

	struct ibv_qp *target = made(ibv_open_qp(host.context, &shared));

	succeeds(ibv_close_device(maker));
	await_restarts();
	expect_delivery_to(srq, send);
	succeeds(ibv_destroy_qp(target));
}

static void
expect_one_cq_event(struct ibv_comp_channel *channel, struct ibv_cq *expected)
{
	struct pollfd ready = {.fd = channel->fd, .events = POLLIN};
	struct ibv_cq *cq;
	void *context;

	require_eq(poll(&ready, 1, PATIENCE_SECONDS * 1000), 1);
	succeeds(ibv_get_cq_event(channel, &cq, &context));
	require_eq(cq, expected);
	let_device_run();
	require_eq(poll(&ready, 1, 0), 0);
}

Test(queues, a_cq_stays_armed_and_an_unread_event_comes_once)
{
	struct ibv_comp_channel *channel = made(ibv_create_comp_channel(host.context));

	OPEN(&a, .recv_cq = made(ibv_create_cq(host.context, DEPTH, NULL, channel, 0)));
	OPEN(&b, .recv_cq = made(ibv_create_cq(host.context, DEPTH, NULL, channel, 0)));
	ends_connect(&a, &b);
	succeeds(ibv_req_notify_cq(a.recv_cq, 0));
	succeeds(ibv_req_notify_cq(b.recv_cq, 0));
	expect_working(&a, &b);
	await_restarts();
	expect_working(&a, &b);
	expect_one_cq_event(channel, b.recv_cq);
	expect_working(&b, &a);
	expect_one_cq_event(channel, a.recv_cq);
	succeeds(ibv_resize_cq(a.recv_cq, 8 * DEPTH));
	expect_working(&b, &a);
}

/* The channel's socket holds only some of them, and the daemon keeps the rest. */
Test(queues, a_backlog_of_completion_events_comes_whole)
{
	struct ibv_comp_channel *channel = made(ibv_create_comp_channel(host.context));
	const int events = 400;
	struct ibv_cq *cq;
	void *context;

	OPEN(&a, .send_cq = made(ibv_create_cq(host.context, DEPTH, NULL, channel, 0)));
	ends_connect(&a, &a);
	for (int i = 0; i < events; i++) {
		succeeds(ibv_req_notify_cq(a.send_cq, 0));
		/* The first can be polled before its event has used up the arming. */
		for (int n = 0; n < 2; n++)
			perform(work_between(&a, &a, IBV_WR_RDMA_WRITE, 0), IBV_WC_SUCCESS);
	}
	await_restarts();
	for (int i = 1; i < events; i++)
		succeeds(ibv_get_cq_event(channel, &cq, &context));
	expect_one_cq_event(channel, a.send_cq);
}

Test(queues, an_unread_asynchronous_event_comes_once_and_the_device_adds_none)
{
	struct ibv_qp *failed;

	pair_open(IBV_QPT_RC);
	perform(work_at(IBV_WR_RDMA_WRITE, 8, 0, b.mr->rkey), IBV_WC_REM_ACCESS_ERR);
	failed = b.qp;
	pair_open(IBV_QPT_RC);
	await_restarts();
	perform(work_at(IBV_WR_RDMA_WRITE, 8, 0, b.mr->rkey), IBV_WC_REM_ACCESS_ERR);

	struct ibv_async_event event;

	for (int i = 0; i < 2; i++) {
		succeeds(ibv_get_async_event(host.context, &event));
		require_eq(event.event_type, IBV_EVENT_QP_ACCESS_ERR);
		require_eq(event.element.qp, i ? b.qp : failed);
	}
}

Test(queues, a_member_hears_its_group_until_it_leaves)
{
	union ibv_gid group;

	inet_pton(AF_INET6, host_is_ipv4() ? "::ffff:239.7.0.1" : "ff05::7:1", &group);
	pair_open(IBV_QPT_UD);
	succeeds(ibv_attach_mcast(b.qp, &group, 0));
	receive(&b, BUFFER_SIZE);
	receive(&b, BUFFER_SIZE);

	struct work send = work(IBV_WR_SEND, 100);

	send.wr.wr.ud.ah = new_ah(host.pd, group);
	send.wr.wr.ud.remote_qpn = MULTICAST_QPN;
	await_restarts();
	perform(send, IBV_WC_SUCCESS);
	expect_receive(&b, IBV_WC_SUCCESS);
	expect_bytes(b.bytes + GRH_SIZE, 100, a.pattern, 0);
	succeeds(ibv_detach_mcast(b.qp, &group, 0));
	perform(send, IBV_WC_SUCCESS);
	expect_empty(b.recv_cq);
}
