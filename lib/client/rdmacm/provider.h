/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What lies behind an id: the daemon (own.h) or the stock library (foreign.h). Both only exchange
 * messages and report events. QPs, waiting and acknowledgements are this library's in either case.
 */
#pragma once

#include <stdbool.h>

#include <rdma/rdma_cma.h>

struct rcm_group;
struct rcm_id;

struct rcm_option {
	int level;
	int name;
	void *value;
	size_t size;
};

struct rcm_provider {
	/* These two fail with CRAG_CM_FOREIGN for an address that the stock library may serve. */
	int (*bind)(struct rcm_id *id, struct sockaddr *address);
	int (*resolve_addr)(struct rcm_id *id, struct sockaddr *source,
			    struct sockaddr *destination, int timeout_ms);
	int (*resolve_route)(struct rcm_id *id, int timeout_ms);
	int (*listen)(struct rcm_id *id, int backlog);
	int (*connect)(struct rcm_id *id, struct rdma_conn_param *param);
	int (*accept)(struct rcm_id *id, struct rdma_conn_param *param);
	int (*reject)(struct rcm_id *id, const void *data, uint8_t size, bool for_ece);
	int (*establish)(struct rcm_id *id);
	int (*notify)(struct rcm_id *id, enum ibv_event_type event);
	int (*disconnect)(struct rcm_id *id);
	int (*qp_attr)(struct rcm_id *id, struct ibv_qp_attr *attr, int *mask);
	int (*set_option)(struct rcm_id *id, const struct rcm_option *option);
	int (*set_local_ece)(struct rcm_id *id, struct ibv_ece *ece);
	int (*get_remote_ece)(struct rcm_id *id, struct ibv_ece *ece);
	int (*join)(struct rcm_id *id, struct rcm_group *group);
	int (*leave)(struct rcm_id *id, struct rcm_group *group);
};
