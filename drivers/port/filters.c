/* SPDX-License-Identifier: BSD-3-Clause */
/* Which frames a NIC lets in: by MAC, by multicast group and by VLAN. */
#include <rte_ethdev.h>
#include <stdio.h>
#include <stdlib.h>

#include "port/private.h"

void
crag_port_choose_filters(struct crag_port *port, const struct rte_eth_dev_info *info,
			 struct rte_eth_conf *conf)
{
	port->filters.lists_vlans = port->quirks->host_filters &&
				    (info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_VLAN_FILTER);
	if (port->filters.lists_vlans)
		conf->rxmode.offloads |= RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
}

static bool
take_mac(const struct crag_port *port, const uint8_t mac[6])
{
	struct rte_ether_addr own, wanted;

	memcpy(wanted.addr_bytes, mac, sizeof(wanted));
	if (!rte_eth_macaddr_get(port->id, &own) && rte_is_same_ether_addr(&own, &wanted))
		return true;
	/* A software driver would change the address of the kernel's interface. */
	if (port->quirks->software)
		return false;
	return port->members ? crag_bond_take_mac(port, &wanted)
			     : !rte_eth_dev_default_mac_addr_set(port->id, &wanted);
}

static bool
has_vlan(const uint64_t *vlans, unsigned int id)
{
	return vlans[id / 64] >> id % 64 & 1;
}

static bool
host_filters_groups(struct crag_port *port)
{
	bool does = port->quirks->host_filters;

	PORT_FOREACH_NIC(nic, port)
		if (!nic->offline || nic == port)
			does |= port->quirks->host_filters_groups &&
				port->quirks->host_filters_groups(nic);
	return does;
}

/* Neighbour discovery needs multicast, and the kernel's groups change, so it asks for them all. */
int
crag_port_open_filters(struct crag_port *port)
{
	struct crag_port_filters *filters = &port->filters;
	bool has_mac = take_mac(port, filters->mac);
	int multicast_err = has_mac ? rte_eth_allmulticast_enable(port->id) : 0, err = 0;

	if (!has_mac || multicast_err) {
		err = rte_eth_promiscuous_enable(port->id);
		port->promiscuous = !err;
	}
	/* A driver that has no call for all-multicast has no filter either. */
	filters->lists_groups = host_filters_groups(port) || (err && multicast_err != -ENOTSUP);
	filters->lists_groups &= !port->quirks->software;
	filters->group_count = 0;
	for (unsigned int id = 0; id < CRAG_PORT_VLANS; id++)
		if (has_vlan(filters->vlans, id))
			rte_eth_dev_vlan_filter(port->id, id, true);
	return has_mac || port->quirks->software ? 0 : err;
}

bool
crag_port_filters(const struct crag_port *port)
{
	return port->shared || (!port->promiscuous && !port->quirks->software);
}

int
crag_port_set_promiscuous(struct crag_port *port, bool on)
{
	int err = 0;

	if (port->promiscuous || port->quirks->software)
		return 0;
	if (!port->offline)
		err = on ? rte_eth_promiscuous_enable(port->id)
			 : rte_eth_promiscuous_disable(port->id);
	port->filters.wants_promiscuous = on && !err;
	return err;
}

bool
crag_port_accept_any_mac(struct crag_port *port)
{
	if (!port->promiscuous)
		port->promiscuous = !rte_eth_promiscuous_enable(port->id);
	return port->promiscuous || port->quirks->software;
}

bool
crag_port_accept_mac(struct crag_port *port, const uint8_t mac[6])
{
	if (port->promiscuous || !take_mac(port, mac))
		return crag_port_accept_any_mac(port);
	memcpy(port->filters.mac, mac, sizeof(port->filters.mac));
	return true;
}

/* A host grants only a few filters, so those that are no longer needed are given back first. */
static bool
list_vlans(struct crag_port *port, const uint16_t *ids, unsigned int count)
{
	uint64_t wanted[CRAG_PORT_VLANS / 64] = {0}, *granted = port->filters.vlans;

	for (unsigned int i = 0; i < count; i++)
		wanted[ids[i] / 64] |= RTE_BIT64(ids[i] % 64);
	for (int on = 0; on < 2; on++)
		for (unsigned int id = 0; id < CRAG_PORT_VLANS; id++)
			if (has_vlan(wanted, id) == on && has_vlan(granted, id) != on &&
			    (!rte_eth_dev_vlan_filter(port->id, id, on) || !on))
				granted[id / 64] ^= RTE_BIT64(id % 64);
	return !memcmp(wanted, granted, sizeof(wanted));
}

bool
crag_port_accept_vlans(struct crag_port *port, const uint16_t *ids, unsigned int count)
{
	if (port->filters.lists_vlans)
		return list_vlans(port, ids, count);
	return !count || !port->quirks->drops_vlans || crag_port_accept_any_mac(port);
}

/* Netlink has no list of an interface's link-layer groups. Returns how many there are in all. */
static unsigned int
read_groups(unsigned int ifindex, uint8_t groups[CRAG_PORT_MAX_GROUPS][6])
{
	FILE *table = fopen("/proc/net/dev_mcast", "re");
	unsigned int count = 0;
	char index[16], hex[72];

	while (table && fscanf(table, "%15s %*s %*s %*s %71s", index, hex) == 2) {
		if (strtoul(index, NULL, 10) != ifindex || count++ >= CRAG_PORT_MAX_GROUPS)
			continue;

		uint64_t mac = strtoull(hex, NULL, 16);

		for (int i = 0; i < RTE_ETHER_ADDR_LEN; i++)
			groups[count - 1][i] = mac >> 8 * (RTE_ETHER_ADDR_LEN - 1 - i);
	}
	if (table)
		fclose(table);
	return count;
}

bool
crag_port_accept_groups(struct crag_port *port, unsigned int ifindex)
{
	struct crag_port_filters *filters = &port->filters;
	struct rte_ether_addr list[CRAG_PORT_MAX_GROUPS];
	uint8_t groups[CRAG_PORT_MAX_GROUPS][6];

	if (!filters->lists_groups)
		return true;

	unsigned int count = read_groups(ifindex, groups);
	unsigned int listed = RTE_MIN(count, (unsigned int)CRAG_PORT_MAX_GROUPS);
	size_t size = listed * sizeof(*groups);
	bool was_refused = filters->groups_refused;

	if (count == filters->group_count && !memcmp(groups, filters->groups, size))
		return true;
	filters->group_count = count;
	memcpy(filters->groups, groups, size);
	memcpy(list, groups, size);
	filters->groups_refused = listed < count;
	PORT_FOREACH_NIC(nic, port)
		if (!nic->offline && rte_eth_dev_set_mc_addr_list(nic->id, list, listed))
			filters->groups_refused = true;
	return !filters->groups_refused || was_refused;
}
