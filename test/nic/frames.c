/* SPDX-License-Identifier: BSD-3-Clause */
/* What the test NIC does to frames. */
#include <rte_ip.h>

#include "nic.h"

static bool
passes_vlan_filter(const struct rte_ether_hdr *header)
{
	const struct rte_vlan_hdr *tag = (const struct rte_vlan_hdr *)(header + 1);

	if (!nic.model->drops_vlans || header->ether_type != RTE_BE16(RTE_ETHER_TYPE_VLAN))
		return true;
	for (unsigned int i = 0; i < nic.set.vlan_count; i++)
		if (nic.set.vlans[i] == (rte_be_to_cpu_16(tag->vlan_tci) & RTE_ETHER_MAX_VLAN_ID))
			return true;
	return false;
}

static bool
passes_mac_filter(const struct rte_ether_addr *to)
{
	if (rte_is_unicast_ether_addr(to))
		return rte_is_same_ether_addr(to, &nic.set.mac);
	for (unsigned int i = 0; i < nic.set.group_count; i++)
		if (rte_is_same_ether_addr(to, &nic.set.groups[i]))
			return true;
	return rte_is_broadcast_ether_addr(to) || nic.set.all_multicast ||
	       nic.model->trust == NIC_NO_FILTERS;
}

static bool
arrives(const struct rte_mbuf *frame)
{
	const struct rte_ether_hdr *header = rte_pktmbuf_mtod(frame, struct rte_ether_hdr *);

	return !nic.dead && frame->pkt_len <= nic.set.mtu + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN &&
	       (nic.set.promiscuous ||
		(passes_mac_filter(&header->dst_addr) && passes_vlan_filter(header)));
}

/* Where the driver does not chain, the rest would arrive as rubbish, and is left out here. */
static void
cut(struct rte_mbuf *frame, unsigned int piece)
{
	struct rte_mbuf *rest =
		nic.model->chains ? rte_pktmbuf_copy(frame, frame->pool, piece, UINT32_MAX) : NULL;

	frame->pkt_len = frame->data_len = piece;
	if (rest)
		rte_pktmbuf_chain(frame, rest);
}

uint16_t
nic_receive(uint16_t id __rte_unused, uint16_t queue __rte_unused, struct rte_mbuf **frames,
	    uint16_t count, uint16_t room __rte_unused, void *unused __rte_unused)
{
	uint16_t kept = 0;

	RTE_VERIFY(nic.started);
	for (uint16_t i = 0; i < count; i++) {
		if (!arrives(frames[i])) {
			rte_pktmbuf_free(frames[i]);
			continue;
		}
		if (frames[i]->pkt_len > nic.set.piece)
			cut(frames[i], nic.set.piece);
		frames[kept++] = frames[i];
	}
	return kept;
}

uint16_t
nic_transmit(uint16_t id __rte_unused, uint16_t queue __rte_unused, struct rte_mbuf **frames,
	     uint16_t count, void *unused __rte_unused)
{
	RTE_VERIFY(nic.started);
	for (uint16_t i = 0; nic.model->df_from_descriptor && i < count; i++)
		if ((frames[i]->ol_flags & RTE_MBUF_F_TX_IP_CKSUM) &&
		    !(frames[i]->packet_type & RTE_PTYPE_L4_NONFRAG))
			rte_pktmbuf_mtod_offset(frames[i], struct rte_ipv4_hdr *, frames[i]->l2_len)
				->fragment_offset = 0;
	return nic.dead ? 0 : count;
}
