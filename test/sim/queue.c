/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting and polling, as the verbs library does them. */
#include "sim.h"

#define LONGEST_WAIT (2000 * SIM_MS)

struct crag_ring
sim_ring(uint32_t slots, uint32_t stride)
{
	return (struct crag_ring){sim_alloc((size_t)slots * stride, NULL), slots - 1, stride};
}

struct sim_cq *
sim_cq(uint32_t entries)
{
	struct sim_cq *cq = sim_alloc(sizeof(*cq), NULL);

	cq->cq.ring = sim_ring(entries, sizeof(struct crag_cqe));
	cq->cq.shared = &cq->shared;
	cq->cq.channel = -1;
	return cq;
}

struct sim_rq
sim_rq(struct sim_host *host, struct crag_rq *rq, uint32_t depth)
{
	rq->ring = sim_ring(depth,
			    sizeof(struct crag_recv_wqe) + SIM_MAX_SGE * sizeof(struct crag_sge));
	rq->max_sge = SIM_MAX_SGE;
	rq->pd = host;
	return (struct sim_rq){rq, sim_cq(depth), 0};
}

struct sim_rq
sim_xrc_srq(struct sim_host *host, uint32_t depth)
{
	struct sim_rq srq = sim_rq(host, sim_alloc(sizeof(struct crag_rq), NULL), depth);

	srq.rq->is_srq = true;
	srq.rq->xrcd = host;
	srq.rq->cq = &srq.cq->cq;
	sim_equal(crag_table_reserve(&host->shared.srqs, &srq.rq->entry), 0);
	crag_table_publish(&host->shared.srqs, &srq.rq->entry);
	return srq;
}

static void
put_body(struct crag_send_wqe *wqe, const struct sim_request *request)
{
	uint8_t *body = (uint8_t *)(wqe + 1);
	unsigned int count = SIM_MAX_SGE;

	while (count && !request->local[count - 1].lkey)
		count--;
	if (request->flags & IBV_SEND_INLINE) {
		for (const struct crag_sge *piece = request->local; count--; piece++) {
			memcpy(body + wqe->inline_length, (void *)piece->addr, piece->length);
			wqe->inline_length += piece->length;
		}
		return;
	}
	if (wqe->opcode == IBV_WR_ATOMIC_CMP_AND_SWP || wqe->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		body = mempcpy(body, &request->atomic, sizeof(request->atomic));
	memcpy(body, request->local, count * sizeof(*request->local));
	wqe->num_sge = count;
}

void
sim_post(struct sim_qp *qp, const struct sim_request *request)
{
	struct crag_send_wqe *wqe = crag_ring_slot(&qp->qp.sq.ring, qp->posted);

	*wqe = (struct crag_send_wqe){
		.opcode = request->opcode,
		.flags = request->flags | (request->unsignalled ? 0 : IBV_SEND_SIGNALED),
		.imm = request->imm,
		.remote = {request->remote.addr, request->remote.lkey, request->srqn},
	};
	if (qp->qp.type == IBV_QPT_UD) {
		wqe->ud.ah = request->ah;
		wqe->ud.qpn = request->qpn;
		wqe->ud.qkey = request->qkey;
	}
	put_body(wqe, request);
	sim_publish(qp);
}

void
sim_publish(struct sim_qp *qp)
{
	struct crag_send_wqe *wqe = crag_ring_slot(&qp->qp.sq.ring, qp->posted);

	wqe->seq = ++qp->posted;
	crag_doorbell_ring(qp->qp.bell, &qp->shared, qp->qp.entry.number);
}

void
sim_post_receive(struct sim_rq *rq, const struct crag_sge *list, unsigned int count)
{
	struct crag_recv_wqe *wqe = crag_ring_slot(&rq->rq->ring, rq->posted);

	wqe->tag = rq->posted;
	wqe->num_sge = count;
	for (unsigned int i = 0; i < count; i++)
		wqe->sge[i] = list[i];
	wqe->seq = ++rq->posted;
}

bool
sim_poll(struct sim_cq *cq, struct crag_cqe *cqe)
{
	if (!crag_ring_has(&cq->cq.ring, cq->shared.consumed))
		return false;
	memcpy(cqe, crag_ring_slot(&cq->cq.ring, cq->shared.consumed), sizeof(*cqe));
	cq->shared.consumed++;
	return true;
}

struct crag_cqe
sim_expect(struct sim_cq *cq, enum ibv_wc_status status)
{
	struct crag_cqe cqe;

	sim_await(sim_poll(cq, &cqe), LONGEST_WAIT);
	sim_equal(cqe.status, status);
	return cqe;
}
