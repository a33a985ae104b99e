/* SPDX-License-Identifier: BSD-3-Clause */
/* What all queues need: their rings, and a lock once several engines use them. */
#include "daemon/objects/private.h"

void
crag_queue_admit(struct crag_device *device, struct crag_home *home, struct crag_sharing *sharing,
		 unsigned int engine)
{
	if (!home->settled) {
		*home = (struct crag_home){true, engine};
	} else if (home->engine != engine && !sharing->shared) {
		sharing->shared = true;
		crag_engines_wait(device->engines);
	}
}

int
crag_shared_alloc(struct crag_client_request *request, size_t size, struct crag_block *block)
{
	int err = crag_block_alloc(&request->client->arenas, size, block);

	if (err && crag_awaits_refunds(request))
		return CRAG_DEFER;
	if (err == -EDQUOT)
		return crag_refuse_for_quota(request);
	if (err)
		return crag_refuse(
			request, -ENOMEM,
			"no memory for a queue of %zu bytes: use fewer or smaller queues", size);
	return 0;
}

int
crag_ring_alloc(struct crag_client_request *request, uint32_t slots, uint32_t stride,
		struct crag_block *block, struct crag_ring *ring, struct crag_ring_place *place)
{
	slots = slots > 1 ? 1u << (32 - __builtin_clz(slots - 1)) : 1;

	int err = crag_shared_alloc(request, (size_t)slots * stride, block);

	if (err)
		return err;
	*ring = (struct crag_ring){block->memory, slots - 1, stride};
	*place = (struct crag_ring_place){block->place, slots, stride};
	return 0;
}

int
crag_rq_alloc(struct crag_client_request *request, uint32_t max_wr, uint32_t max_sge,
	      struct crag_block *block, struct crag_rq *rq, struct crag_ring_place *place)
{
	if (max_wr > CRAG_MAX_WR || max_sge > CRAG_MAX_SGE)
		return crag_refuse(request, -EINVAL,
				   "a receive queue of %u requests with %u pieces is too large: "
				   "the limits are %u and %u",
				   max_wr, max_sge, CRAG_MAX_WR, CRAG_MAX_SGE);
	rq->max_sge = max_sge ? max_sge : 1;
	return crag_ring_alloc(request, max_wr,
			       sizeof(struct crag_recv_wqe) + rq->max_sge * sizeof(struct crag_sge),
			       block, &rq->ring, place);
}
