/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>

#include "roce/core/retire.h"
#include "roce/rc/congestion.h"
#include "roce/rc/recovery.h"
#include "roce/rc/response.h"
#include "roce/sched/modify.h"
#include "roce/sched/round.h"
#include "roce/selective/selective.h"
#include "roce/stall/stall.h"

/*
 * A program may end its QP as soon as it has polled a receive. The ACK that is still due for that
 * message would then never leave, and the peer's send would fail.
 */
static void
send_final_ack(struct crag_qp *qp)
{
	if (qp->resp.ack_due && qp->resp.response_next == qp->resp.response_count)
		crag_responses_run(qp, crag_hop_load(qp->route.hop), qp->worker->burst.room);
}

static void
stop(struct crag_qp *qp)
{
	struct crag_worker *worker = qp->worker;
	unsigned int before = worker->burst.count;

	if (qp->stall)
		crag_stall_abandon(qp);
	send_final_ack(qp);
	if (worker->burst.count != before)
		worker->burst.frames[before].on_fault.fault = NULL;
	/* An SRQ's request goes back to the library by a completion; the QP's own are discarded. */
	if (qp->rq != &qp->own_rq)
		crag_receive_release(qp, IBV_WC_WR_FLUSH_ERR);
	crag_selective_stop(qp);
	crag_qp_unwatch(qp);
	crag_timer_cancel(&worker->wheel, &qp->timer);
	if (qp->runnable)
		crag_qp_unschedule(qp);
	qp->lane = 0;
	qp->state = IBV_QPS_RESET;
}

/* The client is not shown RESET: one that outlives its daemon may go on posting. */
void
crag_qp_detach(struct crag_qp *qp)
{
	/* The doorbell's stack may lead through this QP's shared header. */
	if (qp->bell)
		crag_worker_doorbell(qp->worker, qp->bell);
	stop(qp);
	qp->armed = false;
	crag_worker_settle(qp->worker);
}

static void
reset(struct crag_qp *qp, struct crag_qp_change *change)
{
	stop(qp);
	crag_qp_set_state(qp, IBV_QPS_RESET);
	crag_sq_restart(&qp->sq, change->request.sq_position, 0);
	qp->req = (struct crag_requester){0};
	change->responses = qp->resp.responses;
	qp->resp = (struct crag_responder){.receive.sge = qp->resp.receive.sge};
	qp->own_rq.position = change->request.rq_position;
	qp->route = (struct crag_route){0};
	qp->attr = (struct crag_qp_attr){0};
	qp->overrun = false;
	qp->congested = 0;
	qp->congestion = (struct crag_congestion){0};
	crag_qp_set_extensions(qp, 0);
}

