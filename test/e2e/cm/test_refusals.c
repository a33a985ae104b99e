/* SPDX-License-Identifier: BSD-3-Clause */
/* What each call refuses. The id stays usable. */
#include <sys/un.h>

#include <infiniband/cragdv_cm.h>

#include "fixture.h"

#define NOT_OURS "203.0.113.9"

SUITE(refusals);

static int
set_int(struct rdma_cm_id *id, int level, int name, int value)
{
	return rdma_set_option(id, level, name, &value, sizeof(value));
}

Test(refusals, creating)
{
	struct rdma_cm_id *id;

	fails(rdma_create_id(calling, &id, NULL, 0x999), EINVAL);
	fails(rdma_create_id(NULL, &id, NULL, 0x999), EINVAL);
	fails(rdma_migrate_id(new_id(NULL, RDMA_PS_TCP), NULL), EINVAL);
	fails(rdma_ack_cm_event(NULL), EINVAL);
	fails(rdma_get_request(listening(NULL, RDMA_PS_TCP), &id), EINVAL);
}

Test(refusals, binding)
{
	struct rdma_cm_id *id = new_id(calling, RDMA_PS_TCP);
	struct sockaddr_un local = {.sun_family = AF_UNIX};
	struct sockaddr *taken = address_of(listening(NULL, RDMA_PS_TCP));

	fails(rdma_bind_addr(id, (struct sockaddr *)&local), EAFNOSUPPORT);
	fails(rdma_bind_addr(id, address(NOT_OURS, 0)), ENODEV);
	fails(rdma_bind_addr(id, taken), EADDRINUSE);
	succeeds(rdma_bind_addr(new_id(calling, RDMA_PS_UDP), taken));
	succeeds(rdma_bind_addr(id, address(NULL, 0)));
	fails(rdma_bind_addr(id, address(NULL, 0)), EINVAL);
}

Test(refusals, a_reused_address_cannot_listen)
{
	struct rdma_cm_id *first = new_id(calling, RDMA_PS_TCP),
			  *second = new_id(calling, RDMA_PS_TCP);

	succeeds(set_int(first, RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, 1));
	succeeds(set_int(second, RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, 1));
	succeeds(rdma_bind_addr(first, address(NULL, 0)));
	succeeds(rdma_bind_addr(second, address_of(first)));
	fails(rdma_listen(first, 0), EADDRINUSE);
	succeeds(rdma_destroy_id(second));
	succeeds(rdma_listen(first, 0));
}

Test(refusals, afonly_leaves_the_port_to_the_other_family)
{
	uint16_t port = ntohs(rdma_get_src_port(listening("0.0.0.0", RDMA_PS_TCP)));
	struct rdma_cm_id *id = new_id(calling, RDMA_PS_TCP);

	fails(rdma_bind_addr(id, address("::", port)), EADDRINUSE);
	succeeds(set_int(id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, 1));
	succeeds(rdma_bind_addr(id, address("::", port)));
}

Test(refusals, resolving)
{
	struct rdma_cm_id *id = new_id(calling, RDMA_PS_TCP);

	fails(rdma_resolve_route(id, RESOLVE_MS), EINVAL);
	fails(rdma_resolve_addr(id, NULL, NULL, RESOLVE_MS), EINVAL);
	fails(rdma_resolve_addr(id, NULL, address(NOT_OURS, 9), RESOLVE_MS), ENETUNREACH);
	fails(rdma_resolve_addr(id, address("::", 0), address("127.0.0.1", 9), RESOLVE_MS), EINVAL);
	succeeds(rdma_resolve_addr(id, NULL, address(NULL, 9), RESOLVE_MS));
	expect(calling, ADDR_RESOLVED);
	fails(rdma_resolve_addr(id, NULL, address(NULL, 9), RESOLVE_MS), EINVAL);
	fails(rdma_listen(id, 0), EINVAL);
}

Test(refusals, calls_out_of_order)
{
	struct rdma_cm_id *idle = new_id(calling, RDMA_PS_TCP);
	struct rdma_cm_id *routed = routed_to(address(NULL, 9), RDMA_PS_TCP);
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_RTR};
	struct rdma_conn_param param = saying("");
	struct pair pair = pair_connected();
	int mask;

	fails(rdma_connect(idle, &param), EINVAL);
	fails(rdma_disconnect(idle), EINVAL);
	fails(rdma_init_qp_attr(idle, &attr, &mask), EINVAL);
	fails(rdma_connect(routed, NULL), EINVAL);
	fails(rdma_accept(routed, &param), EINVAL);
	fails(rdma_reject(routed, NULL, 0), EINVAL);
	fails(rdma_establish(routed), EINVAL);
	fails(rdma_notify(routed, IBV_EVENT_COMM_EST), EINVAL);
	fails(rdma_connect(pair.client, NULL), EINVAL);
	fails(rdma_establish(pair.client), EINVAL);
	fails(rdma_accept(pair.server, NULL), EINVAL);
	fails(rdma_notify(pair.server, IBV_EVENT_PATH_MIG), EINVAL);
	expect_delivery(pair.client, pair.server);
}

