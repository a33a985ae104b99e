/* SPDX-License-Identifier: BSD-3-Clause */
/* A port on an interface that the kernel keeps: chooses its driver, and gives that its buffers. */
#include <errno.h>
#include <stdlib.h>

#include <rte_mbuf.h>

#include "impair/impair.h"
#include "port/private.h"
#include "udp/udp.h"
#include "xdp/xdp.h"

/* Enough for the largest RoCE packet. The port carries nothing else. */
#define MAX_MTU 4200u

static const struct crag_port_quirks quirks = {.software = true};

static int
try_driver(const struct crag_port_config *config, struct crag_kernel_port *shared,
	   const struct crag_kernel_driver *driver)
{
	*shared = (struct crag_kernel_port){
		.driver = driver,
		.legacy = config->legacy ? &config->legacy->kernel : NULL,
		.ifindex = if_nametoindex(config->interface->name),
		.queues = RTE_MAX(config->queues, 1u),
		.mtu = RTE_MIN(config->mtu ?: MAX_MTU, MAX_MTU),
		.roce_v1 = config->roce_v1,
	};
	snprintf(shared->name, sizeof(shared->name), "%s", config->interface->name);
	if (!shared->ifindex)
		return CRAG_KERNEL_REFUSE(
			shared, -ENODEV,
			"there is no such interface: give one that `ip link` lists");
	return driver->open(shared);
}

static int
choose_driver(const struct crag_port_config *config, struct port_setup *setup)
{
	struct crag_kernel_port *shared = setup->port->shared;

	if (config->legacy)
		return try_driver(config, shared,
				  strcmp(config->legacy->driver, crag_xdp_driver.name)
					  ? &crag_udp_driver
					  : &crag_xdp_driver);
	if (!config->interface->socket_only) {
		int err = try_driver(config, shared, &crag_xdp_driver);

		if (err != -EOPNOTSUPP)
			return err;
		crag_port_refuse(
			setup, 0,
			"using a UDP socket%s, because %s. The firewall must let UDP port 4791 in",
			config->roce_v1 ? ", which cannot carry RoCE v1" : "", shared->why);
		shared->driver->close(shared);
	} else if (config->roce_v1) {
		crag_port_refuse(setup, 0,
				 "a UDP socket cannot carry RoCE v1, so roce-v1 has no effect");
	}
	return try_driver(config, shared, &crag_udp_driver);
}

static void
describe(struct crag_port *port)
{
	const struct crag_kernel_port *shared = port->shared;

	port->driver = shared->driver->name;
	port->uses_ip_stack = shared->driver->uses_ip_stack;
	port->roce_v1 = shared->roce_v1;
	port->mtu = shared->mtu;
	port->queues = shared->queues;
	port->rss = port->queues > 1;
	port->impaired = crag_impair_names(port->id);
	memcpy(port->kernel_interface, shared->name, sizeof(port->kernel_interface));
	if (!crag_interface_mac(shared->name, port->mac))
		crag_port_lasting_mac_of_interface(shared->name, port->mac);
}

static int
start(const struct crag_port_config *config, struct port_setup *setup)
{
	struct crag_port *port = setup->port;
	struct crag_kernel_port *shared = port->shared;
	int err = choose_driver(config, setup);

	if (err)
		return crag_port_refuse(setup, err, "%s", shared->why);
	port->queues = shared->queues;
	setup->buffer_size = RTE_ALIGN_CEIL(CRAG_ETH_LEN + CRAG_VLAN_LEN + MAX_MTU + CRAG_GRH_LEN,
					    RTE_CACHE_LINE_SIZE);
	err = crag_port_make_pools(setup, config->spare_buffers + shared->buffers +
						  port->queues * crag_impair_buffers(port->id));
	if (err)
		return err;
	shared->pool = port->pool;
	if ((err = shared->driver->start(shared)))
		return crag_port_refuse(setup, err, "%s", shared->why);
	describe(port);
	err = crag_impair_attach(port->id, port->queues);
	return err ? crag_port_refuse(setup, err, "net_impair is out of memory: free some") : 0;
}

int
crag_port_open_shared(const struct crag_port_config *config, struct port_setup *setup)
{
	struct crag_port *port = setup->port;

	port->quirks = &quirks;
	port->socket = SOCKET_ID_ANY;
	snprintf(port->name, sizeof(port->name), "%s", config->interface->name);
	port->shared = aligned_alloc(RTE_CACHE_LINE_SIZE, sizeof(*port->shared));
	if (!port->shared)
		return crag_port_refuse(setup, -ENOMEM, "out of memory: free some");

	int err = start(config, setup);

	if (err)
		crag_port_close_shared(port);
	return err;
}

void
crag_port_close_shared(struct crag_port *port)
{
	crag_impair_detach(port->id);
	port->shared->driver->close(port->shared);
	free(port->shared);
	rte_mempool_free(port->pool);
	port->shared = NULL;
	port->pool = NULL;
}

/* Asking for the speed may keep the NIC's firmware busy, so that is done once the link is up. */
struct crag_port_link
crag_port_shared_link(const struct crag_port *port)
{
	struct crag_kernel_port *shared = port->shared;

	/* It may have been renamed. */
	if (!if_indextoname(shared->ifindex, shared->name) ||
	    !crag_interface_is_running(shared->name)) {
		shared->speed = 0;
		return (struct crag_port_link){.up = false};
	}
	shared->speed = shared->speed ?: crag_interface_speed(shared->name) ?: -1;
	return (struct crag_port_link){.up = true, .speed_mbps = RTE_MAX(shared->speed, 0)};
}

bool
crag_port_set_addresses(struct crag_port *port, const struct crag_net_gid *list, unsigned int count,
			const char **why)
{
	*why = port->shared->why;
	return !port->shared->driver->set_addresses(port->shared, list, count);
}

bool
crag_port_follow(struct crag_port *port, const char **why)
{
	*why = port->shared->why;
	return !port->shared->driver->follow || !port->shared->driver->follow(port->shared);
}
