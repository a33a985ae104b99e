/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns names into the addresses of endpoints. These need no lock. */
#pragma once

#include <rdma/rdma_cma.h>

/* Returns 0, one of getaddrinfo's codes, or -1 with errno set. */
int rcm_addrinfo_get(const char *node, const char *service, const struct rdma_addrinfo *hints,
		     struct rdma_addrinfo **found);
void rcm_addrinfo_free(struct rdma_addrinfo *list);
