/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/ah.h"

#include <netinet/in.h>
#include <netinet/ip.h>
#include <stdlib.h>

#include "client/attr.h"
#include "client/log.h"
#include "verbs/domain.h"
#include "verbs/query.h"

#define NEXT_HEADER_BTH 0x1b
#define REPLY_HOP_LIMIT 255

static const uint8_t ipv4_prefix[12] = {[10] = 0xff, [11] = 0xff};

/* What the 40 bytes in front of a datagram say. */
struct arrival {
	union ibv_gid source;
	union ibv_gid destination;
	enum ibv_gid_type type;
	uint32_t flow_label;
	uint8_t traffic_class;
	bool multicast;
};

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

/* `header` lies in a receive buffer, at any alignment. */
static int
parse(const void *header, struct arrival *arrival)
{
	struct ibv_grh grh;
	struct iphdr ip;

	memcpy(&grh, header, sizeof(grh));
	memcpy(&ip, (const char *)header + sizeof(grh) - sizeof(ip), sizeof(ip));

	uint32_t first = ntohl(grh.version_tclass_flow);

	*arrival = (struct arrival){.type = IBV_GID_TYPE_ROCE_V2};
	if (first >> 28 == 6) {
		arrival->source = grh.sgid;
		arrival->destination = grh.dgid;
		arrival->flow_label = first & IB_GRH_FLOWLABEL_MASK;
		arrival->traffic_class = first >> 20;
		arrival->multicast = grh.dgid.raw[0] == 0xff;
		if (grh.next_hdr == NEXT_HEADER_BTH)
			arrival->type = IBV_GID_TYPE_ROCE_V1;
		return 0;
	}
	if (ip.version != 4)
		return vb_refuse(-EINVAL,
				 "no IP header there: pass the start of the receive buffer");
	set_ipv4(&arrival->source, ip.saddr);
	set_ipv4(&arrival->destination, ip.daddr);
	arrival->traffic_class = ip.tos;
	arrival->multicast = IN_MULTICAST(ntohl(ip.daddr));
	return 0;
}

static bool
can_answer(const struct ibv_gid_entry *entry, const struct arrival *arrival)
{
	if (entry->gid_type != arrival->type)
		return false;
	if (arrival->multicast)
		return is_ipv4(&entry->gid) == is_ipv4(&arrival->source);
	return !memcmp(entry->gid.raw, arrival->destination.raw, sizeof(entry->gid.raw));
}

/* Returns the index of the GID to answer from. */
static int
find_gid(struct vb_context *ctx, uint8_t port, const struct arrival *arrival)
{
	for (uint32_t index = 0; index < CRAG_MAX_GIDS; index++) {
		struct ibv_gid_entry entry;
		int err = vb_query_gid(ctx, port, index, 0, &entry, sizeof(entry));

		if (err && err != -ENODATA)
			return err;
		if (!err && can_answer(&entry, arrival))
			return index;
	}
	return vb_refuse(-ENOENT, "the datagram went to an address that the device no longer has");
}

/* The completion's `sl` is the network type, so the service level stays 0. */
int
vb_ah_attr_from_wc(struct vb_context *ctx, uint8_t port, const struct ibv_wc *wc,
		   const struct ibv_grh *grh, struct ibv_ah_attr *attr)
{
	struct arrival arrival;

	if (!(wc->wc_flags & IBV_WC_GRH))
		return vb_refuse(-EINVAL, "the completion has no GRH: pass that of a UD receive");

	int index = parse(grh, &arrival) ?: find_gid(ctx, port, &arrival);

	if (index < 0)
		return index;
	*attr = (struct ibv_ah_attr){.grh = {.dgid = arrival.source,
					     .flow_label = arrival.flow_label,
					     .sgid_index = index,
					     .hop_limit = REPLY_HOP_LIMIT,
					     .traffic_class = arrival.traffic_class},
				     .is_global = 1,
				     .port_num = port};
	return 0;
}

int
vb_ah_create(struct ibv_pd *pd, const struct ibv_ah_attr *attr, struct ibv_ah **made)
{
	struct crag_ah_request request = {.pd = pd->handle, .attr = vb_ah_attr_encode(attr)};
	struct crag_ah_reply reply;
	struct crag_call call = {.op = CRAG_OP_CREATE_AH, VB_REQUEST(request), VB_REPLY(reply)};
	struct vb_ah *ah = malloc(sizeof(*ah));
	int err = ah ? vb_call(vb_context(pd->context), &call) : -ENOMEM;

	if (err) {
		free(ah);
		return err;
	}
	ah->ibv = (struct ibv_ah){pd->context, vb_pd_hold(pd), reply.handle};
	ah->number = reply.number;
	*made = &ah->ibv;
	return 0;
}

int
vb_ah_create_from_wc(struct ibv_pd *pd, const struct ibv_wc *wc, const struct ibv_grh *grh,
		     uint8_t port, struct ibv_ah **ah)
{
	struct ibv_ah_attr attr;

	return vb_ah_attr_from_wc(vb_context(pd->context), port, wc, grh, &attr)
		       ?: vb_ah_create(pd, &attr, ah);
}

int
vb_ah_destroy(struct ibv_ah *ah)
{
	int err = vb_destroy(vb_context(ah->context), CRAG_KIND_AH, ah->handle);

	if (!err) {
		vb_pd_release(ah->pd);
		free(ah);
	}
	return err;
}
