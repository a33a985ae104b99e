/* SPDX-License-Identifier: BSD-3-Clause */
/* The QP and the SRQ that an id may own, with the CQs and the PD that a program leaves out. */
#pragma once

#include "client/rdmacm/id.h"

int rcm_qp_create(struct rcm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *attr);
int rcm_qp_create_ex(struct rcm_id *id, struct ibv_qp_init_attr_ex *attr);
int rcm_srq_create(struct rcm_id *id, struct ibv_pd *pd, struct ibv_srq_init_attr *attr);
int rcm_srq_create_ex(struct rcm_id *id, struct ibv_srq_init_attr_ex *attr);

/* These release the lock while the verbs wait for acknowledgements of their own events. */
int rcm_qp_destroy(struct rcm_id *id);
int rcm_srq_destroy(struct rcm_id *id);

/* These do nothing to an id without a QP. The depths in `chosen`, if given, outrank the peer's. */
int rcm_qp_connect(struct rcm_id *id, const struct rdma_conn_param *chosen);
void rcm_qp_stop(struct rcm_id *id);
