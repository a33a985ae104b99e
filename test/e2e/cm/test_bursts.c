/* SPDX-License-Identifier: BSD-3-Clause */
/* Many connects at once, to a listener whose backlog is smaller. */
#include <pthread.h>

#include "fixture.h"

#define CONNECTS 256
#define BACKLOG 8

SUITE(bursts);

static void *
accept_all(void *unused)
{
	for (int established = 0; established < CONNECTS;) {
		struct rdma_cm_event *event;

		succeeds(rdma_get_cm_event(serving, &event));
		if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
			succeeds(rdma_accept(with_qp(event->id), NULL));
		established += event->event == RDMA_CM_EVENT_ESTABLISHED;
		succeeds(rdma_ack_cm_event(event));
	}
	return unused;
}

Test(bursts, all_connect_in_the_end)
{
	struct rdma_cm_id *listener = new_id(serving, RDMA_PS_TCP), *ids[CONNECTS];
	struct ibv_qp_init_attr attr = small_qp(IBV_QPT_RC);
	pthread_t server;

	succeeds(rdma_bind_addr(listener, address(NULL, 0)));
	succeeds(rdma_listen(listener, BACKLOG));
	attr.send_cq = attr.recv_cq = made(ibv_create_cq(listener->verbs, 1, NULL, NULL, 0));
	for (int i = 0; i < CONNECTS; i++) {
		ids[i] = routed_to(address_of(listener), RDMA_PS_TCP);
		succeeds(rdma_create_qp(ids[i], NULL, &attr));
	}
	for (int i = 0; i < CONNECTS; i++)
		succeeds(rdma_connect(ids[i], NULL));
	succeeds(pthread_create(&server, NULL, accept_all, NULL));
	for (int i = 0; i < CONNECTS; i++)
		expect(calling, ESTABLISHED);
	succeeds(pthread_join(server, NULL));
}
