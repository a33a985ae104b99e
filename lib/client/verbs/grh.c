/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/grh.h"

#include <netinet/in.h>
#include <netinet/ip.h>

#include "client/base/log.h"
#include "client/base/route.h"
#include "client/verbs/query.h"

#define NEXT_HEADER_BTH 0x1b
#define GID_BITS 128

static const uint8_t ipv4_prefix[12] = {[10] = 0xff, [11] = 0xff};

static bool
is_ipv4(const union ibv_gid *gid)
{
	return !memcmp(gid->raw, ipv4_prefix, sizeof(ipv4_prefix));
}

static void
set_ipv4(union ibv_gid *gid, uint32_t address)
{
	memcpy(gid->raw, ipv4_prefix, sizeof(ipv4_prefix));
	memcpy(gid->raw + sizeof(ipv4_prefix), &address, sizeof(address));
}

void
vb_gid_to_sockaddr(const union ibv_gid *gid, uint32_t ifindex, struct sockaddr_storage *out)
{
	struct sockaddr_in *in = (struct sockaddr_in *)out;
	struct sockaddr_in6 *in6 = (struct sockaddr_in6 *)out;

	*out = (struct sockaddr_storage){.ss_family = is_ipv4(gid) ? AF_INET : AF_INET6};
	if (is_ipv4(gid)) {
		memcpy(&in->sin_addr, gid->raw + sizeof(ipv4_prefix), sizeof(in->sin_addr));
		return;
	}
	memcpy(&in6->sin6_addr, gid->raw, sizeof(gid->raw));
	if (IN6_IS_ADDR_LINKLOCAL(&in6->sin6_addr))
		in6->sin6_scope_id = ifindex;
}

int
vb_grh_parse(const struct ibv_wc *wc, const void *header, struct vb_grh *parsed)
{
	struct ibv_grh grh;
	struct iphdr ip;

	if (wc && !(wc->wc_flags & IBV_WC_GRH))
		return vb_refuse(-EINVAL, "the completion has no GRH: pass that of a UD receive");
	memcpy(&grh, header, sizeof(grh));
	memcpy(&ip, (const char *)header + sizeof(grh) - sizeof(ip), sizeof(ip));

	uint32_t first = ntohl(grh.version_tclass_flow);

	*parsed = (struct vb_grh){.type = IBV_GID_TYPE_ROCE_V2};
	if (first >> 28 == 6) {
		parsed->source = grh.sgid;
		parsed->destination = grh.dgid;
		parsed->flow_label = first & IB_GRH_FLOWLABEL_MASK;
		parsed->traffic_class = first >> 20;
		if (grh.next_hdr == NEXT_HEADER_BTH)
			parsed->type = IBV_GID_TYPE_ROCE_V1;
	} else if (ip.version == 4) {
		set_ipv4(&parsed->source, ip.saddr);
		set_ipv4(&parsed->destination, ip.daddr);
		parsed->traffic_class = ip.tos;
	} else {
		return vb_refuse(-EINVAL, "the buffer does not begin with a GRH or an IP header: "
					  "pass the start of the receive buffer");
	}
	parsed->ipv4 = is_ipv4(&parsed->source);
	parsed->multicast = is_ipv4(&parsed->destination)
				    ? parsed->destination.raw[sizeof(ipv4_prefix)] >> 4 == 0xe
				    : parsed->destination.raw[0] == 0xff;
	return 0;
}

static bool
find_source(const union ibv_gid *peer, union ibv_gid *source)
{
	struct sockaddr_storage to, from;

	vb_gid_to_sockaddr(peer, 0, &to);
	if (!vb_route_source((struct sockaddr *)&to, &from))
		return false;
	if (is_ipv4(peer))
		set_ipv4(source, ((struct sockaddr_in *)&from)->sin_addr.s_addr);
	else
		memcpy(source->raw, &((struct sockaddr_in6 *)&from)->sin6_addr,
		       sizeof(source->raw));
	return true;
}

static int
common_prefix(const union ibv_gid *a, const union ibv_gid *b)
{
	for (int i = 0; i < GID_BITS / 8; i++)
		if (a->raw[i] != b->raw[i])
			return 8 * i + __builtin_clz(a->raw[i] ^ b->raw[i]) - 24;
	return GID_BITS;
}

/*
 * A program in a container does not see the device's routes, and a link-local sender has none. The
 * entry that is most like the sender's address then answers a group's datagram.
 */
int
vb_grh_reply_gid(struct vb_context *ctx, uint8_t port, const struct vb_grh *parsed,
		 struct ibv_gid_entry *entry)
{
	union ibv_gid wanted = parsed->destination;
	bool is_known = !parsed->multicast || find_source(&parsed->source, &wanted);
	int best = -1;

	for (uint32_t index = 0; index < CRAG_MAX_GIDS; index++) {
		struct ibv_gid_entry next;
		int err = vb_query_gid(ctx, port, index, 0, &next, sizeof(next));

		if (err && err != -ENODATA)
			return err;
		if (err || next.gid_type != parsed->type || is_ipv4(&next.gid) != parsed->ipv4)
			continue;
		if (is_known && common_prefix(&next.gid, &wanted) == GID_BITS) {
			*entry = next;
			return 0;
		}
		if (parsed->multicast && common_prefix(&next.gid, &parsed->source) > best) {
			best = common_prefix(&next.gid, &parsed->source);
			*entry = next;
		}
	}
	return best < 0 ? -ENOENT : 0;
}
