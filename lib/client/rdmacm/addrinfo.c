/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/rdmacm/addrinfo.h"

#include <netdb.h>
#include <stdlib.h>

#include "client/base/convention.h"
#include "client/base/log.h"
#include "client/rdmacm/foreign.h"
#include "client/rdmacm/lock.h"

/* RAI_SA of rdma-core 60. */
#define ASKS_SUBNET_ADMINISTRATOR 0x10

/* One end of an rdma_addrinfo. */
struct end {
	struct sockaddr **address;
	socklen_t *size;
	char **name;
};

static int
fill(struct end end, const struct sockaddr *address, socklen_t size, const char *name)
{
	if (*end.address || !address || !size)
		return 0;
	if (!(*end.address = malloc(size)) || (name && !(*end.name = strdup(name))))
		return -ENOMEM;
	memcpy(*end.address, address, size);
	*end.size = size;
	return 0;
}

/* The hints supply whichever end has not been looked up. */
static int
describe(struct rdma_addrinfo *info, const struct rdma_addrinfo *hints,
	 const struct addrinfo *named)
{
	struct end source = {&info->ai_src_addr, &info->ai_src_len, &info->ai_src_canonname};
	struct end destination = {&info->ai_dst_addr, &info->ai_dst_len, &info->ai_dst_canonname};
	int err;

	info->ai_flags = hints->ai_flags;
	info->ai_family = named ? named->ai_family : hints->ai_family;
	info->ai_qp_type = hints->ai_qp_type ?: (int)rcm_qp_type_of(hints->ai_port_space);
	info->ai_port_space = hints->ai_port_space
				      ?: info->ai_qp_type == IBV_QPT_UD ? RDMA_PS_UDP
									: RDMA_PS_TCP;
	if (named)
		err = fill(hints->ai_flags & RAI_PASSIVE ? source : destination, named->ai_addr,
			   named->ai_addrlen, named->ai_canonname);
	else
		err = fill(destination, hints->ai_dst_addr, hints->ai_dst_len, NULL);
	return err ?: fill(source, hints->ai_src_addr, hints->ai_src_len, NULL);
}

static int
look_up(const char *node, const char *service, const struct rdma_addrinfo *hints,
	struct addrinfo **named)
{
	bool is_datagram =
		(hints->ai_qp_type ?: (int)rcm_qp_type_of(hints->ai_port_space)) == IBV_QPT_UD;
	struct addrinfo wanted = {.ai_flags =
					  (hints->ai_flags & RAI_PASSIVE ? AI_PASSIVE : 0) |
					  (hints->ai_flags & RAI_NUMERICHOST ? AI_NUMERICHOST : 0),
				  .ai_family = hints->ai_family,
				  .ai_socktype = is_datagram ? SOCK_DGRAM : SOCK_STREAM};

	return node || service ? getaddrinfo(node, service, &wanted, named) : 0;
}

int
rcm_addrinfo_get(const char *node, const char *service, const struct rdma_addrinfo *hints,
		 struct rdma_addrinfo **found)
{
	static const struct rdma_addrinfo no_hints;
	struct addrinfo *named = NULL;

	if (!found || (!node && !service && !hints))
		return vb_as_minus_one(-EINVAL);
	hints = hints ?: &no_hints;
	if (hints->ai_family == AF_IB && VB_STOCK(rdma_getaddrinfo))
		return RCM_STOCK(rdma_getaddrinfo, node, service, hints, found);

	int code = look_up(node, service, hints, &named);

	if (code)
		return code;

	struct rdma_addrinfo *info = calloc(1, sizeof(*info));
	int err = info ? describe(info, hints, named) : -ENOMEM;

	if (named)
		freeaddrinfo(named);
	if (err)
		rcm_addrinfo_free(info);
	else
		*found = info;
	return vb_as_minus_one(err);
}

/* The stock library's lists are made of the same pieces. */
void
rcm_addrinfo_free(struct rdma_addrinfo *list)
{
	for (struct rdma_addrinfo *info = list; info; info = list) {
		list = info->ai_next;
		free(info->ai_src_addr);
		free(info->ai_dst_addr);
		free(info->ai_src_canonname);
		free(info->ai_dst_canonname);
		free(info->ai_route);
		free(info->ai_connect);
		free(info);
	}
}

int
rcm_addrinfo_resolve(struct rcm_id *id, const char *node, const char *service,
		     const struct rdma_addrinfo *hints)
{
	struct rdma_addrinfo *found = NULL;

	if (hints && hints->ai_flags & ASKS_SUBNET_ADMINISTRATOR)
		return vb_refuse(-EOPNOTSUPP, "RAI_SA is not supported: use RAI_DNS");
	rcm_unlock();

	int status = rcm_addrinfo_get(node, service, hints, &found);

	rcm_lock();
	rcm_addrinfo_free(id->addrinfo);
	id->addrinfo = found;
	return rcm_event_post(id, status ? RCM_EVENT_ADDRINFO_ERROR : RCM_EVENT_ADDRINFO_RESOLVED,
			      status, 0)
		       ?: rcm_event_finish(id);
}

int
rcm_addrinfo_take(struct rcm_id *id, struct rdma_addrinfo **found)
{
	if (!id->addrinfo)
		return vb_refuse(-ENOENT, "the id has no result: call rdma_resolve_addrinfo first");
	*found = id->addrinfo;
	id->addrinfo = NULL;
	return 0;
}
