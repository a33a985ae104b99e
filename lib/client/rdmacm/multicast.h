/* SPDX-License-Identifier: BSD-3-Clause */
/* The groups that an id has joined, and its QP's attachment to them. */
#pragma once

#include "client/rdmacm/id.h"

struct rcm_group {
	LIST_ENTRY(rcm_group) link;
	struct sockaddr_storage address;
	void *context;
	bool send_only;
	bool attached;
	union ibv_gid gid;
	uint16_t lid;
};

int rcm_multicast_join(struct rcm_id *id, const struct rdma_cm_join_mc_attr_ex *attr,
		       void *context);
int rcm_multicast_leave(struct rcm_id *id, const struct sockaddr *address);

/* The provider gives the group as the event's private data. The program gets its context there. */
void rcm_multicast_on_event(struct rcm_id *id, struct rdma_cm_event *event);

void rcm_multicast_detach_all(struct rcm_id *id);
/* For an id that its provider no longer has. */
void rcm_multicast_forget(struct rcm_id *id);
