/* SPDX-License-Identifier: BSD-3-Clause */
/* What a port says of itself: its name, its NUMA node, its link and its counters. */
#include <rte_devargs.h>
#include <rte_ethdev.h>
#include <rte_kvargs.h>

#include "kernel/driver.h"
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

	if (port->shared)
		return crag_port_shared_link(port);
	if (port->removed || port->offline || rte_eth_link_get_nowait(port->id, &link) ||
	    !link.link_status)
		return (struct crag_port_link){.up = false};

	const char *interface =
		(port->members ? &port->members[port->active_member] : port)->kernel_interface;

	if (*interface && !crag_interface_is_running(interface))
		return (struct crag_port_link){.up = false};
	/* A software driver's speed is a constant in its source. */
	if (port->quirks->software || link.link_speed == RTE_ETH_SPEED_NUM_UNKNOWN)
		link.link_speed = 0;
	return (struct crag_port_link){.up = true, .speed_mbps = link.link_speed};
}

static void
add_counters(struct crag_nic_counters *sum, const struct crag_nic_counters *more, uint64_t sign)
{
	for (size_t k = 0; k < sizeof(*sum) / sizeof(uint64_t); k++)
		((uint64_t *)sum)[k] +=
			sign * __atomic_load_n((const uint64_t *)more + k, __ATOMIC_RELAXED);
}

static void
count_shared(const struct crag_kernel_port *shared, struct crag_nic_counters *sum)
{
	*sum = (struct crag_nic_counters){.rx_missed = shared->driver->count_missed(shared)};
	for (unsigned int i = 0; i < shared->queues; i++)
		add_counters(sum, &shared->queue[i].counters, 1);
}

void
crag_port_count(const struct crag_port *port, struct crag_nic_counters *counters)
{
	struct rte_eth_stats nic = {0};

	if (!port->shared && !port->offline)
		rte_eth_stats_get(port->id, &nic);
	*counters =
		(struct crag_nic_counters){nic.ipackets, nic.opackets, nic.ibytes,  nic.obytes,
					   nic.imissed,	 nic.ierrors,  nic.oerrors, nic.rx_nombuf};
	if (port->shared)
		count_shared(port->shared, counters);
	add_counters(counters, &port->past, 1);
}

void
crag_port_count_from(struct crag_port *port, const struct crag_nic_counters *counters)
{
	struct crag_nic_counters now;

	crag_port_count(port, &now);
	add_counters(&port->past, counters, 1);
	add_counters(&port->past, &now, -1);
}
