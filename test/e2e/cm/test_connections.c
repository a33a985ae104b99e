/* SPDX-License-Identifier: BSD-3-Clause */
/* Connecting, rejecting and disconnecting, and what each does to the QPs. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"

#define REASON_TIMEOUT 4
#define REASON_NO_LISTENER 8
#define REASON_PROGRAM 28

SUITE(connections);

static bool
same_address(struct sockaddr *x, struct sockaddr *y)
{
	return !memcmp(x, y,
		       x->sa_family == AF_INET ? sizeof(struct sockaddr_in)
					       : sizeof(struct sockaddr_in6));
}

Test(connections, private_data_and_depths_reach_the_other_side)
{
	struct rdma_cm_id *listener = listening(NULL, RDMA_PS_TCP);
	struct rdma_cm_id *client = with_qp(routed_to(address_of(listener), RDMA_PS_TCP));
	struct rdma_conn_param question = saying("question"), answer = saying("answer");

	listener->context = &question;
	question.responder_resources = 3;
	question.initiator_depth = 5;
	succeeds(rdma_connect(client, &question));

	struct event request = expect(serving, CONNECT_REQUEST);
	struct rdma_cm_id *server = with_qp(request.rdma.id);

	expect_data(&request, "question", 56);
	require_eq(request.rdma.listen_id, listener);
	require_eq(server->context, &question);
	require_eq(request.rdma.param.conn.qp_num, client->qp->qp_num);
	require_eq(request.rdma.param.conn.responder_resources, 5);
	require_eq(request.rdma.param.conn.initiator_depth, 3);
	answer.responder_resources = 4;
	answer.initiator_depth = 2;
	succeeds(rdma_accept(server, &answer));

	struct event established = expect(calling, ESTABLISHED);

	expect_data(&established, "answer", 196);
	expect(serving, ESTABLISHED);
	require_eq(queried(client->qp).max_rd_atomic, 4);
	require_eq(queried(server->qp).max_dest_rd_atomic, 4);
	require_eq(queried(server->qp).max_rd_atomic, 2);
	expect_delivery(client, server);
	expect_delivery(server, client);
}

Test(connections, each_side_knows_both_addresses_and_the_path)
{
	struct pair pair = pair_connected();
	struct ibv_port_attr port;

	require(same_address(rdma_get_peer_addr(pair.client), address_of(pair.listener)), "peer");
	require(same_address(rdma_get_local_addr(pair.server), address_of(pair.listener)), "local");
	require(same_address(rdma_get_peer_addr(pair.server), rdma_get_local_addr(pair.client)),
		"client");
	require_eq(rdma_get_dst_port(pair.server), rdma_get_src_port(pair.client));
	require_eq(pair.server->verbs, pair.client->verbs);
	succeeds(ibv_query_port(pair.client->verbs, pair.client->port_num, &port));
	require_eq(pair.client->route.num_paths, 1);
	require_eq(pair.client->route.path_rec->mtu, port.active_mtu);
}

Test(connections, huge_depths_and_retry_counts_are_clamped)
{
	struct rdma_conn_param huge = {.responder_resources = 255,
				       .initiator_depth = 200,
				       .retry_count = 235,
				       .rnr_retry_count = 235};
	struct rdma_cm_id *client =
		with_qp(routed_to(address_of(listening(NULL, RDMA_PS_TCP)), RDMA_PS_TCP));
	struct ibv_device_attr limits;

	succeeds(rdma_connect(client, &huge));
	succeeds(rdma_accept(with_qp(expect(serving, CONNECT_REQUEST).rdma.id), &huge));
	expect(calling, ESTABLISHED);
	succeeds(ibv_query_device(client->verbs, &limits));
	require_eq(queried(client->qp).max_rd_atomic, limits.max_qp_init_rd_atom);
	require_eq(queried(client->qp).retry_cnt, 7);
}

Test(connections, options_shape_the_qp)
{
	struct rdma_cm_id *client = new_id(calling, RDMA_PS_TCP);
	uint8_t tos = 26 << 2, timeout = 21;

	succeeds(rdma_set_option(client, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, 1));
	succeeds(rdma_resolve_addr(client, NULL, address_of(listening(NULL, RDMA_PS_TCP)),
				   RESOLVE_MS));
	expect(calling, ADDR_RESOLVED);
	succeeds(rdma_resolve_route(client, RESOLVE_MS));
	expect(calling, ROUTE_RESOLVED);
	succeeds(rdma_set_option(client, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1));
	succeeds(rdma_connect(with_qp(client), NULL));

	struct pair pair = {.client = client,
			    .server = with_qp(expect(serving, CONNECT_REQUEST).rdma.id)};

	pair_accept(&pair);
	require_eq(queried(client->qp).timeout, timeout);
	require_eq(queried(client->qp).ah_attr.grh.traffic_class, tos);
	require_eq(queried(pair.server->qp).ah_attr.grh.traffic_class, tos);
}

Test(connections, wildcard_and_loopback_listeners_are_reached)
{
	const char *const cases[][2] = {
		{"0.0.0.0", "127.0.0.1"}, {"127.0.0.1", "127.0.0.1"}, {"::1", "::1"}, {"::", NULL}};

	for (size_t i = 0; i < COUNT(cases); i++) {
		in_case("listening on %s", cases[i][0]);

		struct pair pair = {.listener = listening(cases[i][0], RDMA_PS_TCP)};

		pair.client = routed_to(
			address(cases[i][1], ntohs(rdma_get_src_port(pair.listener))), RDMA_PS_TCP);
		succeeds(rdma_connect(with_qp(pair.client), NULL));
		pair.server = with_qp(expect(serving, CONNECT_REQUEST).rdma.id);
		pair_accept(&pair);
		expect_delivery(pair.client, pair.server);
	}
}

Test(connections, without_a_listener_the_request_is_rejected)
{
	succeeds(rdma_connect(with_qp(routed_to(address(NULL, 9), RDMA_PS_TCP)), NULL));
	expect_status(calling, RDMA_CM_EVENT_REJECTED, REASON_NO_LISTENER);
}

Test(connections, a_service_in_use_may_replace_its_listener)
{
	struct pair pair = pair_connected();
	struct sockaddr *service = address_of(pair.listener);
	struct rdma_cm_id *early = with_qp(routed_to(service, RDMA_PS_TCP));
	struct rdma_cm_id *lost = with_qp(routed_to(address(NULL, 9), RDMA_PS_TCP));

	succeeds(rdma_destroy_id(pair.listener));
	succeeds(rdma_connect(early, NULL));
	/* Once the later request has been turned away, so has the earlier. */
	succeeds(rdma_connect(lost, NULL));
	require_eq(expect_status(calling, RDMA_CM_EVENT_REJECTED, REASON_NO_LISTENER).rdma.id,
		   lost);
	pair.listener = new_id(serving, RDMA_PS_TCP);
	succeeds(rdma_bind_addr(pair.listener, service));
	succeeds(rdma_listen(pair.listener, 0));
	require_eq(expect(serving, CONNECT_REQUEST).rdma.param.conn.qp_num, early->qp->qp_num);

	succeeds(rdma_destroy_id(pair.listener));
	succeeds(rdma_connect(with_qp(routed_to(service, RDMA_PS_TCP)), NULL));
	expect_status(calling, RDMA_CM_EVENT_REJECTED, REASON_NO_LISTENER);
}

