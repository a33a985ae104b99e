/* SPDX-License-Identifier: BSD-3-Clause */
/* Several ports as one, through DPDK's bonding driver. One member is active; the rest stand by. */
#include <rte_eth_bond.h>
#include <rte_ethdev.h>
#include <rte_kvargs.h>
#include <rte_version.h>
#include <stdlib.h>

#include "impair/impair.h"
#include "port/private.h"

#if RTE_VERSION < RTE_VERSION_NUM(23, 11, 0, 0)
#define rte_eth_bond_member_add rte_eth_bond_slave_add
#define rte_eth_bond_member_remove rte_eth_bond_slave_remove
#endif

#define NAME "net_bonding_crag"

/* Gives a member a setup of its own, and has its driver check the arguments if `prepare` is set. */
static int
visit(struct port_setup *setup, struct crag_port *member, bool prepare)
{
	struct port_setup own = *setup;
	struct rte_eth_dev_info info;

	own.port = member;
	own.args = NULL;

	int err = crag_port_identify(&own, &info);

	if (!err && prepare && member->quirks->prepare)
		err = member->quirks->prepare(&own);
	rte_kvargs_free(own.args);
	own.port = setup->port;
	own.args = setup->args;
	*setup = own;
	return err;
}

static int
add_members(struct port_setup *setup, const struct crag_port_config *config,
	    struct crag_port *members)
{
	for (unsigned int i = 0; i < config->member_count; i++) {
		members[i] = (struct crag_port){.id = config->members[i], .mtu = setup->port->mtu};

		int err = visit(setup, &members[i], false);

		if (err)
			return err;
		if (crag_impair_names(members[i].id))
			return crag_port_refuse(
				setup, -EINVAL,
				"net_impair cannot act on its member %s: do without one of the two",
				members[i].name);
		if (members[i].quirks != members->quirks)
			return crag_port_refuse(
				setup, -EINVAL,
				"%s and %s are too unlike to be bonded: give ports of one kind",
				members->driver, members[i].driver);
	}

	int id = rte_eth_bond_create(NAME, BONDING_MODE_ACTIVE_BACKUP, RTE_MAX(members->socket, 0));

	if (id < 0)
		return crag_port_refuse(setup, -ENODEV,
					"DPDK cannot make it: run with "
					"--log-level=pmd.net.bond*:debug for the reason");
	setup->port->id = id;
	setup->port->members = members;
	setup->port->member_count = config->member_count;
	for (unsigned int i = 0; i < config->member_count; i++)
		if (rte_eth_bond_member_add(id, members[i].id))
			return crag_port_refuse(
				setup, -EINVAL,
				"it does not take %s: give ports of one kind and speed",
				members[i].name);
	return 0;
}

int
crag_bond_create(struct port_setup *setup, const struct crag_port_config *config)
{
	struct crag_port *members = calloc(config->member_count, sizeof(*members));

	snprintf(setup->port->name, sizeof(setup->port->name), NAME);
	if (!members)
		return crag_port_refuse(setup, -ENOMEM, "out of memory");

	int err = add_members(setup, config, members);

	if (!setup->port->members)
		free(members);
	return err;
}

int
crag_bond_prepare(struct port_setup *setup)
{
	int err = 0;

	for (unsigned int i = 0; i < setup->port->member_count && !err; i++)
		err = visit(setup, &setup->port->members[i], true);
	return err;
}

int
crag_bond_start(struct port_setup *setup)
{
	struct crag_port *port = setup->port;
	int kernel_mtus[RTE_MAX_ETHPORTS] = {0};

	/* The bond hands its members the only MTU that such a driver admits, and so the kernel too.
	 */
	for (unsigned int i = 0; i < port->member_count && port->quirks->ignores_mtu; i++)
		kernel_mtus[i] = crag_interface_mtu(port->members[i].kernel_interface);

	int err = rte_eth_dev_start(port->id);

	for (unsigned int i = 0; i < port->member_count; i++) {
		struct crag_port *member = &port->members[i];

		if (kernel_mtus[i] > 0)
			crag_interface_set_mtu(member->kernel_interface, kernel_mtus[i]);
		/* It moves its filters only when it has seen the failure for itself. */
		if (!err && *member->kernel_interface && !member->offline)
			member->promiscuous = !rte_eth_promiscuous_enable(member->id);
	}
	return err;
}

void
crag_bond_close(struct crag_port *port)
{
	for (unsigned int i = 0; i < port->member_count; i++) {
		if (port->members[i].promiscuous && !port->members[i].offline)
			rte_eth_promiscuous_disable(port->members[i].id);
		rte_eth_dev_stop(port->members[i].id);
		rte_eth_dev_close(port->members[i].id);
	}
	free(port->members);
	port->members = NULL;
	port->member_count = 0;
}

/* The ethdev call would change the bond's MAC, and no member's. */
bool
crag_bond_take_mac(const struct crag_port *port, struct rte_ether_addr *mac)
{
	struct rte_ether_addr before;

	if (rte_eth_macaddr_get(port->id, &before))
		return false;
	if (!rte_eth_bond_mac_address_set(port->id, mac))
		return true;
	/* The bond would keep a MAC that was refused, and fail at its next start. */
	rte_eth_bond_mac_address_set(port->id, &before);
	return false;
}

/* DPDK moves the MAC and the modes only when it has seen the old member fail for itself. */
static void
move_filters(const struct crag_port *port, const struct crag_port *member)
{
	struct rte_ether_addr mac;

	if (!rte_eth_macaddr_get(port->id, &mac))
		crag_bond_take_mac(port, &mac);
	rte_eth_allmulticast_enable(member->id);
	if (port->promiscuous || port->filters.wants_promiscuous)
		rte_eth_promiscuous_enable(member->id);
}

void
crag_bond_leave(struct crag_port *port, struct crag_port *member)
{
	struct rte_ether_addr mac;

	/* Unless it was given a MAC, the bond asks its first member for one at each start. */
	if (!rte_eth_macaddr_get(port->id, &mac))
		rte_eth_bond_mac_address_set(port->id, &mac);
	/* The bond's own stop ends at the first member that fails. */
	PORT_FOREACH_NIC(nic, port)
		if (!nic->offline)
			rte_eth_dev_stop(nic->id);
	rte_eth_bond_member_remove(port->id, member->id);
	member->offline = true;
}

int
crag_bond_rejoin(struct crag_port *port, struct crag_port *member)
{
	if (rte_eth_bond_member_add(port->id, member->id))
		return -EINVAL;
	member->offline = false;
	return 0;
}

static unsigned int
primary_of(const struct crag_port *port)
{
	int id = rte_eth_bond_primary_get(port->id);

	for (unsigned int i = 0; i < port->member_count; i++)
		if (port->members[i].id == id)
			return i;
	return port->active_member;
}

bool
crag_port_fail_over(struct crag_port *port)
{
	if (!port->members || port->offline)
		return false;

	unsigned int before = port->active_member, now = primary_of(port);

	/* The bond follows a NIC's link by itself, but these go on reporting up. */
	if ((port->quirks->on_kernel_interface || port->members[now].removed) &&
	    !crag_port_link(&port->members[now]).up) {
		for (unsigned int i = 0; i < port->member_count; i++)
			if (crag_port_link(&port->members[i]).up &&
			    !rte_eth_bond_primary_set(port->id, port->members[i].id))
				break;
		now = primary_of(port);
		if (now != before && !port->quirks->software)
			move_filters(port, &port->members[now]);
	}
	port->active_member = now;
	return now != before;
}
