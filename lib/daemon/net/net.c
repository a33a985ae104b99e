/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of a device's kernel side, and the handling of its events. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "daemon/net/private.h"

#define TICK_SECONDS 1
/* A dump is spoilt by a change to any interface of the namespace while it is read. */
#define DUMP_TRIES 4

void
crag_net_update_timer(struct crag_net *net)
{
	bool needed = net->neighbours.count || net->pods.count || net->stale;
	struct timespec period = {.tv_sec = needed ? TICK_SECONDS : 0};

	if (needed != net->ticking &&
	    !timerfd_settime(net->timer, 0, &(struct itimerspec){period, period}, NULL))
		net->ticking = needed;
}

static void
notice(const struct nlmsghdr *message, void *context)
{
	const struct ifaddrmsg *address = mnl_nlmsg_get_payload(message);
	struct crag_net *net = context;

	switch (message->nlmsg_type) {
	case RTM_NEWLINK:
	case RTM_DELLINK:
		if (crag_links_concern(net, message))
			net->stale |= STALE_INTERFACES;
		break;
	case RTM_NEWADDR:
	case RTM_DELADDR:
		if (crag_links_find(net, address->ifa_index))
			net->stale |= STALE_INTERFACES;
		break;
	case RTM_NEWNEIGH:
	case RTM_DELNEIGH:
		crag_neighbours_notice(net, message);
		break;
	case RTM_NEWROUTE:
	case RTM_DELROUTE:
	case RTM_NEWRULE:
	case RTM_DELRULE:
	case RTM_NEWNEXTHOP:
	case RTM_DELNEXTHOP:
		net->stale |= STALE_ROUTES;
		break;
	default:
		break;
	}
}

static int
read_interfaces(struct crag_net *net)
{
	int err = -EINTR;

	for (int i = 0; i < DUMP_TRIES && err == -EINTR; i++)
		err = crag_links_read(net) ?: crag_gids_read(net);
	return err;
}

unsigned int
crag_net_process(struct crag_net *net)
{
	uint64_t ticks;

	if (!crag_netlink_drain(&net->netlink, notice, net))
		net->stale |= STALE_INTERFACES | STALE_NEIGHBOURS;
	if (read(net->timer, &ticks, sizeof(ticks)) > 0)
		net->stale |=
			STALE_UNSETTLED_NEIGHBOURS | (crag_pods_read(net) ? STALE_INTERFACES : 0);

	/* Whatever cannot be read now stays stale, and is tried again at the next tick. */
	unsigned int stale = net->stale;

	net->stale = 0;
	if ((stale & STALE_INTERFACES) && read_interfaces(net))
		net->stale |= STALE_INTERFACES;
	/* IPv4 routes go without notice when their interface or address does. */
	if ((stale & (STALE_INTERFACES | STALE_ROUTES)) && crag_hops_resolve(net))
		net->stale |= STALE_ROUTES;
	crag_neighbours_refresh(net, stale);
	crag_net_update_timer(net);

	unsigned int changes = net->changes;

	net->changes = 0;
	return changes;
}

int
crag_net_event_fd(const struct crag_net *net)
{
	return net->epoll;
}

static int
open_events(struct crag_net *net)
{
	struct epoll_event readable = {.events = EPOLLIN};
	int err = crag_netlink_open(&net->netlink);

	if (err)
		return err;
	net->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (net->epoll < 0)
		return -errno;
	net->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (net->timer < 0 || epoll_ctl(net->epoll, EPOLL_CTL_ADD, net->timer, &readable) ||
	    epoll_ctl(net->epoll, EPOLL_CTL_ADD, mnl_socket_get_fd(net->netlink.events), &readable))
		return -errno;
	return 0;
}

static int
cannot_follow(int err, const char *name, char *why, size_t why_size)
{
	snprintf(why, why_size,
		 "cannot follow the addresses of %s (%s): allow netlink sockets, and check the "
		 "limits on memory and descriptors",
		 name, strerror(-err));
	return err;
}

static int
start(struct crag_net *net, const struct crag_net_config *config, char *why, size_t why_size)
{
	int err = open_events(net);

	if (err)
		return cannot_follow(err, config->name, why, why_size);
	if (!config->is_shared && (err = crag_tap_open(net, config, why, why_size)))
		return err;
	if (config->is_shared && !(net->link.ifindex = if_nametoindex(config->name)))
		return cannot_follow(-errno, config->name, why, why_size);
	err = read_interfaces(net);
	net->changes = 0;
	return err ? cannot_follow(err, config->name, why, why_size) : 0;
}

int
crag_net_open(const struct crag_net_config *config, struct crag_net **opened, char *why,
	      size_t why_size)
{
	struct crag_net *net = calloc(1, sizeof(*net));

	if (!net)
		return cannot_follow(-ENOMEM, config->name, why, why_size);
	net->tap = net->epoll = net->timer = -1;
	net->roce_v1 = config->roce_v1;
	net->hairpin = config->hairpin;
	net->uses_ip_stack = config->uses_ip_stack;

	int err = start(net, config, why, why_size);

	if (err)
		crag_net_close(net);
	else
		*opened = net;
	return err;
}

void
crag_net_close(struct crag_net *net)
{
	if (!net)
		return;

	const int descriptors[] = {net->tap, net->epoll, net->timer};

	crag_hops_free(net);
	crag_netlink_close(&net->netlink);
	for (size_t i = 0; i < MNL_ARRAY_SIZE(descriptors); i++)
		if (descriptors[i] >= 0)
			close(descriptors[i]);
	free(net);
}
