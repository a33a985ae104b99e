/* SPDX-License-Identifier: BSD-3-Clause */
/* The device under test, and its asynchronous events. */
#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/fixture.h"

struct host host;

struct ibv_context *
another_context(void)
{
	return made(device_open(getenv("VERBS_DEVICE")));
}

void
host_open(void)
{
	const char *gid = getenv("VERBS_GID");

	limit_time();
	host.context = another_context();
	host.pd = made(ibv_alloc_pd(host.context));
	host.gid_index = gid ? (int)strtol(gid, NULL, 0) : 0;
	succeeds(ibv_query_gid(host.context, PORT, host.gid_index, &host.gid));
	succeeds(ibv_query_device(host.context, &host.limits));
	succeeds(ibv_query_device_ex(host.context, NULL, &host.extended));
}

bool
host_is_ipv4(void)
{
	struct in6_addr address;

	memcpy(&address, &host.gid, sizeof(address));
	return IN6_IS_ADDR_V4MAPPED(&address);
}

struct ibv_cq *
new_cq(int entries)
{
	return made(ibv_create_cq(host.context, entries, NULL, NULL, 0));
}

struct ibv_srq *
new_srq(uint32_t depth)
{
	struct ibv_srq_init_attr init = {.attr = {.max_wr = depth, .max_sge = 1}};

	return made(ibv_create_srq(host.pd, &init));
}

struct ibv_ah_attr
path_to(union ibv_gid gid)
{
	return qp_attributes(host.gid_index, gid, 0).ah_attr;
}

struct ibv_ah *
new_ah(struct ibv_pd *pd, union ibv_gid gid)
{
	struct ibv_ah_attr attr = path_to(gid);

	return made(ibv_create_ah(pd, &attr));
}

unsigned
events_seen(enum ibv_event_type type, const void *object)
{
	static struct ibv_async_event events[1024];
	static unsigned count;
	struct pollfd ready = {.fd = host.context->async_fd, .events = POLLIN};
	unsigned matches = 0;

	while (poll(&ready, 1, 0) > 0) {
		require(count < COUNT(events), "a flood of asynchronous events");
		succeeds(ibv_get_async_event(host.context, &events[count]));
		ibv_ack_async_event(&events[count++]);
	}
	/* The union's pointers all lie at the same place. */
	for (unsigned i = 0; i < count; i++)
		matches += events[i].event_type == type && events[i].element.qp == object;
	return matches;
}
