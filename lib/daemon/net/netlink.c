/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/net/netlink.h"

#include <errno.h>

static int
open_socket(struct mnl_socket **sock)
{
	*sock = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC | SOCK_NONBLOCK);
	return !*sock || mnl_socket_bind(*sock, 0, MNL_SOCKET_AUTOPID) ? -errno : 0;
}

int
crag_netlink_open(struct netlink *netlink)
{
	static const int groups[] = {
		RTNLGRP_LINK,	    RTNLGRP_NEIGH,     RTNLGRP_IPV4_IFADDR,
		RTNLGRP_IPV4_ROUTE, RTNLGRP_IPV4_RULE, RTNLGRP_IPV6_IFADDR,
		RTNLGRP_IPV6_ROUTE, RTNLGRP_IPV6_RULE, RTNLGRP_NEXTHOP,
	};
	int err = open_socket(&netlink->questions);

	if (!err)
		err = open_socket(&netlink->events);
	for (size_t i = 0; !err && i < MNL_ARRAY_SIZE(groups); i++) {
		int group = groups[i];

		/* A kernel that lacks a group has nothing to report in it. */
		if (mnl_socket_setsockopt(netlink->events, NETLINK_ADD_MEMBERSHIP, &group,
					  sizeof(group)) &&
		    errno != EINVAL)
			err = -errno;
	}
	return err;
}

void
crag_netlink_close(struct netlink *netlink)
{
	if (netlink->questions)
		mnl_socket_close(netlink->questions);
	if (netlink->events)
		mnl_socket_close(netlink->events);
}

struct nlmsghdr *
crag_netlink_begin(struct netlink *netlink, uint16_t type, uint16_t flags, const void *header,
		   size_t header_size)
{
	struct nlmsghdr *request = mnl_nlmsg_put_header(netlink->request);

	request->nlmsg_type = type;
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
	request->nlmsg_seq = ++netlink->sequence;
	memcpy(mnl_nlmsg_put_extra_header(request, header_size), header, header_size);
	return request;
}

static int
receive(struct netlink *netlink, struct mnl_socket *sock)
{
	ssize_t size = mnl_socket_recvfrom(sock, netlink->reply, sizeof(netlink->reply));

	return size < 0 ? -errno : (int)size;
}

/* Not mnl_cb_run, which leaves the rest of an interrupted dump in the way of the next question. */
int
crag_netlink_ask(struct netlink *netlink, netlink_handler *handler, void *context)
{
	const struct nlmsghdr *message = (const void *)netlink->request;
	bool interrupted = false;
	int left;

	if (mnl_socket_sendto(netlink->questions, message, message->nlmsg_len) < 0)
		return -errno;
	while ((left = receive(netlink, netlink->questions)) >= 0) {
		for (message = (const void *)netlink->reply; mnl_nlmsg_ok(message, left);
		     message = mnl_nlmsg_next(message, &left)) {
			if (message->nlmsg_seq != netlink->sequence)
				continue;
			interrupted |= message->nlmsg_flags & NLM_F_DUMP_INTR;
			if (message->nlmsg_type == NLMSG_ERROR || message->nlmsg_type == NLMSG_DONE)
				return interrupted ? -EINTR
						   : *(const int *)mnl_nlmsg_get_payload(message);
			if (handler)
				handler(message, context);
		}
	}
	return left;
}

bool
crag_netlink_drain(struct netlink *netlink, netlink_handler *handler, void *context)
{
	bool complete = true;

	for (;;) {
		int left = receive(netlink, netlink->events);

		if (left == -ENOBUFS || left == -ENOSPC)
			complete = false;
		else if (left < 0)
			return complete;
		for (const struct nlmsghdr *message = (const void *)netlink->reply;
		     mnl_nlmsg_ok(message, left); message = mnl_nlmsg_next(message, &left))
			handler(message, context);
	}
}

static const struct nlattr *
find(const struct nlattr *attribute, const char *end, uint16_t type)
{
	for (; mnl_attr_ok(attribute, (int)(end - (const char *)attribute));
	     attribute = mnl_attr_next(attribute))
		if (mnl_attr_get_type(attribute) == type)
			return attribute;
	return NULL;
}

const struct nlattr *
crag_netlink_find(const struct nlmsghdr *message, size_t header_size, uint16_t type)
{
	return find(mnl_nlmsg_get_payload_offset(message, header_size),
		    mnl_nlmsg_get_payload_tail(message), type);
}

const struct nlattr *
crag_netlink_find_nested(const struct nlattr *nest, uint16_t type)
{
	return nest ? find(mnl_attr_get_payload(nest), (const char *)nest + nest->nla_len, type)
		    : NULL;
}

bool
crag_netlink_get(const struct nlattr *attribute, void *value, size_t size)
{
	if (!attribute || mnl_attr_get_payload_len(attribute) != size)
		return false;
	memcpy(value, mnl_attr_get_payload(attribute), size);
	return true;
}

bool
crag_netlink_get_gid(const struct nlattr *attribute, struct crag_gid *gid)
{
	struct in_addr ipv4;

	if (!crag_netlink_get(attribute, &ipv4, sizeof(ipv4)))
		return crag_netlink_get(attribute, gid->raw, sizeof(gid->raw));
	*gid = crag_gid_from_ipv4(&ipv4);
	return true;
}

void
crag_netlink_put_gid(struct nlmsghdr *request, uint16_t type, const struct crag_gid *gid)
{
	size_t size = crag_gid_is_ipv4(gid) ? sizeof(struct in_addr) : sizeof(gid->raw);

	mnl_attr_put(request, type, size, gid->raw + sizeof(gid->raw) - size);
}
