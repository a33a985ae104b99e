/* SPDX-License-Identifier: BSD-3-Clause */
/* From a destination to a path: the source GID, the next hop, and the class of service. */
#include "roce/cm/private.h"

#define NS_PER_MS 1000000ull
/* Each try raises an event, and a program need not fetch them. */
#define MAX_WAITING_EVENTS 16
#define FLOW_LABELS 0xfffff

static const char no_route[] = "no route leads to the peer through this device: check `ip route` "
			       "and the device's addresses";

static void
report(struct crag_cm_id *id, const struct crag_gid *peer, const char *reason)
{
	if (id->channel)
		CM_HOST(id->cm, failed, id->owner.client, peer, reason);
}

void
crag_cm_report_silence(struct crag_cm_id *id)
{
	enum crag_hop_state hop =
		id->hop ? crag_hop_state(crag_hop_load(id->hop)) : CRAG_HOP_NO_ROUTE;

	report(id, &id->path.destination,
	       hop == CRAG_HOP_NO_ROUTE ? no_route
	       : hop < CRAG_HOP_READY
		       ? "no neighbour answered for the peer's address: check the address, the "
			 "cable and the peer"
		       : "the peer's connection manager did not answer: check that the peer runs "
			 "this version of RoCE, and that nothing filters it");
}

static bool
names_no_host(const struct crag_gid *ip)
{
	return crag_cm_is_wildcard(ip) || crag_cm_is_loopback(ip);
}

/* Any will do for a connection within the host, and a link-local one for its own link. */
static int
first_gid(struct crag_cm *cm, unsigned int link)
{
	for (int i = 0; i < CRAG_NET_GIDS; i++) {
		const struct crag_net_gid *entry = CM_HOST(cm, gid, i);

		if (entry &&
		    (!link || (entry->ifindex == link && crag_cm_is_link_local(&entry->gid))))
			return i;
	}
	return -1;
}

static int
choose_source(struct crag_cm_id *id, const struct cm_address *source,
	      const struct cm_address *destination)
{
	struct crag_cm *cm = id->cm;
	int index;

	if (!names_no_host(&source->ip)) {
		index = crag_cm_gid_choose(id, &source->ip, source->scope);
		if (index == CRAG_CM_FOREIGN && id->has_device)
			return CM_REFUSE(id, -EADDRNOTAVAIL, "the id's address has been removed");
		return index;
	}
	if (names_no_host(&destination->ip) || destination->scope)
		index = first_gid(cm, destination->scope);
	else if ((index = CM_HOST(cm, source_for, &destination->ip, false)) < 0)
		index = CM_HOST(cm, source_for, &destination->ip, true);
	if (index < 0) {
		report(id, &destination->ip, no_route);
		return CM_REFUSE(id, CRAG_CM_FOREIGN, no_route);
	}

	const struct crag_net_gid *entry = CM_HOST(cm, gid, index);

	return crag_cm_gid_choose(id, &entry->gid, entry->ifindex);
}

static int
read_addresses(struct crag_cm_id *id, const union crag_cm_address *from,
	       const union crag_cm_address *to, struct cm_address *source,
	       struct cm_address *destination)
{
	const union crag_cm_address wildcard = {.any.sa_family = to->any.sa_family};
	int err = crag_cm_address_read(id, to, destination);

	*source = id->source;
	/* A pod's program narrows a wildcard down to the address that its own routes choose. */
	if (!err && (id->state == CM_IDLE ||
		     (from->any.sa_family == source->family && crag_cm_is_wildcard(&source->ip))))
		err = crag_cm_address_read(id, from->any.sa_family ? from : &wildcard, source);
	if (err)
		return err;
	if (id->state > CM_BOUND || id->notice_count >= MAX_WAITING_EVENTS)
		return CM_REFUSE(id, -EINVAL,
				 "the id has resolved an address, or listens: make another");
	if (source->family != destination->family)
		return CM_REFUSE(id, -EINVAL,
				 "the source and the destination are of different families");
	return 0;
}

