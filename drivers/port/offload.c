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
	port->tx_checksums =
		take_all_of(TX_CHECKSUMS, info->tx_offload_capa, &conf->txmode.offloads);
	if (take_all_of(TX_LARGE_SEND, info->tx_offload_capa, &conf->txmode.offloads))
		port->tso_buffers = info->tx_desc_lim.nb_seg_max ?: UINT16_MAX;
	/*
	 * Asking for all three leaves out virtio, whose host would then pass frames with unfinished
	 * checksums, which the kernel behind the tap would drop.
	 */
	port->rx_checksums = take_all_of(RTE_ETH_RX_OFFLOAD_CHECKSUM, info->rx_offload_capa,
					 &conf->rxmode.offloads);
}

int
crag_port_set_promiscuous(const struct crag_port *port, bool on)
{
	if (port->promiscuous || port->quirks->software)
		return 0;
	return on ? rte_eth_promiscuous_enable(port->id) : rte_eth_promiscuous_disable(port->id);
}
