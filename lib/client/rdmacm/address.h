/* SPDX-License-Identifier: BSD-3-Clause */
/* An id's addresses and options. Its address decides which provider serves it. */
#pragma once

#include "client/rdmacm/id.h"

int rcm_bind(struct rcm_id *id, struct sockaddr *address);
int rcm_resolve_addr(struct rcm_id *id, struct sockaddr *source, struct sockaddr *destination,
		     int timeout_ms);
int rcm_resolve_route(struct rcm_id *id, int timeout_ms);
int rcm_listen(struct rcm_id *id, int backlog);
int rcm_set_option(struct rcm_id *id, const struct rcm_option *option);

/* These need no lock, and give 0 for a family that rdma_cm does not know. */
size_t rcm_address_size(const struct sockaddr *address);
in_port_t rcm_address_port(const struct sockaddr *address);
