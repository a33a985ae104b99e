/* SPDX-License-Identifier: BSD-3-Clause */
/* Listeners, connections at each stage, and groups. */
#include "cm/fixture.h"
#include "restart/meeting.h"

SUITE(cm);

Test(cm, a_listener_keeps_its_port_and_a_route_stays_resolved)
{
	struct pair pair = {.listener = listening(NULL, RDMA_PS_TCP)};

	pair.client = with_qp(routed_to(address_of(pair.listener), RDMA_PS_TCP));
	await_restarts();
	fails(rdma_bind_addr(new_id(serving, RDMA_PS_TCP), address_of(pair.listener)), EADDRINUSE);
	succeeds(rdma_connect(pair.client, NULL));
	pair.server = with_qp(expect(serving, CONNECT_REQUEST).rdma.id);
	pair_accept(&pair);
	expect_delivery(pair.client, pair.server);
}

Test(cm, an_unread_request_comes_once)
{
	struct pair pair = {.listener = listening(NULL, RDMA_PS_TCP)};
	struct rdma_conn_param question = saying("question");

	pair.client = with_qp(routed_to(address_of(pair.listener), RDMA_PS_TCP));
	succeeds(rdma_connect(pair.client, &question));
	eventually(has_event(serving));
	await_restarts();

	struct event request = expect(serving, CONNECT_REQUEST);

	expect_data(&request, "question", 56);
	require(!has_event(serving), "there is a second event");
	pair.server = with_qp(request.rdma.id);
	pair_accept(&pair);
	expect_delivery(pair.server, pair.client);
}

Test(cm, an_accepted_request_is_established)
{
	struct pair pair = pair_asking();

	succeeds(rdma_accept(pair.server, NULL));
	eventually(has_event(calling));
	await_restarts();
	expect(calling, ESTABLISHED);
	expect(serving, ESTABLISHED);
	expect_delivery(pair.client, pair.server);
}

/* The destroyed ids linger in the daemon, with timers. */
Test(cm, a_connection_ends_in_order_beside_one_that_has_ended)
{
	struct pair gone = pair_connected();

	succeeds(rdma_disconnect(gone.client));
	expect(serving, DISCONNECTED);
	rdma_destroy_qp(gone.client);
	rdma_destroy_qp(gone.server);
	succeeds(rdma_destroy_id(gone.client));
	succeeds(rdma_destroy_id(gone.server));

	struct pair pair = pair_connected();

	await_restarts();
	expect_delivery(pair.client, pair.server);
	succeeds(rdma_disconnect(pair.client));
	expect(serving, DISCONNECTED);
	succeeds(rdma_disconnect(pair.server));
	expect(calling, DISCONNECTED);
}

/* The timeout is meant to pass after the restarts. */
Test(cm, an_address_that_nobody_has_is_given_up)
{
	struct rdma_cm_id *id = new_id(calling, RDMA_PS_TCP);

	succeeds(rdma_resolve_addr(id, NULL, address("192.0.2.99", 1), RESOLVE_MS));
	await_restarts();
	expect_status(calling, RDMA_CM_EVENT_ADDR_ERROR, -ETIMEDOUT);
}

Test(cm, a_join_whose_event_is_unread_makes_a_member)
{
	struct rdma_cm_id *id = new_id(calling, RDMA_PS_UDP);
	struct sockaddr *group = address("239.7.0.2", 0);

	succeeds(rdma_bind_addr(id, address(NULL, 0)));
	succeeds(rdma_join_multicast(with_qp(id), group, NULL));
	await_restarts();

	struct rdma_ud_param to = expect(calling, MULTICAST_JOIN).rdma.param.ud;
	const char *received = post_receive(id);

	send_text(id, "to all", &to);
	expect_receive(id, IBV_WC_SUCCESS);
	succeeds(strcmp(received, "to all"));
	succeeds(rdma_leave_multicast(id, group));
}
