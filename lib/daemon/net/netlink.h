/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Questions to rtnetlink, and its notifications. The kernel answers within the call that asks, so
 * nothing here waits for the network. For the control thread only.
 */
#pragma once

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>

#include "roce/wire/address.h"

struct netlink {
	/* Apart, so that a flood of notifications cannot cost an answer. */
	struct mnl_socket *questions, *events;
	uint32_t sequence;
	_Alignas(struct nlmsghdr) char request[256];
	_Alignas(struct nlmsghdr) char reply[32768];
};

/* A handler must not ask a question: the message lies in the one reply buffer. */
typedef void netlink_handler(const struct nlmsghdr *message, void *context);

int crag_netlink_open(struct netlink *netlink);
void crag_netlink_close(struct netlink *netlink);

/* Starts a request with the given fixed header. The caller may append attributes. */
struct nlmsghdr *crag_netlink_begin(struct netlink *netlink, uint16_t type, uint16_t flags,
				    const void *header, size_t header_size);
/* Sends it. `handler` may be NULL. Returns -EINTR for a dump that changed while it was read. */
int crag_netlink_ask(struct netlink *netlink, netlink_handler *handler, void *context);

/* Handles every waiting notification. Returns false if some were lost. */
bool crag_netlink_drain(struct netlink *netlink, netlink_handler *handler, void *context);

/* NULL if absent. */
const struct nlattr *crag_netlink_find(const struct nlmsghdr *message, size_t header_size,
				       uint16_t type);
const struct nlattr *crag_netlink_find_nested(const struct nlattr *nest, uint16_t type);

/* These leave the result alone and return false if the attribute is NULL or of another size. */
bool crag_netlink_get(const struct nlattr *attribute, void *value, size_t size);
bool crag_netlink_get_gid(const struct nlattr *attribute, struct crag_gid *gid);

void crag_netlink_put_gid(struct nlmsghdr *request, uint16_t type, const struct crag_gid *gid);

static inline uint8_t
gid_family(const struct crag_gid *gid)
{
	return crag_gid_is_ipv4(gid) ? AF_INET : AF_INET6;
}
