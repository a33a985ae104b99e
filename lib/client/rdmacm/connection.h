/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and ending connections, and moving the id's QP along with them. */
#pragma once

#include "client/rdmacm/id.h"

/* `param` may be NULL. */
int rcm_connect(struct rcm_id *id, const struct rdma_conn_param *param);
int rcm_accept(struct rcm_id *id, const struct rdma_conn_param *param);
int rcm_establish(struct rcm_id *id);
int rcm_disconnect(struct rcm_id *id);

/* The peer has accepted: makes the id's QP ready, and confirms. */
int rcm_connection_accepted(struct rcm_id *id);
