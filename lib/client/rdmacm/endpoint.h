/* SPDX-License-Identifier: BSD-3-Clause */
/* Endpoints: synchronous ids that come with their address resolved and their QP made. */
#pragma once

#include "client/rdmacm/id.h"

int rcm_endpoint_create(const struct rdma_addrinfo *info, struct ibv_pd *pd,
			struct ibv_qp_init_attr *attr, struct rdma_cm_id **made);
int rcm_endpoint_destroy(struct rcm_id *id);
int rcm_endpoint_get_request(struct rcm_id *listener, struct rdma_cm_id **request);