Test(refusals, one_byte_too_much_private_data)
{
	static const char data[UINT8_MAX];
	struct rdma_cm_id *client =
		with_qp(routed_to(address_of(listening(NULL, RDMA_PS_TCP)), RDMA_PS_TCP));

	fails(rdma_connect(client, &(struct rdma_conn_param){.private_data = data,
							     .private_data_len = 255}),
	      EINVAL);
	fails(rdma_connect(client,
			   &(struct rdma_conn_param){.private_data = data, .private_data_len = 57}),
	      EINVAL);
	succeeds(rdma_connect(
		client, &(struct rdma_conn_param){.private_data = data, .private_data_len = 56}));

	struct rdma_cm_id *server = expect(serving, CONNECT_REQUEST).rdma.id;

	fails(rdma_reject(server, data, 149), EINVAL);
	fails(rdma_accept(server,
			  &(struct rdma_conn_param){.private_data = data, .private_data_len = 197}),
	      EINVAL);
	succeeds(rdma_accept(with_qp(server), &(struct rdma_conn_param){.private_data = data,
									.private_data_len = 196}));
	expect(calling, ESTABLISHED);
}

Test(refusals, qps)
{
	struct rdma_cm_id *id = new_id(calling, RDMA_PS_TCP);
	struct ibv_qp_init_attr attr = small_qp(IBV_QPT_RC);
	struct ibv_srq_init_attr shared = {.attr = {.max_wr = 1, .max_sge = 1}};

	fails(rdma_create_qp(id, NULL, &attr), EINVAL);
	fails(rdma_create_srq(id, NULL, &shared), EINVAL);
	succeeds(rdma_bind_addr(id, address(NULL, 0)));
	fails(rdma_create_qp(id, made(ibv_alloc_pd(made(device_open(NULL)))), &attr), EINVAL);
	attr.cap.max_send_sge = 1000;
	fails(rdma_create_qp(id, NULL, &attr), EINVAL);
	require(!id->send_cq && !attr.send_cq, "a CQ remains of the refused QP");
	attr.cap.max_send_sge = 1;
	succeeds(rdma_create_qp(id, NULL, &attr));
	fails(rdma_create_qp(id, NULL, &attr), EINVAL);
}

Test(refusals, options)
{
	struct rdma_cm_id *id = new_id(calling, RDMA_PS_TCP);
	struct ibv_ece ece = {.vendor_id = 1};

	fails(set_int(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, 0), EINVAL);
	fails(set_int(id, RDMA_OPTION_ID, 99, 0), ENOSYS);
	fails(set_int(id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, 0), ENOSYS);
	fails(set_int(id, CRAGDV_OPTION_LEVEL, CRAGDV_OPTION_ROCE_VERSION, 3), EINVAL);
	fails(set_int(id, CRAGDV_OPTION_LEVEL, CRAGDV_OPTION_ROCE_VERSION, CRAGDV_ROCE_V1),
	      EPROTONOSUPPORT);
	fails(set_int(routed_to(address(NULL, 9), RDMA_PS_TCP), CRAGDV_OPTION_LEVEL,
		      CRAGDV_OPTION_ROCE_VERSION, CRAGDV_ROCE_DISCOVER),
	      EINVAL);
	fails(rdma_set_local_ece(id, &ece), EOPNOTSUPP);
	succeeds(rdma_get_remote_ece(id, &ece));
	require_eq(ece.vendor_id, 0);
}

Test(refusals, joining)
{
	struct rdma_cm_join_mc_attr_ex attr = {.comp_mask = RDMA_CM_JOIN_MC_ATTR_ADDRESS,
					       .addr = address("239.1.2.3", 0)};
	struct rdma_cm_id *id = new_id(calling, RDMA_PS_UDP);

	fails(rdma_join_multicast(id, attr.addr, NULL), EINVAL);
	fails(rdma_join_multicast(routed_to(address(NULL, 9), RDMA_PS_TCP), attr.addr, NULL),
	      EINVAL);
	succeeds(rdma_bind_addr(id, address(NULL, 0)));
	fails(rdma_join_multicast(id, address(NULL, 0), NULL), EINVAL);
	fails(rdma_join_multicast_ex(id, &attr, NULL), EINVAL);
	attr.comp_mask = RDMA_CM_JOIN_MC_ATTR_RESERVED;
	fails(rdma_join_multicast_ex(id, &attr, NULL), EOPNOTSUPP);
}
