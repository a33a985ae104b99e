/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens devices and walks QPs through their states. */
#include "support/verbs.h"

#include <errno.h>
#include <string.h>
#include <time.h>

struct ibv_context *
device_open(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;
	int error = ENODEV;

	if (!devices)
		return NULL;
	for (struct ibv_device **device = devices; *device; device++) {
		if (name && strcmp(name, ibv_get_device_name(*device)) != 0)
			continue;
		context = ibv_open_device(*device);
		error = errno;
		break;
	}
	ibv_free_device_list(devices);
	errno = error;
	return context;
}

struct ibv_xrcd *
xrcd_open(struct ibv_context *context, int fd, int oflags)
{
	struct ibv_xrcd_init_attr init = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = fd,
		.oflags = oflags,
	};

	return ibv_open_xrcd(context, &init);
}

struct ibv_srq *
xrc_srq_create(struct ibv_pd *pd, struct ibv_xrcd *xrcd, struct ibv_cq *cq,
	       struct ibv_srq_attr attr)
{
	struct ibv_srq_init_attr_ex init = {
		.attr = attr,
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = pd,
		.xrcd = xrcd,
		.cq = cq,
	};

	return ibv_create_srq_ex(pd->context, &init);
}

struct ibv_qp_attr
qp_attributes(int gid_index, union ibv_gid peer, uint32_t peer_qpn)
{
	return (struct ibv_qp_attr){
		.port_num = PORT,
		.qkey = QKEY,
		.qp_access_flags = ACCESS_REMOTE,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer_qpn,
		.ah_attr.is_global = 1,
		.ah_attr.port_num = PORT,
		.ah_attr.grh = {.dgid = peer, .sgid_index = gid_index, .hop_limit = 64},
		.max_rd_atomic = 16,
		.max_dest_rd_atomic = 16,
		.min_rnr_timer = 12,
		.timeout = 17,
		.retry_cnt = 7,
		.rnr_retry = RNR_RETRY_FOREVER,
	};
}

int
qp_required_mask(enum ibv_qp_type type, enum ibv_qp_state state)
{
	bool retries = type == IBV_QPT_RC || type == IBV_QPT_XRC_SEND;
	bool responds = type == IBV_QPT_RC || type == IBV_QPT_XRC_RECV;
	int mask = IBV_QP_STATE;

	if (state == IBV_QPS_INIT)
		return mask | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		       (type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	if (state == IBV_QPS_RTR) {
		if (type != IBV_QPT_UD)
			mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
		return responds ? mask | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : mask;
	}
	if (retries || responds)
		mask |= IBV_QP_TIMEOUT;
	if (retries)
		mask |= IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	return mask | IBV_QP_SQ_PSN;
}

int
qp_step(struct ibv_qp *qp, struct ibv_qp_attr attr, enum ibv_qp_state state)
{
	attr.qp_state = state;
	return ibv_modify_qp(qp, &attr, qp_required_mask(qp->qp_type, state));
}

int
qp_raise(struct ibv_qp *qp, struct ibv_qp_attr attr, enum ibv_qp_state state)
{
	int error = 0;

	for (enum ibv_qp_state next = IBV_QPS_INIT; next <= state && !error; next++)
		error = qp_step(qp, attr, next);
	return error;
}

bool
opcode_is_atomic(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

void
request_aim(struct ibv_send_wr *wr, uint64_t addr, uint32_t rkey)
{
	if (opcode_is_atomic(wr->opcode)) {
		wr->wr.atomic.remote_addr = addr;
		wr->wr.atomic.rkey = rkey;
	} else {
		wr->wr.rdma.remote_addr = addr;
		wr->wr.rdma.rkey = rkey;
	}
}

double
seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
