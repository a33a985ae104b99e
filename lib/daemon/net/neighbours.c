/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The neighbours that hops lead to. Unless RoCE passes the IP stack, the kernel sees none of their
 * traffic. So it is told that they are in use whenever it is not sure of them, and does the asking.
 */
#include <errno.h>
#include <linux/neighbour.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/net/private.h"

#define DISCARD_PORT 9
#define NUD_FIXED (NUD_PERMANENT | NUD_NOARP)
#define NUD_HAS_MAC (NUD_FIXED | NUD_REACHABLE | NUD_STALE | NUD_DELAY | NUD_PROBE)

static void
publish(struct neighbour *neighbour, uint64_t word)
{
	struct hop *hop;

	neighbour->word = word;
	LIST_FOREACH(hop, &neighbour->hops, sibling)
		hop_store(hop, word);
}

/* While the kernel asks again, the last MAC or the last failure stands. */
static void
read_neighbour(const struct nlmsghdr *message, void *context)
{
	const struct ndmsg *header = mnl_nlmsg_get_payload(message);
	struct neighbour *neighbour = context;
	uint32_t more_flags = 0;
	uint8_t mac[6];

	crag_netlink_get(crag_netlink_find(message, sizeof(*header), NDA_FLAGS_EXT), &more_flags,
			 sizeof(more_flags));
	/* NTF_USE would strip an entry of whatever an administrator made it. */
	neighbour->settled = (header->ndm_state & (NUD_FIXED | NUD_REACHABLE)) ||
			     (header->ndm_flags & NTF_EXT_LEARNED) ||
			     (more_flags & NTF_EXT_MANAGED);
	if ((header->ndm_state & NUD_HAS_MAC) &&
	    crag_netlink_get(crag_netlink_find(message, sizeof(*header), NDA_LLADDR), mac,
			     sizeof(mac))) {
		neighbour->asked = false;
		publish(neighbour, crag_hop_word(CRAG_HOP_READY, mac));
	} else if ((header->ndm_state & NUD_FAILED) && (neighbour->asked || neighbour->settled)) {
		publish(neighbour, bare_word(CRAG_HOP_NO_NEIGHBOUR));
	}
}

static int
ask(struct crag_net *net, struct neighbour *neighbour, bool use)
{
	const struct path *path = &neighbour->entry.path;
	struct ndmsg header = {.ndm_family = gid_family(&path->destination),
			       .ndm_ifindex = (int)path->ifindex,
			       .ndm_flags = use ? NTF_USE : 0};
	struct nlmsghdr *request =
		crag_netlink_begin(&net->netlink, use ? RTM_NEWNEIGH : RTM_GETNEIGH,
				   use ? NLM_F_CREATE : 0, &header, sizeof(header));

	crag_netlink_put_gid(request, NDA_DST, &path->destination);
	return crag_netlink_ask(&net->netlink, read_neighbour, neighbour);
}

/* Without privilege, only a packet makes the kernel ask. */
static bool
send_empty_datagram(const struct path *path)
{
	struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(DISCARD_PORT)};
	struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(DISCARD_PORT)};
	bool ipv4 = crag_gid_is_ipv4(&path->destination);
	int sock = socket(gid_family(&path->destination), SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (sock < 0)
		return false;
	memcpy(&v4.sin_addr, path->destination.raw + 12, sizeof(v4.sin_addr));
	memcpy(&v6.sin6_addr, path->destination.raw, sizeof(v6.sin6_addr));

	bool sent = !setsockopt(sock, SOL_SOCKET, SO_BINDTOIFINDEX, &path->ifindex,
				sizeof(path->ifindex)) &&
		    !sendto(sock, "", 0, MSG_DONTWAIT | MSG_DONTROUTE,
			    ipv4 ? (struct sockaddr *)&v4 : (struct sockaddr *)&v6,
			    ipv4 ? sizeof(v4) : sizeof(v6));

	close(sock);
	return sent;
}

