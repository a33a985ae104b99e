/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Completes send requests in order: with success, with their error, or as flushed. Only the QP's
 * engine may call these.
 */
#pragma once

#include "roce/core/qp.h"

/* Completes what has been acknowledged. If the failed request is next, it fails the QP. */
void crag_requests_retire(struct crag_qp *qp);

/* For a QP in ERR or SQE: completes what has been posted as flushed. In SQE, only the sends. */
void crag_qp_flush(struct crag_qp *qp);
