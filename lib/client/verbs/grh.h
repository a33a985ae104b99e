/* SPDX-License-Identifier: BSD-3-Clause */
/* What the 40 bytes in front of a datagram say, and which GID they concern. Any thread. */
#pragma once

#include <sys/socket.h>

#include "client/verbs/context.h"

struct vb_grh {
	union ibv_gid source;
	union ibv_gid destination;
	enum ibv_gid_type type;
	uint32_t flow_label;
	uint8_t traffic_class;
	bool ipv4; /* in RoCE v1 too, where the GIDs are mapped addresses */
	bool multicast;
};

/* `wc` may be NULL. `header` lies in a receive buffer, at any alignment. */
int vb_grh_parse(const struct ibv_wc *wc, const void *header, struct vb_grh *parsed);

/*
 * The entry to answer from: the one that the datagram went to, or for a group the one that the
 * route to the sender leaves from. Returns -ENOENT if there is none.
 */
int vb_grh_reply_gid(struct vb_context *ctx, uint8_t port, const struct vb_grh *parsed,
		     struct ibv_gid_entry *entry);

/* `ifindex` is the scope, should the address be link-local. */
void vb_gid_to_sockaddr(const union ibv_gid *gid, uint32_t ifindex, struct sockaddr_storage *out);
