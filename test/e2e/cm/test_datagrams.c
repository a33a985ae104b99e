/* SPDX-License-Identifier: BSD-3-Clause */
/* Looking up a datagram service, and multicast. */
#include "fixture.h"

#define SIDR_NO_LISTENER 1
#define SIDR_REJECTED 2

SUITE(datagrams);

static struct rdma_cm_id *
asking(struct sockaddr *service)
{
	struct rdma_cm_id *client = with_qp(routed_to(service, RDMA_PS_UDP));
	struct rdma_conn_param question = saying("question");

	succeeds(rdma_connect(client, &question));
	return client;
}

Test(datagrams, a_lookup_tells_where_to_send)
{
	struct rdma_cm_id *client = asking(address_of(listening(NULL, RDMA_PS_UDP)));
	struct event request = expect(serving, CONNECT_REQUEST);
	struct rdma_cm_id *server = with_qp(request.rdma.id);
	struct rdma_conn_param answer = saying("answer");
	const char *received = post_receive(server);

	expect_data(&request, "question", 180);
	succeeds(rdma_accept(server, &answer));

	struct event found = expect(calling, ESTABLISHED);

	expect_data(&found, "answer", 136);
	require_eq(found.rdma.param.ud.qkey, RDMA_UDP_QKEY);
	send_text(client, "a datagram", &found.rdma.param.ud);
	expect_receive(server, IBV_WC_SUCCESS);
	succeeds(strcmp(received, "a datagram"));
}

Test(datagrams, a_lookup_that_finds_nobody_or_is_rejected_is_unreachable)
{
	asking(address_of(listening(NULL, RDMA_PS_TCP)));
	expect_status(calling, RDMA_CM_EVENT_UNREACHABLE, SIDR_NO_LISTENER);
	asking(address_of(listening(NULL, RDMA_PS_UDP)));
	succeeds(rdma_reject(expect(serving, CONNECT_REQUEST).rdma.id, NULL, 0));
	expect_status(calling, RDMA_CM_EVENT_UNREACHABLE, SIDR_REJECTED);
}

static struct sockaddr *
group(void)
{
	return address(address(NULL, 0)->sa_family == AF_INET ? "239.1.2.3" : "ff05::1:2:3", 0);
}

static struct rdma_cm_id *
member(enum rdma_cm_mc_join_flags kind, struct rdma_ud_param *to)
{
	struct rdma_cm_id *id = new_id(calling, RDMA_PS_UDP);
	struct rdma_cm_join_mc_attr_ex attr = {.comp_mask = RDMA_CM_JOIN_MC_ATTR_ADDRESS |
							    RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS,
					       .join_flags = kind,
					       .addr = group()};

	succeeds(rdma_bind_addr(id, address(NULL, 0)));
	succeeds(rdma_join_multicast_ex(with_qp(id), &attr, id));
	*to = expect(calling, MULTICAST_JOIN).rdma.param.ud;
	require_eq(to->private_data, id);
	return id;
}

Test(datagrams, only_full_members_that_have_not_left_hear_the_group)
{
	struct rdma_ud_param to;
	struct rdma_cm_id *gone = member(RDMA_MC_JOIN_FLAG_FULLMEMBER, &to);
	struct rdma_cm_id *sender = member(RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER, &to);
	struct rdma_cm_id *full = member(RDMA_MC_JOIN_FLAG_FULLMEMBER, &to);
	struct ibv_wc wc;

	post_receive(gone);
	post_receive(sender);
	succeeds(rdma_leave_multicast(gone, group()));
	/* By the second arrival, the first datagram has reached all that it ever will. */
	for (int i = 0; i < 2; i++) {
		const char *received = post_receive(full);

		send_text(sender, "to all", &to);
		expect_receive(full, IBV_WC_SUCCESS);
		succeeds(strcmp(received, "to all"));
	}
	require_eq(ibv_poll_cq(gone->recv_cq, 1, &wc), 0);
	require_eq(ibv_poll_cq(sender->recv_cq, 1, &wc), 0);
}

Test(datagrams, leaving_at_once_withdraws_the_event)
{
	struct rdma_cm_id *id = new_id(calling, RDMA_PS_UDP);

	succeeds(rdma_bind_addr(id, address(NULL, 0)));
	succeeds(rdma_join_multicast(id, group(), NULL));
	succeeds(rdma_leave_multicast(id, group()));
	require(!has_event(calling), "the event of a group that was left is waiting");
	fails(rdma_leave_multicast(id, group()), EADDRNOTAVAIL);
}

Test(datagrams, a_members_qp_can_be_destroyed)
{
	struct rdma_ud_param to;
	struct rdma_cm_id *id = member(RDMA_MC_JOIN_FLAG_FULLMEMBER, &to);
	struct ibv_pd *pd = made(ibv_alloc_pd(id->verbs));
	struct ibv_qp_init_attr attr = small_qp(IBV_QPT_UD);

	rdma_destroy_qp(id);
	succeeds(rdma_leave_multicast(id, group()));
	succeeds(rdma_create_qp(id, pd, &attr));
	succeeds(rdma_join_multicast(id, group(), NULL));
	expect(calling, MULTICAST_JOIN);
	rdma_destroy_ep(id);
	/* It would be busy if the QP had stayed attached, and so stayed alive. */
	succeeds(ibv_dealloc_pd(pd));
}
