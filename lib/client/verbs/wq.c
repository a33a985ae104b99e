/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/wq.h"

#include <stdlib.h>

static_assert(CRAG_MAX_WR <= UINT16_MAX, "a tag must name any outstanding request");

int
vb_wq_init(struct vb_wq *wq, struct vb_context *ctx, const struct crag_ring_place *place,
	   uint32_t depth, uint32_t max_sge)
{
	wq->max_sge = max_sge;
	if (!place->slots)
		return 0;
	wq->depth = depth;
	wq->wr_ids = calloc(place->slots, sizeof(*wq->wr_ids));
	return wq->wr_ids ? vb_map_ring(ctx, place, &wq->ring) : -ENOMEM;
}