Test(connections, a_rejection_carries_its_data_padded_and_flushes)
{
	struct pair pair = pair_asking();

	post_receive(pair.client);
	succeeds(rdma_reject(pair.server, "busy", 4));

	struct event rejected = expect_status(calling, RDMA_CM_EVENT_REJECTED, REASON_PROGRAM);

	expect_data(&rejected, "busy", 148);
	expect_receive(pair.client, IBV_WC_WR_FLUSH_ERR);
}

Test(connections, destroying_either_id_of_a_request_rejects_the_other)
{
	struct pair pair = pair_asking();

	rdma_destroy_ep(pair.server);
	expect_status(calling, RDMA_CM_EVENT_REJECTED, REASON_PROGRAM);
	pair = pair_asking();
	rdma_destroy_ep(pair.client);
	expect_status(serving, RDMA_CM_EVENT_REJECTED, REASON_TIMEOUT);
	fails(rdma_accept(pair.server, NULL), EINVAL);
}

Test(connections, disconnecting_flushes_and_tells_both_sides)
{
	struct pair pair = pair_connected();

	post_receive(pair.client);
	post_receive(pair.server);
	succeeds(rdma_disconnect(pair.client));
	expect_receive(pair.client, IBV_WC_WR_FLUSH_ERR);
	expect(serving, DISCONNECTED);
	succeeds(rdma_disconnect(pair.server));
	expect_receive(pair.server, IBV_WC_WR_FLUSH_ERR);
	expect(calling, DISCONNECTED);
	expect(calling, TIMEWAIT_EXIT);
	expect(serving, TIMEWAIT_EXIT);
}

