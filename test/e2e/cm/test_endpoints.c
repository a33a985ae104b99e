/* SPDX-License-Identifier: BSD-3-Clause */
/* Names, synchronous ids and the list of devices. */
#include <netdb.h>
#include <pthread.h>
#include <stdlib.h>

#include "fixture.h"

SUITE(endpoints);

static struct rdma_addrinfo *
looked_up(uint16_t port, struct rdma_addrinfo hints)
{
	struct rdma_addrinfo *info;
	char service[8];

	snprintf(service, sizeof(service), "%u", port);
	succeeds(rdma_getaddrinfo(getenv("CM_ADDRESS"), service, &hints, &info));
	return info;
}

Test(endpoints, a_name_fills_in_the_end_that_the_hints_ask_for)
{
	struct rdma_addrinfo *active = looked_up(7471, (struct rdma_addrinfo){0}), *none;
	struct rdma_addrinfo *passive = looked_up(
		7471, (struct rdma_addrinfo){.ai_flags = RAI_PASSIVE, .ai_qp_type = IBV_QPT_UD});

	require(!active->ai_src_addr && !passive->ai_dst_addr, "an end came from nowhere");
	require_eq(active->ai_dst_len, passive->ai_src_len);
	succeeds(memcmp(active->ai_dst_addr, address(NULL, 7471), active->ai_dst_len));
	succeeds(memcmp(passive->ai_src_addr, address(NULL, 7471), passive->ai_src_len));
	require_eq(active->ai_qp_type, IBV_QPT_RC);
	require_eq(active->ai_port_space, RDMA_PS_TCP);
	require_eq(passive->ai_port_space, RDMA_PS_UDP);
	require_eq(rdma_getaddrinfo("no number", NULL,
				    &(struct rdma_addrinfo){.ai_flags = RAI_NUMERICHOST}, &none),
		   EAI_NONAME);
	fails(rdma_getaddrinfo(NULL, NULL, NULL, &none), EINVAL);
	rdma_freeaddrinfo(active);
	rdma_freeaddrinfo(passive);
}

static struct rdma_cm_id *
endpoint(uint16_t port, struct rdma_addrinfo hints)
{
	struct ibv_qp_init_attr attr = small_qp(0);
	struct rdma_cm_id *id;

	succeeds(rdma_create_ep(&id, looked_up(port, hints), NULL, &attr));
	if (hints.ai_flags & RAI_PASSIVE)
		succeeds(rdma_listen(id, 0));
	return id;
}

static void *
accept_one(void *listener)
{
	struct rdma_cm_id *id;

	succeeds(rdma_get_request(listener, &id));
	require_eq(id->event->event, RDMA_CM_EVENT_CONNECT_REQUEST);
	succeeds(rdma_accept(id, NULL));
	return id;
}

static struct pair
endpoints_connected(enum rdma_port_space space, enum ibv_qp_type server, enum ibv_qp_type client)
{
	struct pair pair = {.listener = endpoint(0, (struct rdma_addrinfo){.ai_flags = RAI_PASSIVE,
									   .ai_port_space = space,
									   .ai_qp_type = server})};
	pthread_t thread;

	pair.client =
		endpoint(ntohs(rdma_get_src_port(pair.listener)),
			 (struct rdma_addrinfo){.ai_port_space = space, .ai_qp_type = client});
	succeeds(pthread_create(&thread, NULL, accept_one, pair.listener));
	succeeds(rdma_connect(pair.client, NULL));
	succeeds(pthread_join(thread, (void **)&pair.server));
	require_eq(pair.client->event->event, RDMA_CM_EVENT_ESTABLISHED);
	return pair;
}

Test(endpoints, every_call_waits_for_its_outcome)
{
	struct pair pair = endpoints_connected(RDMA_PS_TCP, 0, 0);

	rdma_destroy_ep(pair.listener);
	expect_delivery(pair.client, pair.server);
	rdma_destroy_ep(pair.server);
	succeeds(rdma_disconnect(pair.client));
	require_eq(pair.client->event->event, RDMA_CM_EVENT_DISCONNECTED);
	succeeds(rdma_disconnect(pair.client));
	rdma_destroy_ep(pair.client);
}

Test(endpoints, a_datagram_endpoint_keeps_the_answer)
{
	struct pair pair = endpoints_connected(RDMA_PS_UDP, 0, 0);

	post_receive(pair.server);
	send_text(pair.client, "a datagram", &pair.client->event->param.ud);
	expect_receive(pair.server, IBV_WC_SUCCESS);
}

Test(endpoints, uc_connects)
{
	struct pair pair = endpoints_connected(RDMA_PS_IB, IBV_QPT_UC, IBV_QPT_UC);

	require_eq(pair.server->qp->qp_type, IBV_QPT_UC);
	expect_delivery(pair.client, pair.server);
}

Test(endpoints, xrc_connects_and_delivers_to_the_ids_srq)
{
	struct pair pair = endpoints_connected(RDMA_PS_IB, IBV_QPT_XRC_RECV, IBV_QPT_XRC_SEND);
	struct ibv_srq_init_attr shared = {.attr = {.max_wr = 4, .max_sge = 1}};
	struct ibv_send_wr *bad, empty = {.opcode = IBV_WR_SEND};

	succeeds(rdma_create_srq(pair.server, NULL, &shared));
	succeeds(ibv_get_srq_num(pair.server->srq, &empty.qp_type.xrc.remote_srqn));
	post_receive(pair.server);
	succeeds(ibv_post_send(pair.client->qp, &empty, &bad));
	expect_receive(pair.server, IBV_WC_SUCCESS);
}

Test(endpoints, a_rejection_is_econnrefused)
{
	struct rdma_cm_id *id = endpoint(9, (struct rdma_addrinfo){0});

	fails(rdma_connect(id, NULL), ECONNREFUSED);
	require_eq(id->event->event, RDMA_CM_EVENT_REJECTED);
}

Test(endpoints, an_endpoint_can_move_to_a_channel_and_back)
{
	struct rdma_cm_id *listener = listening(NULL, RDMA_PS_TCP);
	struct pair pair = {
		.client = endpoint(ntohs(rdma_get_src_port(listener)), (struct rdma_addrinfo){0})};

	succeeds(rdma_migrate_id(pair.client, calling));
	require_eq(pair.client->event, NULL);
	succeeds(rdma_connect(pair.client, NULL));
	pair.server = with_qp(expect(serving, CONNECT_REQUEST).rdma.id);
	pair_accept(&pair);
	succeeds(rdma_migrate_id(pair.client, NULL));
	succeeds(rdma_disconnect(pair.server));
	succeeds(rdma_disconnect(pair.client));
	require_eq(pair.client->event->event, RDMA_CM_EVENT_DISCONNECTED);
}

Test(endpoints, the_listed_context_is_the_one_that_ids_get)
{
	int count;
	struct ibv_context **list = made(rdma_get_devices(&count));

	require_eq(list[0], listening(NULL, RDMA_PS_TCP)->verbs);
	require_eq(list[count], NULL);
	rdma_free_devices(list);
}
