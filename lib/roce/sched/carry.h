/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes QPs through a restart: see roce/image/image.h. For the thread that holds the engines. */
#pragma once

#include "roce/core/carry.h"

/* receive.c: the functions that a stalled QP's packets name. */
void crag_takers_carry(struct crag_image *image);

/* Before the predecessor carries a QP: drops what the protocol can do without. */
void crag_qp_pack(struct crag_qp *qp);

/* For a QP that has been carried: all that it owns. `records` are this process's for it. */
void crag_qp_carry(struct crag_image *image, struct crag_qp *qp, void *records);

/* In the successor, once pointers are right: makes the QP its worker's. */
void crag_qp_resume(struct crag_qp *qp, struct crag_tenant *tenant);

/* After a time without rounds, in either daemon. No QP takes it for its peer's silence. */
void crag_worker_postpone(struct crag_worker *worker, uint64_t ns);
