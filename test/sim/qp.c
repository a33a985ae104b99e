/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes and connects QPs, as the control thread does. */
#include <stdlib.h>

#include "roce/selective/selective.h"
#include "sim.h"

#define ALL_ATTRIBUTES                                                                             \
	(IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_QKEY | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT |       \
	 IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC |                           \
	 IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define PEER (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)

struct sim_options
sim_defaults(void)
{
	return (struct sim_options){
		.type = IBV_QPT_RC,
		.depth = 128,
		.psn = sim_below(CRAG_24_BITS),
		.attr = {.path_mtu = IBV_MTU_1024,
			 .access = CRAG_ACCESS_REMOTE,
			 .qkey = SIM_QKEY,
			 .max_rd_atomic = 16,
			 .max_dest_rd_atomic = 16,
			 .min_rnr_timer = 1,
			 .timeout = 14,
			 .retry_cnt = 7,
			 .rnr_retry = 7},
	};
}

static void
release_qp(void *memory)
{
	crag_selective_stop(memory);
	free(((struct crag_qp *)memory)->resp.receive.sge);
	crag_qp_free(memory);
}

static void
add_queues(struct sim_qp *end, const struct sim_options *options)
{
	struct crag_qp *qp = &end->qp;

	end->send_cq = options->send_cq ? options->send_cq : sim_cq(options->depth);
	qp->send_cq = &end->send_cq->cq;
	qp->shared = &end->shared;
	qp->space = &end->host->space;
	qp->bell = &end->host->bells[qp->worker->index];
	qp->sq.ring = sim_ring(options->depth, sizeof(struct crag_send_wqe) + SIM_MAX_INLINE);
	qp->sq.max_sge = SIM_MAX_SGE;
	if (qp->type != IBV_QPT_XRC_SEND) {
		qp->rq = &qp->own_rq;
		end->receives = sim_rq(end->host, qp->rq, options->depth);
		qp->recv_cq = &end->receives.cq->cq;
	}
}

static struct sim_qp *
create(struct sim_host *host, enum ibv_qp_type type, const struct sim_options *options)
{
	struct sim_qp *end = sim_alloc(sizeof(*end), release_qp);
	struct crag_qp *qp = &end->qp;

	end->host = host;
	qp->type = type;
	qp->worker = host->shared.workers[host->qps++ % host->shared.worker_count];
	qp->tenant = &host->tenants[options->user][qp->worker->index];
	end->older = host->newest_qp;
	host->newest_qp = end;
	if (type == IBV_QPT_XRC_RECV) {
		qp->xrcd = host;
		end->receives = sim_xrc_srq(host, options->depth);
	} else {
		add_queues(end, options);
	}
	crag_qp_init(qp, calloc(1, crag_qp_records_size(qp)));
	sim_equal(crag_table_reserve(&host->shared.qps, &qp->entry), 0);
	qp->accessor = (struct crag_accessor){host, qp->entry.number};
	crag_table_publish(&host->shared.qps, &qp->entry);
	return end;
}

void
sim_start(struct sim_qp *end, const struct sim_qp *peer, const struct sim_options *options)
{
	struct crag_qp_change change = {
		.request = {.mask = ALL_ATTRIBUTES | (options->type == IBV_QPT_UD ? 0 : PEER),
			    .attr = options->attr},
		.from = IBV_QPS_RESET,
		.route = sim_route(end->host, peer->host),
		.responses = crag_qp_alloc_responses(options->attr.max_dest_rd_atomic),
	};

	change.request.attr.state = IBV_QPS_RTS;
	change.request.attr.dest_qpn = peer->qp.entry.number;
	change.request.attr.sq_psn = change.request.attr.rq_psn = options->psn;
	sim_equal(crag_qp_modify(&end->qp, &change), 0);
	free(change.responses);
}

struct sim_pair
sim_connect(struct sim_host *a, struct sim_host *b, const struct sim_options *options)
{
	struct sim_options far = *options;
	struct sim_pair pair = {.a = create(a, options->type, options)};

	far.send_cq = NULL;
	pair.b = create(b, far.type == IBV_QPT_XRC_SEND ? IBV_QPT_XRC_RECV : far.type, &far);
	sim_start(pair.a, pair.b, options);
	sim_start(pair.b, pair.a, options);
	return pair;
}

uint32_t
sim_ah(struct sim_host *from, const struct sim_host *to)
{
	struct crag_ah *ah = sim_alloc(sizeof(*ah), NULL);

	ah->pd = from;
	ah->route = sim_route(from, to);
	sim_equal(crag_table_reserve(&from->shared.ahs, &ah->entry), 0);
	crag_table_publish(&from->shared.ahs, &ah->entry);
	return ah->entry.number;
}
