/* SPDX-License-Identifier: BSD-3-Clause */
/* Next hops: one for each path in use, decided again whenever addresses or routes change. */
#include <errno.h>
#include <stdlib.h>

#include "daemon/net/private.h"

#define EUI64_UNIVERSAL_BIT 0x02

static uint64_t
multicast_word(const struct crag_gid *group)
{
	const uint8_t *low = group->raw + 12;
	const uint8_t ipv4[6] = {0x01, 0x00, 0x5e, low[1] & 0x7f, low[2], low[3]};
	const uint8_t ipv6[6] = {0x33, 0x33, low[0], low[1], low[2], low[3]};

	return crag_hop_word(CRAG_HOP_READY, crag_gid_is_ipv4(group) ? ipv4 : ipv6);
}

static bool
embeds_mac(const struct crag_gid *gid)
{
	return gid_is_ipv6_link_local(gid) && gid->raw[11] == 0xff && gid->raw[12] == 0xfe;
}

static uint64_t
embedded_word(const struct crag_gid *gid)
{
	const uint8_t *id = gid->raw + 8;
	const uint8_t mac[6] = {id[0] ^ EUI64_UNIVERSAL_BIT, id[1], id[2], id[5], id[6], id[7]};

	return crag_hop_word(CRAG_HOP_READY, mac);
}

/* The hop's word as far as the addresses alone tell: RESOLVING if it takes a route. */
static uint64_t
decide(const struct crag_net *net, const struct path *path)
{
	const struct interface *interface = crag_links_find(net, path->ifindex);
	const struct crag_gid *destination = &path->destination;
	bool same_family = gid_family(&path->source) == gid_family(destination);

	/* A GRH holds any two GIDs; an IP header does not. */
	if (!interface || crag_gids_find(net, &path->source, path->ifindex, path->roce_v1) < 0 ||
	    (!same_family && !path->roce_v1))
		return bare_word(CRAG_HOP_NO_ROUTE);
	if (crag_route_is_local(net, path))
		return crag_hop_word(net->hairpin ? CRAG_HOP_READY : CRAG_HOP_LOCAL, net->link.mac);
	if (crag_gid_is_multicast(destination))
		return multicast_word(destination);
	if (!interface->up)
		return bare_word(CRAG_HOP_NO_ROUTE);
	/* Such a peer need not speak IP at all. */
	if (path->roce_v1 && embeds_mac(destination))
		return embedded_word(destination);
	return bare_word(same_family ? CRAG_HOP_RESOLVING : CRAG_HOP_NO_ROUTE);
}

/* Fails only for want of memory, and then leaves the hop as it was. */
static int
resolve(struct crag_net *net, struct hop *hop)
{
	uint64_t word = decide(net, &hop->entry.path);

	if (crag_hop_state(word) == CRAG_HOP_RESOLVING) {
		struct route route;
		int err = crag_route_find(net, &hop->entry.path, &route);

		if (err && err != -ENETUNREACH)
			return err;
		if (!err &&
		    (!net->uses_ip_stack || crag_links_find(net, route.ifindex)->has_neighbours))
			return crag_neighbour_attach(net, hop, &route.next);
		word = bare_word(err ? CRAG_HOP_NO_ROUTE : CRAG_HOP_READY);
	}
	crag_neighbour_detach(net, hop);
	hop_store(hop, word);
	return 0;
}

int
crag_hops_resolve(struct crag_net *net)
{
	struct table_entry *entry;
	int err = 0;

	LIST_FOREACH(entry, &net->hops.all, all)
		err = resolve(net, container_of(entry, struct hop, entry)) ?: err;
	return err;
}

static void
destroy(struct crag_net *net, struct hop *hop)
{
	crag_neighbour_detach(net, hop);
	crag_hash_remove(&net->hops, &hop->entry);
	free(hop);
}

void
crag_hops_free(struct crag_net *net)
{
	for (struct table_entry *entry = LIST_FIRST(&net->hops.all), *next; entry; entry = next) {
		next = LIST_NEXT(entry, all);
		destroy(net, container_of(entry, struct hop, entry));
	}
}

static struct hop *
find_or_make(struct crag_net *net, const struct path *path)
{
	struct table_entry *entry = crag_hash_find(&net->hops, path);

	if (entry)
		return container_of(entry, struct hop, entry);

	struct hop *hop = calloc(1, sizeof(*hop));

	if (!hop)
		return NULL;
	hop->entry.path = *path;
	hop_store(hop, bare_word(CRAG_HOP_NO_ROUTE));
	if (crag_hash_add(&net->hops, &hop->entry)) {
		free(hop);
		return NULL;
	}
	return hop;
}

static bool
has_route(const struct hop *hop)
{
	return crag_hop_state(crag_hop_load(&hop->shared)) != CRAG_HOP_NO_ROUTE;
}

int
crag_net_hop_get(struct crag_net *net, unsigned int index, const struct crag_gid *destination,
		 struct crag_hop **shared)
{
	const struct crag_net_gid *source = crag_net_gid(net, index);

	if (!source)
		return -ENODATA;

	struct path path = {source->gid, *destination, source->ifindex, source->roce_v1};
	struct hop *hop = find_or_make(net, &path);

	if (!hop)
		return -ENOMEM;
	hop->users++;

	/* An old hop may have gained a route whose notification is still unread. */
	int err = has_route(hop) ? 0 : resolve(net, hop);

	if (err || !has_route(hop)) {
		crag_net_hop_put(net, &hop->shared);
		return err ? err : -ENETUNREACH;
	}
	crag_net_update_timer(net);
	*shared = &hop->shared;
	return 0;
}

void
crag_net_hop_put(struct crag_net *net, struct crag_hop *shared)
{
	struct hop *hop = container_of(shared, struct hop, shared);

	if (--hop->users)
		return;
	destroy(net, hop);
	crag_net_update_timer(net);
}

bool
crag_net_is_local(const struct crag_net *net, unsigned int index,
		  const struct crag_gid *destination)
{
	const struct crag_net_gid *source = crag_net_gid(net, index);

	return source && crag_route_is_local(net, &(struct path){source->gid, *destination,
								 source->ifindex, source->roce_v1});
}

bool
crag_net_hop_is_local(const struct crag_net *net, const struct crag_hop *shared)
{
	const struct hop *hop = container_of(shared, const struct hop, shared);

	return net->hairpin ? crag_route_is_local(net, &hop->entry.path)
			    : crag_hop_state(crag_hop_load(shared)) == CRAG_HOP_LOCAL;
}

struct crag_hop *
crag_net_hop_find(const struct crag_net *net, unsigned int index,
		  const struct crag_gid *destination)
{
	const struct crag_net_gid *source = crag_net_gid(net, index);
	struct table_entry *entry =
		source ? crag_hash_find(&net->hops,
					&(struct path){source->gid, *destination, source->ifindex,
						       source->roce_v1})
		       : NULL;

	return entry ? &container_of(entry, struct hop, entry)->shared : NULL;
}

void
crag_net_visit_peers(struct crag_net *net, crag_hop_visitor *visit, void *context)
{
	struct table_entry *entry;

	LIST_FOREACH(entry, &net->hops.all, all) {
		const struct path *path = &entry->path;
		struct crag_hop *hop = &container_of(entry, struct hop, entry)->shared;
		int index = crag_gids_find(net, &path->source, path->ifindex, path->roce_v1);

		if (index >= 0 && crag_hop_state(crag_hop_load(hop)) == CRAG_HOP_READY &&
		    !crag_gid_is_multicast(&path->destination) && !crag_net_hop_is_local(net, hop))
			visit(context, hop, index, &path->destination);
	}
}
