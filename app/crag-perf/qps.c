/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes and connects an end's QPs. */
#include <errno.h>
#include <sched.h>
#include <stdlib.h>

#include "daemon/base/log.h"
#include "end.h"

/* Idle QPs with a message in flight. Any flow's CQ holds as many completions. */
#define TRIED_AT_ONCE 128

static bool
connect_qp(struct ibv_qp *qp, struct ibv_qp_attr attr, uint32_t qpn)
{
	static const int masks[] = {
		IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_MAX_QP_RD_ATOMIC,
	};

	attr.dest_qp_num = qpn;
	for (int step = 0; step < 3; step++) {
		attr.qp_state = IBV_QPS_INIT + step;
		errno = ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[step]);
		if (errno)
			return perf_failed("connect a QP");
	}
	return true;
}

static bool
make_qps(const struct perf_end *end, struct perf_qps *qps, uint32_t count,
	 const struct ibv_qp_init_attr *wanted, uint8_t reads)
{
	uint32_t *numbers = calloc(2 * (size_t)count, sizeof(*numbers));
	struct ibv_qp_attr attr = end->path;

	qps->each = calloc(count, sizeof(*qps->each));
	attr.max_rd_atomic = attr.max_dest_rd_atomic = reads;
	if (!numbers || !qps->each) {
		free(numbers);
		return perf_failed("allocate memory for the QPs");
	}
	for (; qps->count < count; qps->count++) {
		struct ibv_qp_init_attr init = *wanted;
		struct ibv_qp *qp = qps->each[qps->count].qp = ibv_create_qp(end->pd, &init);

		if (!qp)
			break;
		numbers[qps->count] = qp->qp_num;
	}

	bool ok = (qps->count == count || perf_failed("create a QP")) &&
		  perf_peer_swap(&end->peer, numbers, numbers + count, count * sizeof(*numbers));

	for (uint32_t i = 0; ok && i < count; i++)
		ok = connect_qp(qps->each[i].qp, attr, numbers[count + i]);
	free(numbers);
	return ok;
}

static bool
connect_flow(const struct perf_end *end, struct perf_flow *flow, uint32_t count)
{
	/* Twice the sender's depth, so that it seldom finds none while this end catches up. */
	uint32_t receives = flow->op == PERF_SEND ? 2 * flow->qp_depth : 0;
	struct ibv_qp_init_attr init = {
		.send_cq = flow->cq,
		.recv_cq = flow->cq,
		.cap = {flow->qp_depth, receives, 1, 1, flow->flags ? flow->size : 0},
		.qp_type = IBV_QPT_RC,
	};

	if (!make_qps(end, &flow->qps, count, &init,
		      flow->op == PERF_READ ? CRAG_MAX_RD_ATOMIC : 1))
		return false;
	for (uint32_t i = 0; i < count; i++) {
		struct perf_qp *qp = &flow->qps.each[i];

		qp->send_slot = qp->receive_slot = i * flow->batch % flow->slots;
		qp->stamp = 1;
		for (uint32_t left = receives, now; left; left -= now) {
			now = RTE_MIN(left, PERF_MAX_BATCH);
			if (!perf_flow_post_receives(flow, i, now))
				return false;
		}
	}
	return true;
}

bool
perf_qps_connect(struct perf_end *end)
{
	const struct perf_test *test = &end->test;
	struct ibv_qp_init_attr idle = {
		.send_cq = end->flow.cq,
		.recv_cq = end->flow.cq,
		.cap = {1, 1, 1, 1, 0},
		.qp_type = IBV_QPT_RC,
	};

	return connect_flow(end, &end->flow, test->qps) &&
	       (!test->bulk || connect_flow(end, &end->bulk, 1)) &&
	       (!test->idle_qps || make_qps(end, &end->idle, test->idle_qps, &idle, 1)) &&
	       perf_peer_meet(&end->peer);
}

bool
perf_qps_try_idle(struct perf_end *end)
{
	struct ibv_send_wr empty = {.opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED};
	struct ibv_send_wr *bad;
	struct ibv_wc wc;

	for (uint32_t posted = 0, done = 0; end->peer.leads && done < end->idle.count;) {
		if (posted < end->idle.count && posted - done < TRIED_AT_ONCE) {
			errno = ibv_post_send(end->idle.each[posted++].qp, &empty, &bad);
			if (errno)
				return perf_failed("post on an idle QP");
		} else if (ibv_poll_cq(end->flow.cq, 1, &wc) < 1) {
			sched_yield();
		} else if (wc.status) {
			crag_log("idle QP %u failed: %s", wc.qp_num, ibv_wc_status_str(wc.status));
			return false;
		} else {
			done++;
		}
	}
	return perf_peer_meet(&end->peer);
}

void
perf_qps_destroy(struct perf_qps *qps)
{
	while (qps->count)
		ibv_destroy_qp(qps->each[--qps->count].qp);
	free(qps->each);
	qps->each = NULL;
}
