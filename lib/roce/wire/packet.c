/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/wire/packet.h"

#define IPV4_FRAGMENT_MASK 0x3fff

/*
 * Finds the packet's length by its network header, since short frames are padded. A fragment, or a
 * datagram behind IP options or extension headers, is not RoCE.
 */
static enum crag_parse
parse_network(uint16_t ethertype, uint32_t room, struct crag_packet *packet)
{
	const uint8_t *l3 = packet->l3;
	uint32_t udp, total;

	if (ethertype == CRAG_ETHERTYPE_IPV4) {
		udp = CRAG_IPV4_LEN;
		if (room < udp + CRAG_UDP_LEN || l3[0] != 0x45 || l3[9] != IPPROTO_UDP ||
		    (crag_get16(l3 + 6) & IPV4_FRAGMENT_MASK))
			return CRAG_PARSE_OTHER;
		packet->network = CRAG_NET_IPV4;
		total = crag_get16(l3 + 2);
	} else if (ethertype == CRAG_ETHERTYPE_IPV6) {
		udp = CRAG_GRH_LEN;
		if (room < udp + CRAG_UDP_LEN || l3[0] >> 4 != 6 || l3[6] != IPPROTO_UDP)
			return CRAG_PARSE_OTHER;
		packet->network = CRAG_NET_IPV6;
		total = CRAG_GRH_LEN + crag_get16(l3 + 4);
	} else if (ethertype == CRAG_ETHERTYPE_ROCE_V1) {
		udp = 0;
		if (room < CRAG_GRH_LEN || l3[0] >> 4 != 6 || l3[6] != CRAG_GRH_NEXT_HEADER)
			return CRAG_PARSE_MALFORMED;
		packet->network = CRAG_NET_GRH;
		total = CRAG_GRH_LEN + crag_get16(l3 + 4);
	} else {
		return CRAG_PARSE_OTHER;
	}

	if (udp && crag_get16(l3 + udp + 2) != CRAG_UDP_PORT)
		return CRAG_PARSE_OTHER;
	if ((udp && udp + crag_get16(l3 + udp + 4) != total) || total > room || total % 4 ||
	    total < crag_network_len(packet->network) + CRAG_BTH_LEN + CRAG_ICRC_LEN)
		return CRAG_PARSE_MALFORMED;
	packet->length = total - CRAG_ICRC_LEN;
	return CRAG_PARSE_ROCE;
}

enum crag_parse
crag_packet_parse(const uint8_t *frame, uint32_t length, struct crag_packet *packet)
{
	uint32_t l2 = CRAG_ETH_LEN;

	if (length < l2 + CRAG_VLAN_LEN)
		return CRAG_PARSE_MALFORMED;
	packet->vlan = CRAG_NO_VLAN;
	if (crag_get16(frame + l2 - 2) == CRAG_ETHERTYPE_VLAN) {
		/* A tag for VLAN 0 carries only a priority. */
		if (crag_get16(frame + l2) & 0xfff)
			packet->vlan = crag_get16(frame + l2) & 0xfff;
		l2 += CRAG_VLAN_LEN;
	}
	packet->l3 = frame + l2;

	enum crag_parse result = parse_network(crag_get16(frame + l2 - 2), length - l2, packet);

	if (result != CRAG_PARSE_ROCE)
		return result;

	uint32_t before = crag_network_len(packet->network);
	const uint8_t *bth = packet->l3 + before;
	struct crag_opcode op = crag_opcodes[bth[0]];
	uint32_t rest = packet->length - before;
	uint32_t overhead = op.length + (bth[1] >> CRAG_BTH_PAD_SHIFT & 3);

	if (!op.length || (bth[1] & CRAG_BTH_VERSION_MASK) || rest < overhead ||
	    rest - overhead > (op.flags & CRAG_HAS_PAYLOAD ? CRAG_MAX_MTU : 0))
		return CRAG_PARSE_MALFORMED;

	uint32_t psn = crag_get32(bth + 8);

	packet->bth = bth;
	packet->payload = bth + op.length;
	packet->size = rest - overhead;
	packet->qpn = crag_get32(bth + 4) & CRAG_24_BITS;
	packet->psn = psn & CRAG_24_BITS;
	packet->ack_request = psn & CRAG_BTH_ACK_REQUEST;
	packet->op = op;
	packet->opcode = bth[0];
	packet->handed_over = false;
	packet->buffer = NULL;
	return CRAG_PARSE_ROCE;
}

void
crag_packet_move(struct crag_packet *packet, uint8_t *bytes)
{
	packet->bth = bytes + (packet->bth - packet->l3);
	packet->payload = bytes + (packet->payload - packet->l3);
	packet->l3 = memcpy(bytes, packet->l3, packet->length + CRAG_ICRC_LEN);
	packet->buffer = NULL;
}

static struct crag_gid
address_at(const struct crag_packet *packet, unsigned int ipv4_offset, unsigned int grh_offset)
{
	struct crag_gid gid;

	if (packet->network == CRAG_NET_IPV4)
		return crag_gid_from_ipv4(packet->l3 + ipv4_offset);
	memcpy(gid.raw, packet->l3 + grh_offset, sizeof(gid.raw));
	return gid;
}

struct crag_gid
crag_packet_source(const struct crag_packet *packet)
{
	return address_at(packet, 12, 8);
}

struct crag_gid
crag_packet_destination(const struct crag_packet *packet)
{
	return address_at(packet, 16, 24);
}

void
crag_packet_grh(const struct crag_packet *packet, uint8_t grh[CRAG_GRH_LEN])
{
	unsigned int zeros = packet->network == CRAG_NET_IPV4 ? CRAG_GRH_LEN - CRAG_IPV4_LEN : 0;

	memset(grh, 0, zeros);
	memcpy(grh + zeros, packet->l3, CRAG_GRH_LEN - zeros);
}
