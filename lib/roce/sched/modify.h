/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The changes that the control thread makes to a QP. Only the QP's engine may call these, between
 * two rounds.
 */
#pragma once

#include "roce/core/qp.h"

/* What the control thread has checked and prepared for a modification. */
struct crag_qp_change {
	struct crag_modify_request request;
	uint32_t from; /* the state against which it was checked */
	struct crag_route route;
	struct crag_response
		*responses; /* from crag_qp_alloc_responses; swapped for the old ones */
};

/* Returns -ESTALE, and changes nothing, if the QP has left the state `from` meanwhile. */
int crag_qp_modify(struct crag_qp *qp, struct crag_qp_change *change);

struct crag_service {
	uint8_t lane;	/* from 1 to CRAG_LANES - 1 */
	uint8_t weight; /* of the whole lane, at least 1 */
	uint8_t priority;
};

/* Lasts until the QP is reset. */
void crag_qp_set_service(struct crag_qp *qp, struct crag_service service);

/* Lasts until the QP is reset. */
void crag_qp_set_extensions(struct crag_qp *qp, uint32_t extensions);

/*
 * After this the worker holds no pointer to the QP. Remove it from the table straight afterwards.
 */
void crag_qp_detach(struct crag_qp *qp);
