/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The requester's fast path, for a run of new RC SENDs and WRITEs of one packet each. It stops at
 * any other request and leaves that to requester.c. Only the QP's engine may call it.
 */
#pragma once

#include "roce/core/qp.h"

/* Returns true if the burst has reached `limit` frames and more requests are posted. */
bool crag_express_run(struct crag_qp *qp, uint64_t hop, unsigned int limit);