static void
refresh(struct crag_net *net, struct neighbour *neighbour)
{
	neighbour->deleted = false;
	if (ask(net, neighbour, false))
		neighbour->settled = false;
	if (neighbour->settled)
		return;
	neighbour->asked = true;
	if (net->uses_ip_stack) {
		/* If a firewall refuses it, RoCE's own packets have to do. */
		if (crag_hop_state(neighbour->word) != CRAG_HOP_READY &&
		    !send_empty_datagram(&neighbour->entry.path))
			publish(neighbour, bare_word(CRAG_HOP_READY));
	} else if (ask(net, neighbour, true) && crag_hop_state(neighbour->word) != CRAG_HOP_READY) {
		/* The kernel's table may be full. */
		publish(neighbour, bare_word(CRAG_HOP_NO_NEIGHBOUR));
	}
}

void
crag_neighbours_refresh(struct crag_net *net, unsigned int stale)
{
	struct table_entry *entry;

	if (!(stale & (STALE_NEIGHBOURS | STALE_UNSETTLED_NEIGHBOURS | STALE_DELETED_NEIGHBOURS)))
		return;
	LIST_FOREACH(entry, &net->neighbours.all, all) {
		struct neighbour *neighbour = container_of(entry, struct neighbour, entry);

		if ((stale & STALE_NEIGHBOURS) || neighbour->deleted ||
		    ((stale & STALE_UNSETTLED_NEIGHBOURS) && !neighbour->settled))
			refresh(net, neighbour);
	}
}

static struct neighbour *
find(const struct crag_net *net, const struct path *path)
{
	struct table_entry *entry = crag_hash_find(&net->neighbours, path);

	return entry ? container_of(entry, struct neighbour, entry) : NULL;
}

void
crag_neighbours_notice(struct crag_net *net, const struct nlmsghdr *message)
{
	const struct ndmsg *header = mnl_nlmsg_get_payload(message);
	struct path path = {.ifindex = header->ndm_ifindex};

	if ((header->ndm_family != AF_INET && header->ndm_family != AF_INET6) ||
	    (header->ndm_flags & NTF_PROXY) ||
	    !crag_netlink_get_gid(crag_netlink_find(message, sizeof(*header), NDA_DST),
				  &path.destination))
		return;

	struct neighbour *neighbour = find(net, &path);
	bool failed = header->ndm_state & NUD_FAILED;

	if (!neighbour)
		return;
	/* `ip neighbour flush` fails each entry first, which says nothing about the host. */
	if (message->nlmsg_type == RTM_DELNEIGH || (failed && message->nlmsg_pid)) {
		neighbour->asked = false;
		neighbour->deleted = true;
		net->stale |= STALE_DELETED_NEIGHBOURS;
		return;
	}
	/* The kernel's own traffic may have made it ask. */
	neighbour->asked |= failed;
	read_neighbour(message, neighbour);
}

static struct neighbour *
make(struct crag_net *net, const struct path *path)
{
	struct neighbour *neighbour = malloc(sizeof(*neighbour));

	if (!neighbour)
		return NULL;
	*neighbour = (struct neighbour){.entry.path = *path, .word = bare_word(CRAG_HOP_RESOLVING)};
	if (crag_hash_add(&net->neighbours, &neighbour->entry)) {
		free(neighbour);
		return NULL;
	}
	refresh(net, neighbour);
	return neighbour;
}

int
crag_neighbour_attach(struct crag_net *net, struct hop *hop, const struct crag_gid *address)
{
	const struct interface *interface = crag_links_find(net, hop->entry.path.ifindex);
	struct path path = {.destination = *address, .ifindex = interface->resolver};
	struct neighbour *neighbour = find(net, &path) ?: make(net, &path);

	if (!neighbour)
		return -ENOMEM;
	if (hop->neighbour != neighbour) {
		crag_neighbour_detach(net, hop);
		hop->neighbour = neighbour;
		LIST_INSERT_HEAD(&neighbour->hops, hop, sibling);
		hop_store(hop, neighbour->word);
	}
	return 0;
}

void
crag_neighbour_detach(struct crag_net *net, struct hop *hop)
{
	struct neighbour *neighbour = hop->neighbour;

	if (!neighbour)
		return;
	hop->neighbour = NULL;
	LIST_REMOVE(hop, sibling);
	if (LIST_EMPTY(&neighbour->hops)) {
		crag_hash_remove(&net->neighbours, &neighbour->entry);
		free(neighbour);
	}
}
