/* SPDX-License-Identifier: BSD-3-Clause */
/* What a restart does with queues, QPs and the workers' common state: see roce/image/image.h. */
#pragma once

#include "roce/core/qp.h"
#include "roce/memory/carry.h"

extern const struct crag_layout crag_ah_layout, crag_cq_layout, crag_rq_layout, crag_qp_layout;

/*
 * The successor may have another number of workers. The QPs of worker N go to the worker that this
 * returns, and so does all else that names one.
 */
static inline unsigned int
crag_heir_of(const struct crag_shared *shared, unsigned int index)
{
	return index % shared->worker_count;
}

/* The tables are left empty: whoever carries an entry puts it back. */
void crag_shared_carry(struct crag_image *image, struct crag_shared *shared);

/* Adds the predecessor's to the successor's. They go by name, so a new counter breaks no upgrade.
 */
void crag_counters_carry(struct crag_image *image, struct crag_counters *counters);

/* For a QP that has been carried. The first is crag_qp_records_size, and follows no pointer. */
size_t crag_qp_carried_size(const struct crag_qp *qp);
/* `records` are this process's for it. */
void crag_qp_carry_records(struct crag_image *image, struct crag_qp *qp, void *records);