static struct sockaddr *meeting_place;

static void
connect_and_stay(void)
{
	channels_open();
	succeeds(rdma_connect(with_qp(routed_to(meeting_place, RDMA_PS_TCP)), NULL));
	expect(calling, ESTABLISHED);
	pause();
}

Test(connections, the_daemon_disconnects_for_a_killed_program)
{
	meeting_place = address_of(listening(NULL, RDMA_PS_TCP));

	pid_t client = helper_start(connect_and_stay);

	succeeds(rdma_accept(with_qp(expect(serving, CONNECT_REQUEST).rdma.id), NULL));
	expect(serving, ESTABLISHED);
	succeeds(kill(client, SIGKILL));
	expect(serving, DISCONNECTED);
}

static void
step(struct rdma_cm_id *id, struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = {.qp_state = state};
	int mask;

	succeeds(rdma_init_qp_attr(id, &attr, &mask));
	succeeds(ibv_modify_qp(qp, &attr, mask));
}

Test(connections, a_qp_of_the_programs_own_is_established_by_hand)
{
	struct rdma_cm_id *client =
		routed_to(address_of(listening(NULL, RDMA_PS_TCP)), RDMA_PS_TCP);
	struct ibv_qp_init_attr attr = small_qp(IBV_QPT_RC);

	attr.send_cq = attr.recv_cq = made(ibv_create_cq(client->verbs, 8, NULL, NULL, 0));

	struct ibv_qp *qp = made(ibv_create_qp(client->pd, &attr));

	succeeds(rdma_connect(client, &(struct rdma_conn_param){.qp_num = qp->qp_num}));

	struct rdma_cm_id *server = with_qp(expect(serving, CONNECT_REQUEST).rdma.id);

	succeeds(rdma_accept(server, NULL));
	expect(calling, CONNECT_RESPONSE);
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		step(client, qp, state);
	require(!has_event(serving), "the server is established before the client has confirmed");
	succeeds(rdma_establish(client));
	expect(serving, ESTABLISHED);
	require_eq(queried(qp).dest_qp_num, server->qp->qp_num);
	require_eq(queried(qp).sq_psn, queried(server->qp).rq_psn);
	require_eq(queried(qp).rq_psn, queried(server->qp).sq_psn);
}

Test(connections, notify_establishes_before_the_confirmation)
{
	struct pair pair = pair_asking();

	succeeds(rdma_accept(pair.server, NULL));
	succeeds(rdma_notify(pair.server, IBV_EVENT_COMM_EST));
	expect(serving, ESTABLISHED);
	fails(rdma_notify(pair.server, IBV_EVENT_COMM_EST), EISCONN);
}

Test(connections, a_qp_receives_through_the_ids_srq)
{
	struct ibv_srq_init_attr shared = {.attr = {.max_wr = 16, .max_sge = 1}};
	struct pair pair = pair_asking();

	rdma_destroy_qp(pair.server);
	require(!pair.server->send_cq && !pair.server->recv_cq, "the CQs outlive their QP");
	succeeds(rdma_create_srq(pair.server, NULL, &shared));
	require_eq(with_qp(pair.server)->qp->srq, pair.server->srq);
	pair_accept(&pair);
	expect_delivery(pair.client, pair.server);
	rdma_destroy_qp(pair.server);
	rdma_destroy_srq(pair.server);
	require(!pair.server->srq && !pair.server->recv_cq, "the SRQ or its CQ remains");
}