/* Fills in what the program left open, now that the device is known. */
static void
settle_addresses(struct crag_cm_id *id)
{
	struct cm_address *source = &id->source, *destination = &id->destination;
	const struct crag_net_gid *own = &id->path.source;

	if (!names_no_host(&destination->ip)) {
		source->ip = own->gid;
	} else if (crag_cm_is_wildcard(&source->ip)) {
		const uint32_t loopback = htonl(INADDR_LOOPBACK);

		source->ip = crag_gid_is_ipv4(&destination->ip) ? crag_gid_from_ipv4(&loopback)
								: (struct crag_gid){.raw[15] = 1};
	}
	if (crag_cm_is_wildcard(&destination->ip))
		destination->ip = source->ip;
	if (crag_cm_is_link_local(&source->ip))
		source->scope = own->ifindex;
}

void
crag_cm_resolve_end(struct crag_cm_id *id, int status)
{
	TAILQ_REMOVE(&id->cm->resolving, id, queue);
	crag_cm_enter(id, status ? CM_BOUND : CM_ADDR_RESOLVED);
	crag_cm_raise(id, status ? RDMA_CM_EVENT_ADDR_ERROR : RDMA_CM_EVENT_ADDR_RESOLVED, status);
	if (status && status != -ECANCELED)
		crag_cm_report_silence(id);
	if (status)
		crag_cm_id_put_hop(id);
}

/* A neighbour that has failed is asked again, so only the timeout ends the wait for it. */
static void
check_hop(struct crag_cm_id *id)
{
	enum crag_hop_state state = crag_hop_state(crag_hop_load(id->hop));

	if (state >= CRAG_HOP_READY)
		crag_cm_resolve_end(id, 0);
	else if (state == CRAG_HOP_NO_ROUTE)
		crag_cm_resolve_end(id, -ENETUNREACH);
}

void
crag_cm_hops_changed(struct crag_cm *cm)
{
	for (struct crag_cm_id *id = TAILQ_FIRST(&cm->resolving), *next; id; id = next) {
		next = TAILQ_NEXT(id, queue);
		check_hop(id);
	}
}

int
crag_cm_resolve_addr(struct crag_cm_id *id, const union crag_cm_address *from,
		     const union crag_cm_address *to, uint32_t timeout_ms)
{
	struct cm_address source, destination;
	struct crag_cm *cm = id->cm;
	int err = read_addresses(id, from, to, &source, &destination);
	int index = err ? err : choose_source(id, &source, &destination);

	if (index < 0)
		return index;

	struct crag_gid peer =
		names_no_host(&destination.ip) ? CM_HOST(cm, gid, index)->gid : destination.ip;

	err = CM_HOST(cm, hop_get, index, &peer, &id->hop);
	if (err) {
		report(id, &peer, no_route);
		return CM_REFUSE(id, err, no_route);
	}
	if (id->state == CM_IDLE && (err = crag_cm_port_take(id, &source, &destination))) {
		crag_cm_id_put_hop(id);
		return err;
	}
	crag_cm_use_gid(id, index);
	id->path.destination = peer;
	id->destination = destination;
	settle_addresses(id);
	crag_cm_enter(id, CM_RESOLVING);
	TAILQ_INSERT_TAIL(&cm->resolving, id, queue);
	crag_cm_wait(id, timeout_ms * NS_PER_MS);
	check_hop(id);
	return 0;
}

void
crag_cm_classify(struct crag_cm_id *id)
{
	CM_HOST(id->cm, classify, id->service_id, &id->path);
	if (id->options.has_tos)
		id->path.traffic_class = id->options.tos;
	if (id->options.has_ack_timeout)
		id->terms.ack_timeout = id->options.ack_timeout;
	id->has_path = true;
}

int
crag_cm_resolve_route(struct crag_cm_id *id)
{
	if (id->state != CM_ADDR_RESOLVED)
		return CM_REFUSE(id, -EINVAL, "a route is resolved once, after ADDR_RESOLVED");
	id->service_id = (uint64_t)id->port_space << 16 | id->destination.port;
	id->path.flow_label = 1 + CM_HOST(id->cm, random) % FLOW_LABELS;
	id->terms.mtu = crag_cm_port_mtu(id->cm);
	id->terms.ack_timeout = CM_ACK_TIMEOUT;
	crag_cm_classify(id);
	crag_cm_enter(id, CM_ROUTE_RESOLVED);
	crag_cm_raise(id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
	return 0;
}
