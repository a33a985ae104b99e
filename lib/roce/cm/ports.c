/* SPDX-License-Identifier: BSD-3-Clause */
/* The port spaces: who may bind what, and which listener a request is for. */
#include "roce/cm/private.h"

#define FIRST_UNPRIVILEGED 1024
/* Linux's default range. */
#define FIRST_EPHEMERAL 32768
#define EPHEMERAL_COUNT CRAG_CM_EPHEMERAL_PORTS

static bool
keeps_to_family(const struct crag_cm_id *id, const struct cm_address *address)
{
	return id->options.has_af_only ? id->options.af_only : address->family == AF_INET;
}

static bool
same_host(const struct cm_address *a, const struct cm_address *b)
{
	return crag_gid_equal(&a->ip, &b->ip) && (!a->scope || !b->scope || a->scope == b->scope);
}

static bool
overlaps(const struct crag_cm_id *id, const struct cm_address *address,
	 const struct crag_cm_id *other)
{
	if (address->family != other->source.family && keeps_to_family(id, address) &&
	    keeps_to_family(other, &other->source))
		return false;
	return crag_cm_is_wildcard(&address->ip) || crag_cm_is_wildcard(&other->source.ip) ||
	       same_host(address, &other->source);
}

static int
check_port(const struct crag_cm_id *id, const struct cm_address *address, bool reuse)
{
	CM_INDEX_FOREACH(entry, &id->cm->ports, id->port_space, address->port) {
		const struct crag_cm_id *other = entry->id;

		if (other != id &&
		    !(reuse && other->options.reuse_address && other->state != CM_LISTENING) &&
		    overlaps(id, address, other))
			return CM_REFUSE(id, -EADDRINUSE,
					 "another id has that port: `crag status --json` lists it");
	}
	return 0;
}

/* As in TCP, ids that connect to different services may have the same port. */
static bool
is_spare(const struct crag_cm_id *id, uint16_t port, const struct cm_address *destination)
{
	CM_INDEX_FOREACH(entry, &id->cm->ports, id->port_space, port) {
		const struct cm_address *theirs = &entry->id->destination;

		if (!destination || entry->id->state < CM_RESOLVING ||
		    (theirs->port == destination->port && same_host(theirs, destination)))
			return false;
	}
	return true;
}

/* Whether the port would count against the id's user, and does not yet. */
static bool
is_new_to_user(const struct crag_cm_id *id, uint16_t port)
{
	if (!id->cm->host->hold_port || port < FIRST_EPHEMERAL ||
	    port >= FIRST_EPHEMERAL + EPHEMERAL_COUNT)
		return false;
	CM_INDEX_FOREACH(entry, &id->cm->ports, id->port_space, port)
		if (entry->id->owner.user == id->owner.user)
			return false;
	return true;
}

static int
hold_port(const struct crag_cm_id *id, uint16_t port)
{
	if (is_new_to_user(id, port) && !CM_HOST(id->cm, hold_port, id->owner.client))
		return CM_REFUSE(id, -EDQUOT, "the user has too many ports: destroy some ids");
	return 0;
}

/* A user who may have no more ports can still share those that the user has. */
static int
choose_port(const struct crag_cm_id *id, struct cm_address *source,
	    const struct cm_address *destination)
{
	uint32_t start = CM_HOST(id->cm, random) % EPHEMERAL_COUNT;
	int err = 0;

	for (uint32_t i = 0; i < EPHEMERAL_COUNT; i++) {
		source->port = FIRST_EPHEMERAL + (start + i) % EPHEMERAL_COUNT;
		if (!is_spare(id, source->port, destination))
			continue;
		if (err ? !is_new_to_user(id, source->port) : !(err = hold_port(id, source->port)))
			return 0;
	}
	return err
		       ?: CM_REFUSE(id, -EADDRNOTAVAIL,
				    "every ephemeral port is in use: destroy some ids");
}

static bool
may_bind_low_port(const struct crag_cm_id *id)
{
	return id->owner.privileged || (id->cm->host->may_bind_low_port &&
					CM_HOST(id->cm, may_bind_low_port, id->owner.client));
}

int
crag_cm_port_take(struct crag_cm_id *id, const struct cm_address *source,
		  const struct cm_address *destination)
{
	struct cm_address address = *source;

	if (address.port && address.port < FIRST_UNPRIVILEGED && !may_bind_low_port(id))
		return CM_REFUSE(id, -EACCES,
				 "ports below 1024 need CAP_NET_BIND_SERVICE: choose a higher one");

	int err = address.port ? (check_port(id, &address, id->options.reuse_address)
					  ?: hold_port(id, address.port))
			       : choose_port(id, &address, destination);

	if (err)
		return err;
	id->source = address;
	id->state = CM_BOUND;
	crag_cm_index_add(&id->cm->ports, &id->by_port, id, id->port_space, address.port);
	return 0;
}

void
crag_cm_port_give(struct crag_cm_id *id)
{
	if (!id->by_port.id)
		return;
	crag_cm_index_remove(&id->by_port);
	if (is_new_to_user(id, id->by_port.number))
		CM_HOST(id->cm, release_port, id->owner.client);
}

int
crag_cm_bind(struct crag_cm_id *id, const union crag_cm_address *given)
{
	struct cm_address address;
	int index = -1, err = crag_cm_address_read(id, given, &address);

	if (err)
		return err;
	if (id->state != CM_IDLE)
		return CM_REFUSE(id, -EINVAL, "the id is already bound");
	if (!crag_cm_is_wildcard(&address.ip) && !crag_cm_is_loopback(&address.ip)) {
		index = crag_cm_gid_choose(id, &address.ip, address.scope);
		if (index < 0)
			return index;
	}
	err = crag_cm_port_take(id, &address, NULL);
	if (!err && index >= 0)
		crag_cm_use_gid(id, index);
	return err;
}

int
crag_cm_listen(struct crag_cm_id *id, uint32_t backlog)
{
	int err = 0;

	/* Linux lets a listener listen again, to change its backlog. */
	if (id->state > CM_LISTENING)
		return CM_REFUSE(id, -EINVAL, "an id that has a peer cannot listen: make another");
	if (id->state == CM_IDLE)
		err = crag_cm_bind(id, &(union crag_cm_address){.any.sa_family = AF_INET});
	if (!err)
		err = check_port(id, &id->source, false);
	if (err)
		return err;
	id->backlog = backlog && backlog < CM_MAX_BACKLOG ? backlog : CM_MAX_BACKLOG;
	id->state = CM_LISTENING;
	return 0;
}

struct crag_cm_id *
crag_cm_listener_find(struct crag_cm *cm, uint64_t service_id, const struct cm_address *address)
{
	CM_INDEX_FOREACH(entry, &cm->ports, service_id >> 16, (uint16_t)service_id) {
		struct crag_cm_id *id = entry->id;
		const struct cm_address *bound = &id->source;

		if (id->state != CM_LISTENING)
			continue;
		if (crag_cm_is_wildcard(&bound->ip)
			    ? bound->family == address->family || !keeps_to_family(id, bound)
			    : same_host(bound, address))
			return id;
	}
	return NULL;
}
