/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/rdmacm/address.h"

#include <netdb.h>
#include <stdlib.h>

#include <infiniband/ib.h>

#include "abi/cm.h"
#include "client/base/log.h"
#include "client/base/route.h"
#include "client/rdmacm/foreign.h"
#include "client/rdmacm/own.h"
#include "client/rdmacm/select_device.h"

size_t
rcm_address_size(const struct sockaddr *address)
{
	switch (address->sa_family) {
	case AF_INET:
		return sizeof(struct sockaddr_in);
	case AF_INET6:
		return sizeof(struct sockaddr_in6);
	case AF_IB:
		return sizeof(struct sockaddr_ib);
	default:
		return 0;
	}
}

in_port_t
rcm_address_port(const struct sockaddr *address)
{
	switch (address->sa_family) {
	case AF_INET:
		return ((const struct sockaddr_in *)address)->sin_port;
	case AF_INET6:
		return ((const struct sockaddr_in6 *)address)->sin6_port;
	case AF_IB:
		return htons((uint16_t)be64toh(((const struct sockaddr_ib *)address)->sib_sid));
	default:
		return 0;
	}
}

static bool
is_wildcard(const struct sockaddr *address)
{
	if (address->sa_family == AF_INET6)
		return IN6_IS_ADDR_UNSPECIFIED(&((const struct sockaddr_in6 *)address)->sin6_addr);
	return address->sa_family == AF_INET &&
	       ((const struct sockaddr_in *)address)->sin_addr.s_addr == INADDR_ANY;
}

static const char *
format_address(const struct sockaddr *address, char text[NI_MAXHOST])
{
	return getnameinfo(address, rcm_address_size(address), text, NI_MAXHOST, NULL, 0,
			   NI_NUMERICHOST)
		       ? "the address"
		       : text;
}

/* A move has two halves, so that an id which the stock library refuses too stays as it was. */
static bool
begin_move(struct rcm_id *id)
{
	if (id->rdma.verbs || id->stock || rcm_foreign_create(id))
		return false;
	id->provider = &rcm_foreign;
	return true;
}

static int
end_move(struct rcm_id *id, int err)
{
	if (err) {
		rcm_foreign_destroy(id);
		id->provider = &rcm_own;
	} else {
		rcm_own_destroy(id);
	}
	return err;
}

static bool
is_foreign(const struct rcm_id *id, int err)
{
	return id->provider == &rcm_own && err == CRAG_CM_FOREIGN;
}

static int
bind_here(struct rcm_id *id, void *address)
{
	return rcm_own.bind(id, address);
}

int
rcm_bind(struct rcm_id *id, struct sockaddr *address)
{
	char text[NI_MAXHOST];

	if (!address)
		return -EINVAL;

	int err = id->provider->bind(id, address);

	if (is_foreign(id, err))
		err = rcm_select_device(id, bind_here, address);
	if (!is_foreign(id, err))
		return err;
	if (begin_move(id))
		return end_move(id, id->provider->bind(id, address));
	/* Middleware tries every address of the host. */
	vb_log(VB_LOG_DEBUG, "no RDMA device has %s: bind to an address that `crag status` lists",
	       format_address(address, text));
	return -ENODEV;
}

struct resolve_args {
	struct sockaddr *source;
	struct sockaddr *destination;
	int timeout_ms;
};

static int
resolve_here(struct rcm_id *id, void *argument)
{
	const struct resolve_args *args = argument;

	return rcm_own.resolve_addr(id, args->source, args->destination, args->timeout_ms);
}

static int
resolve_on_crag(struct rcm_id *id, struct resolve_args args)
{
	int err = resolve_here(id, &args);

	return err == CRAG_CM_FOREIGN ? rcm_select_device(id, resolve_here, &args) : err;
}

/*
 * A program that names the daemon's socket may be in a pod, whose routes the daemon does not see.
 * If they lead from an address of the device, that is the source.
 */
