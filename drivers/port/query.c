/* SPDX-License-Identifier: BSD-3-Clause */
/* What an ethdev says of itself: its name, its NUMA node and its link. */
#include <rte_devargs.h>
#include <rte_ethdev.h>
#include <rte_kvargs.h>

#include "port/private.h"

int
crag_port_node(uint16_t id)
{
	struct rte_eth_dev_info info;

	if (rte_eth_dev_info_get(id, &info) || crag_port_quirks_of(info.driver_name)->software)
		return -1;
	return rte_eth_dev_socket_id(id);
}

int
crag_port_identify(struct port_setup *setup, struct rte_eth_dev_info *info)
{
	struct crag_port *port = setup->port;

	if (!rte_eth_dev_is_valid_port(port->id) || rte_eth_dev_info_get(port->id, info)) {
		snprintf(setup->why, setup->why_size,
			 "DPDK has no port %u: bind a NIC to vfio-pci and name it with -a, or add "
			 "a virtual one with --vdev",
			 port->id);
		return -ENODEV;
	}
	rte_eth_dev_get_name_by_port(port->id, port->name);
	port->driver = info->driver_name;
	port->quirks = port->members ? port->members->quirks : crag_port_quirks_of(port->driver);
	port->socket = rte_eth_dev_socket_id(port->id);
	if (port->socket < 0 || !rte_eal_has_hugepages())
		port->socket = SOCKET_ID_ANY;

	const struct rte_devargs *devargs = rte_dev_devargs(info->device);

	setup->args = rte_kvargs_parse(devargs && devargs->args ? devargs->args : "", NULL);

	const char *interface = rte_kvargs_get(setup->args, "iface");

	if (interface && port->quirks->on_kernel_interface)
		snprintf(port->kernel_interface, sizeof(port->kernel_interface), "%s", interface);
	return 0;
}

struct crag_port_link
crag_port_link(const struct crag_port *port)
{
	struct rte_eth_link link;

	if (rte_eth_link_get_nowait(port->id, &link) || !link.link_status)
		return (struct crag_port_link){.up = false};

	const char *interface =
		(port->members ? &port->members[port->active_member] : port)->kernel_interface;

	if (*interface && !crag_port_kernel_running(interface))
		return (struct crag_port_link){.up = false};
	/* A software driver's speed is a constant in its source. */
	if (port->quirks->software || link.link_speed == RTE_ETH_SPEED_NUM_UNKNOWN)
		link.link_speed = 0;
	return (struct crag_port_link){.up = true, .speed_mbps = link.link_speed};
}
