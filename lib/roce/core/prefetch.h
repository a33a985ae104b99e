/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * When thousands of QPs take turns, none is in the cache. These fetch a QP ahead of its use, so
 * that the misses of a burst overlap. They only prefetch: any number and any bytes are harmless.
 * Only the worker's engine may call them.
 */
#pragma once

#include "roce/core/qp.h"

/* A round that has served this many QPs turns prefetching on for the next. */
#define CRAG_PREFETCH_QPS 8

static inline void
crag_prefetch_qp(const struct crag_worker *worker, uint32_t qpn)
{
	const struct crag_table *qps = &worker->shared->qps;
	const char *qp = (const char *)atomic_load_explicit(&qps->slots[qpn & qps->mask],
							    memory_order_relaxed);

	if (!qp)
		return;
#pragma GCC unroll 16
	for (size_t at = 0; at < offsetof(struct crag_qp, attr) + sizeof(struct crag_qp_attr);
	     at += CRAG_CACHE_LINE)
		__builtin_prefetch(qp + at);
}

/* The frame's buffer must have room for RoCE's longest headers, whatever it holds. */
static inline void
crag_prefetch_frame_qp(const struct crag_worker *worker, const uint8_t *frame)
{
	const uint8_t *l3 = frame + CRAG_ETH_LEN;

	if (crag_get16(l3 - 2) == CRAG_ETHERTYPE_VLAN)
		l3 += CRAG_VLAN_LEN;

	uint16_t type = crag_get16(l3 - 2);
	const uint8_t *bth = l3 + (type == CRAG_ETHERTYPE_IPV4	 ? CRAG_IPV4_LEN + CRAG_UDP_LEN
				   : type == CRAG_ETHERTYPE_IPV6 ? CRAG_GRH_LEN + CRAG_UDP_LEN
								 : CRAG_GRH_LEN);

	crag_prefetch_qp(worker, crag_get32(bth + 4));
}

/* What a turn will need that lies outside the QP. */
static inline void
crag_prefetch_request(const struct crag_qp *qp)
{
	const struct crag_sq *sq = &qp->sq;

	__builtin_prefetch(crag_ring_slot(&sq->ring, sq->fetched));
	__builtin_prefetch(crag_ring_slot(&sq->ring, sq->fetched + 1));
	__builtin_prefetch(&sq->sent[sq->fetched & sq->sent_mask]);
}