static int
resolve_from_pod(struct rcm_id *id, struct resolve_args args)
{
	bool is_given = args.source && args.source->sa_family;
	struct sockaddr_storage source;

	if (!secure_getenv("CRAG_SOCKET") || (is_given && !is_wildcard(args.source)) ||
	    !vb_route_source(args.destination, &source) ||
	    (is_given && args.source->sa_family != source.ss_family))
		return CRAG_CM_FOREIGN;
	/* Both families have the port in one place. */
	if (is_given)
		((struct sockaddr_in *)&source)->sin_port = rcm_address_port(args.source);
	args.source = (struct sockaddr *)&source;
	return resolve_on_crag(id, args);
}

/* As in Linux, a route through an interface without RDMA fails later than no route at all. */
static int
refuse_destination(struct rcm_id *id, const struct sockaddr *destination)
{
	char to[NI_MAXHOST], from[NI_MAXHOST];
	struct sockaddr_storage source;

	if (!vb_route_source(destination, &source))
		return vb_refuse(
			-ENETUNREACH,
			"no route leads to %s: check the address, or add a route with `ip route`",
			format_address(destination, to));
	vb_log(VB_LOG_REFUSAL,
	       "the route to %s leaves from %s, and no RDMA device has that address or the given "
	       "source: connect to the peer's RDMA address, or add a route through crag0",
	       format_address(destination, to), format_address((struct sockaddr *)&source, from));
	return id->synchronous ? -ENODEV : rcm_event_post(id, RDMA_CM_EVENT_ADDR_ERROR, -ENODEV, 0);
}

static int
start_resolving(struct rcm_id *id, struct sockaddr *source, struct sockaddr *destination,
		int timeout_ms)
{
	struct rdma_addr bound = id->rdma.route.addr;

	if (id->provider != &rcm_own)
		return id->provider->resolve_addr(id, source, destination, timeout_ms);
	/* An rsocket writes the family alone, and that binds nothing. */
	if (rcm_address_port(&bound.src_addr))
		source = &bound.src_addr;

	const struct resolve_args args = {source, destination, timeout_ms};
	int err = resolve_from_pod(id, args);

	if (err == CRAG_CM_FOREIGN)
		err = resolve_on_crag(id, args);
	if (err != CRAG_CM_FOREIGN)
		return err;
	if (!begin_move(id))
		return refuse_destination(id, destination);
	return end_move(id, id->provider->resolve_addr(id, source, destination, timeout_ms));
}

int
rcm_resolve_addr(struct rcm_id *id, struct sockaddr *source, struct sockaddr *destination,
		 int timeout_ms)
{
	if (!destination)
		return -EINVAL;
	return start_resolving(id, source, destination, timeout_ms) ?: rcm_event_finish(id);
}

int
rcm_resolve_route(struct rcm_id *id, int timeout_ms)
{
	return id->provider->resolve_route(id, timeout_ms) ?: rcm_event_finish(id);
}

/* The listener serves Crag's device whatever comes of this. */
static void
listen_on_other_devices(struct rcm_id *id, int backlog)
{
	struct sockaddr *address = &id->rdma.route.addr.src_addr;

	if (id->stock || rcm_foreign_create(id))
		return;

	int err = rcm_foreign.bind(id, address) ?: rcm_foreign.listen(id, backlog);

	if (!err)
		return;
	rcm_foreign_destroy(id);
	vb_log(VB_LOG_REFUSAL,
	       "the listener on port %u serves only Crag's device, because the other devices "
	       "refuse the port (%s): choose another port to serve them all",
	       ntohs(rcm_address_port(address)), strerror(-err));
}

int
rcm_listen(struct rcm_id *id, int backlog)
{
	int err = id->provider->listen(id, backlog);

	if (!err && id->provider == &rcm_own && is_wildcard(&id->rdma.route.addr.src_addr)) {
		rcm_listen_on_all_devices(id, backlog);
		listen_on_other_devices(id, backlog);
	}
	return err;
}

int
rcm_set_option(struct rcm_id *id, const struct rcm_option *option)
{
	int err = id->provider->set_option(id, option);

	if (!err && id->provider == &rcm_own) {
		struct rcm_saved_option *saved = option->level == RDMA_OPTION_ID
							 ? &id->options[option->name]
							 : &id->roce_version;

		memcpy(&saved->value, option->value, option->size);
		saved->size = option->size;
	}
	return err;
}
