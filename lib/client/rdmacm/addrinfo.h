/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns names into the addresses of endpoints. These need no lock. */
#pragma once

#include <rdma/rdma_cma.h>

/* Returns 0, one of getaddrinfo's codes, or -1 with errno set. */
int rcm_addrinfo_get(const char *node, const char *service, const struct rdma_addrinfo *hints,
		     struct rdma_addrinfo **found);
void rcm_addrinfo_free(struct rdma_addrinfo *list);

struct rcm_id;

/* These need the lock. The first looks the name up without it, and then posts the event. */
int rcm_addrinfo_resolve(struct rcm_id *id, const char *node, const char *service,
			 const struct rdma_addrinfo *hints);
int rcm_addrinfo_take(struct rcm_id *id, struct rdma_addrinfo **found);
