/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A train is a run of received packets with consecutive PSNs and otherwise the same headers, up to
 * the end of the BTH. What has been found out about those headers holds for all of its packets, so
 * only the first is parsed. Any thread may call these.
 */
#pragma once

#include "roce/wire/packet.h"

#define CRAG_TRAIN_MAX 32

struct crag_train {
	struct crag_packet packet; /* the one at `taken`, while there is one */
	unsigned int taken;
	unsigned int count;
	const uint8_t *l3[CRAG_TRAIN_MAX];
};

static inline uint64_t
crag_word_difference(const uint8_t *a, const uint8_t *b, int offset)
{
	return crag_get64(a + offset) ^ crag_get64(b + offset);
}

/*
 * Whether the packet at `l3` is the `nth` behind `first` in a train. Its frame must be as long as
 * the first's. The MACs, AckReq, and IPv4's ID and checksum may differ: only the ICRC and the
 * responder read any of those, and they do so for each packet.
 */
static inline bool
crag_packet_follows(const struct crag_packet *first, const uint8_t *l3, unsigned int nth)
{
	const uint64_t ipv4_id = 0xffffull << 32;
	const uint8_t *own = first->l3;
	int bth = (int)(first->bth - own);
	uint32_t psn =
		(crag_get32(first->bth + 8) & ~CRAG_24_BITS) | ((first->psn + nth) & CRAG_24_BITS);

	if (((crag_get32(l3 + bth + 8) ^ psn) & ~CRAG_BTH_ACK_REQUEST) |
	    crag_word_difference(l3, own, bth))
		return false;
	/* The first word reaches from the VLAN tag, if there is one, to the traffic class. */
	if (crag_word_difference(l3, own, -6) | crag_word_difference(l3, own, bth - CRAG_UDP_LEN))
		return false;
	if (first->network != CRAG_NET_IPV4)
		return !memcmp(l3, own, CRAG_GRH_LEN);
	return !((crag_word_difference(l3, own, 2) & ~ipv4_id) | crag_word_difference(l3, own, 12));
}

static inline void
crag_train_begin(struct crag_train *train)
{
	train->taken = 0;
	train->count = 1;
	train->l3[0] = train->packet.l3;
}

/* Adds the packet at `l3` if it belongs to the train, and if there is room. */
static inline bool
crag_train_extend(struct crag_train *train, const uint8_t *l3)
{
	if (train->count == CRAG_TRAIN_MAX ||
	    !crag_packet_follows(&train->packet, l3, train->count))
		return false;
	train->l3[train->count++] = l3;
	return true;
}

static inline unsigned int
crag_train_left(const struct crag_train *train)
{
	return train->count - train->taken;
}

/* Moves on to the next packet, which has no `buffer`. */
static inline void
crag_train_advance(struct crag_train *train)
{
	struct crag_packet *packet = &train->packet;

	if (++train->taken == train->count)
		return;

	const uint8_t *l3 = train->l3[train->taken];

	packet->bth = l3 + (packet->bth - packet->l3);
	packet->payload = packet->bth + packet->op.length;
	packet->l3 = l3;
	packet->psn = (packet->psn + 1) & CRAG_24_BITS;
	packet->ack_request = crag_get32(packet->bth + 8) & CRAG_BTH_ACK_REQUEST;
	packet->buffer = NULL;
}