static void
copy_attributes(struct crag_qp_attr *to, const struct crag_qp_attr *from, uint32_t mask)
{
#define COPY(bit, field) (to->field = mask & (bit) ? from->field : to->field)
	COPY(IBV_QP_AV, ah);
	COPY(IBV_QP_PATH_MTU, path_mtu);
	COPY(IBV_QP_QKEY, qkey);
	COPY(IBV_QP_DEST_QPN, dest_qpn);
	COPY(IBV_QP_ACCESS_FLAGS, access);
	COPY(IBV_QP_PKEY_INDEX, pkey_index);
	COPY(IBV_QP_PORT, port_num);
	COPY(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic);
	COPY(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
	COPY(IBV_QP_MIN_RNR_TIMER, min_rnr_timer);
	COPY(IBV_QP_TIMEOUT, timeout);
	COPY(IBV_QP_RETRY_CNT, retry_cnt);
	COPY(IBV_QP_RNR_RETRY, rnr_retry);
#undef COPY
}

/* Keeps the newest responses, which a peer may still ask for again. */
static void
swap_responses(struct crag_qp *qp, struct crag_qp_change *change)
{
	struct crag_responder *resp = &qp->resp;
	struct crag_response *old = resp->responses;
	uint32_t mask = crag_response_slots(qp->attr.max_dest_rd_atomic) - 1;
	uint32_t kept = old ? crag_min(mask, resp->response_mask) + 1 : 0;

	for (uint32_t i = resp->response_count - kept; i != resp->response_count; i++)
		change->responses[i & mask] = old[i & resp->response_mask];
	if (resp->response_count - resp->response_next > kept)
		resp->response_next = resp->response_count - kept;
	resp->responses = change->responses;
	resp->response_mask = mask;
	change->responses = old;
}

static void
apply_attributes(struct crag_qp *qp, struct crag_qp_change *change)
{
	const struct crag_qp_attr *attr = &change->request.attr;
	struct crag_requester *req = &qp->req;
	uint32_t mask = change->request.mask;

	copy_attributes(&qp->attr, attr, mask);
	if (mask & IBV_QP_AV) {
		qp->route = change->route;
		crag_congestion_adopt_route(qp);
	}
	if (qp->lane)
		crag_route_set_priority(&qp->route, qp->priority);
	if (mask & IBV_QP_PATH_MTU)
		qp->mtu_shift = attr->path_mtu - IBV_MTU_256 + 8;
	if (mask & IBV_QP_MAX_DEST_RD_ATOMIC)
		swap_responses(qp, change);
	if (mask & IBV_QP_RQ_PSN) {
		qp->resp.psn = attr->rq_psn;
		qp->resp.ack_psn = attr->rq_psn - 1;
	}
	if (mask & IBV_QP_SQ_PSN) {
		crag_sq_restart(&qp->sq, qp->sq.fetched, attr->sq_psn);
		crag_window_open(qp);
		crag_selective_start(qp);
	}
	if (mask & IBV_QP_MAX_QP_RD_ATOMIC)
		req->read_depth = 0;
	if (mask & IBV_QP_RETRY_CNT)
		req->retries = attr->retry_cnt;
	if (mask & IBV_QP_RNR_RETRY)
		req->rnr_retries = attr->rnr_retry;
}

static void
enter(struct crag_qp *qp, enum ibv_qp_state state, struct crag_qp_change *change)
{
	if (state == IBV_QPS_RESET) {
		reset(qp, change);
	} else if (state == IBV_QPS_ERR) {
		crag_qp_enter_error(qp, state);
		if (!qp->stall || !crag_stall_cancel(qp))
			crag_qp_flush(qp);
	} else if (state != qp->state) {
		/* What was posted in SQE must not be sent. */
		if (qp->state == IBV_QPS_SQE)
			crag_qp_flush(qp);
		qp->attr.sq_draining = state == IBV_QPS_SQD;
		qp->attr.notify_drained = (change->request.mask & IBV_QP_EN_SQD_ASYNC_NOTIFY) &&
					  change->request.attr.notify_drained;
		crag_qp_set_state(qp, state);
		crag_qp_schedule(qp);
		crag_qp_touch(qp);
	}
}

int
crag_qp_modify(struct crag_qp *qp, struct crag_qp_change *change)
{
	if (qp->state != change->from)
		return -ESTALE;
	apply_attributes(qp, change);
	if (change->request.mask & IBV_QP_STATE)
		enter(qp, change->request.attr.state, change);
	crag_worker_settle(qp->worker);
	return 0;
}

void
crag_qp_set_service(struct crag_qp *qp, struct crag_service service)
{
	bool was_runnable = qp->runnable;

	if (was_runnable)
		crag_qp_unschedule(qp);
	qp->lane = service.lane;
	qp->priority = service.priority;
	qp->worker->lanes[qp->lane].weight = service.weight;
	crag_route_set_priority(&qp->route, qp->priority);
	if (was_runnable)
		crag_qp_schedule(qp);
}

void
crag_qp_set_extensions(struct crag_qp *qp, uint32_t extensions)
{
	qp->extensions = extensions;
	if (qp->shared)
		qp->shared->extensions = extensions;
}
