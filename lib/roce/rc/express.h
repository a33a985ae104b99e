/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The requester's fast paths, for new packets of RC SENDs and WRITEs. They stop at anything
 * unusual, and leave that to requester.c. Only the QP's engine may call these.
 */
#pragma once

#include "roce/core/request.h"

/*
 * Sends a run of messages of one packet each. Returns true if the burst has reached `limit` frames
 * and more requests are posted.
 */
bool crag_express_run(struct crag_qp *qp, uint64_t hop, unsigned int limit);

/*
 * Sends middle packets of `request`, which is the one at the cursor and ends before the PSN `end`.
 * The packet at the send queue's `psn` must be such a one. Returns whether it has sent any.
 */
bool crag_express_middles(struct crag_qp *qp, const struct crag_request *request, uint32_t end,
			  uint64_t hop, unsigned int limit);
