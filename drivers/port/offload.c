/* SPDX-License-Identifier: BSD-3-Clause */
/* What a NIC can do for raw packet QPs. */
#include <rte_ethdev.h>

#include "port/private.h"

#define TX_CHECKSUMS (RTE_ETH_TX_OFFLOAD_TCP_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM)
#define TX_LARGE_SEND (TX_CHECKSUMS | RTE_ETH_TX_OFFLOAD_TCP_TSO | RTE_ETH_TX_OFFLOAD_MULTI_SEGS)

static bool
take_all_of(uint64_t wanted, uint64_t offered, uint64_t *taken)
{
	if ((offered & wanted) != wanted)
		return false;
	*taken |= wanted;
	return true;
}

void
crag_port_choose_raw_offloads(struct crag_port *port, const struct rte_eth_dev_info *info,
			      struct rte_eth_conf *conf)
{
	enum port_offload_rule rule = port->quirks->tx_offloads;
	uint64_t offered = info->tx_offload_capa, *taken = &conf->txmode.offloads;

	/* RoCE needs none of these, and must not lose the driver's fast path to them. */
	port->tx_checksums =
		rule != PORT_OFFLOADS_NONE && take_all_of(TX_CHECKSUMS, offered, taken);
	if (rule == PORT_OFFLOADS_ALL && take_all_of(TX_LARGE_SEND, offered, taken)) {
		port->tso_buffers = info->tx_desc_lim.nb_seg_max ?: UINT16_MAX;
		port->ipv4_checksum = take_all_of(RTE_ETH_TX_OFFLOAD_IPV4_CKSUM, offered, taken);
	}
	/*
	 * Asking for all three leaves out virtio, whose host would then pass frames with unfinished
	 * checksums, which the kernel behind the tap would drop.
	 */
	port->rx_checksums = take_all_of(RTE_ETH_RX_OFFLOAD_CHECKSUM, info->rx_offload_capa,
					 &conf->rxmode.offloads);
}
