/* SPDX-License-Identifier: BSD-3-Clause */
/* What the examples have in common, all of it standard verbs: two QPs of one device. */
#pragma once

#include <err.h>
#include <stdio.h>
#include <string.h>

#include <infiniband/cragdv.h>

#define CHECK(condition) ((condition) ? (void)0 : err(1, "line %d: %s", __LINE__, #condition))

#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define QKEY 0x1234

static inline struct ibv_context *
open_crag(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	for (int i = 0; devices && devices[i] && !context; i++)
		if (cragdv_is_supported(devices[i]))
			context = ibv_open_device(devices[i]);
	if (!context)
		errx(1, "no Crag device: start cragd, and run this with `crag run`");
	ibv_free_device_list(devices);
	return context;
}

/* To the device's first IPv4 address. */
static inline struct ibv_ah_attr
path_to_self(struct ibv_context *context)
{
	struct ibv_gid_entry gids[128];
	ssize_t count = ibv_query_gid_table(context, gids, 128, 0);

	for (ssize_t i = 0; i < count; i++)
		if (gids[i].gid_type == IBV_GID_TYPE_ROCE_V2 && !gids[i].gid.global.subnet_prefix)
			return (struct ibv_ah_attr){
				.grh = {.dgid = gids[i].gid,
					.sgid_index = gids[i].gid_index,
					.hop_limit = 1},
				.is_global = 1,
				.port_num = 1,
			};
	errx(1, "the device has no IPv4 address: give it one with `ip address add`");
}

/* In the INIT state, with one CQ for both queues. */
static inline struct ibv_qp *
create_qp(struct ibv_pd *pd, enum ibv_qp_type type)
{
	struct ibv_cq *cq = ibv_create_cq(pd->context, 16, NULL, NULL, 0);
	struct ibv_qp_init_attr init = {.send_cq = cq,
					.recv_cq = cq,
					.cap = {8, 8, 4, 1, 0},
					.qp_type = type,
					.sq_sig_all = 1};
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT,
				   .port_num = 1,
				   .qkey = QKEY,
				   .qp_access_flags = REMOTE_ACCESS};
	struct ibv_qp *qp = cq ? ibv_create_qp(pd, &init) : NULL;

	CHECK(qp);
	CHECK(!ibv_modify_qp(qp, &attr,
			     IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
				     (type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS)));
	return qp;
}

static inline void
connect_qp(struct ibv_qp *qp, const struct ibv_qp *peer)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTR,
		.ah_attr = path_to_self(qp->context),
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer->qp_num,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.timeout = 14,
		.retry_cnt = 7,
	};

	CHECK(!ibv_modify_qp(qp, &attr,
			     IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				     IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				     IBV_QP_MIN_RNR_TIMER));
	attr.qp_state = IBV_QPS_RTS;
	CHECK(!ibv_modify_qp(qp, &attr,
			     IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				     IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC));
}

static inline struct ibv_wc
expect(struct ibv_qp *qp, enum ibv_wc_status status)
{
	struct ibv_wc wc;
	int count;

	do
		count = ibv_poll_cq(qp->send_cq, 1, &wc);
	while (!count);
	CHECK(count == 1);
	if (wc.status != status)
		errx(1, "a request ended with: %s", ibv_wc_status_str(wc.status));
	return wc;
}

static inline void
post_send(struct ibv_qp *qp, struct ibv_send_wr wr)
{
	struct ibv_send_wr *bad;

	CHECK(!ibv_post_send(qp, &wr, &bad));
}

static inline void
post_recv(struct ibv_qp *qp, struct ibv_recv_wr wr)
{
	struct ibv_recv_wr *bad;

	CHECK(!ibv_post_recv(qp, &wr, &bad));
}
