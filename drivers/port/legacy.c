/* SPDX-License-Identifier: BSD-3-Clause */
/* Passes a port from a daemon to its successor, and back if that fails. */
#include <stdio.h>
#include <string.h>

#include <rte_bus.h>
#include <rte_devargs.h>
#include <rte_ethdev.h>

#include "port/private.h"

#define BURST 32
/* More than a packet socket's ring holds. */
#define MOST_STALE_FRAMES (1 << 16)

static struct rte_device *
device_of(const struct crag_port *port)
{
	struct rte_eth_dev_info info;

	return rte_eth_dev_info_get(port->id, &info) ? NULL : info.device;
}

/* A second packet socket gets a copy of each frame. Other virtual devices have one owner for life.
 */
void
crag_port_bequeath(const struct crag_port *port, struct crag_port_legacy *legacy)
{
	const struct rte_device *device = port->shared || port->offline ? NULL : device_of(port);

	*legacy = (struct crag_port_legacy){.mtu = port->mtu};
	snprintf(legacy->name, sizeof(legacy->name), "%s", port->name);
	snprintf(legacy->driver, sizeof(legacy->driver), "%s", port->driver);
	memcpy(legacy->mac, port->mac, sizeof(legacy->mac));
	if (port->shared)
		port->shared->driver->bequeath(port->shared, &legacy->kernel);
	if (port->shared || port->quirks->packet_sockets) {
		legacy->passage = CRAG_PORT_OVERLAPS;
	} else if (device && !strcmp(rte_bus_name(rte_dev_bus(device)), "pci")) {
		const struct rte_devargs *devargs = rte_dev_devargs(device);

		legacy->passage = CRAG_PORT_IS_PROBED;
		snprintf(legacy->device, sizeof(legacy->device), "%s,%s", rte_dev_name(device),
			 devargs && devargs->args ? devargs->args : "");
	}
}

/* The pool stays, since the engines hold buffers of it. */
static void
give_nic(struct crag_port *port)
{
	struct rte_device *device = device_of(port);

	crag_port_hold_telemetry();
	crag_port_unwatch(port);
	rte_eth_dev_stop(port->id);
	rte_eth_dev_close(port->id);
	if (device)
		rte_dev_remove(device);
	port->offline = true;
	crag_port_release_telemetry(port);
}

void
crag_port_give(struct crag_port *port, const struct crag_port_legacy *legacy)
{
	if (port->shared && port->shared->driver->give)
		port->shared->driver->give(port->shared);
	else if (legacy->passage == CRAG_PORT_IS_PROBED)
		give_nic(port);
}

void
crag_port_discard(struct crag_port *port)
{
	struct rte_mbuf *frames[BURST];

	for (unsigned int queue = 0; port->quirks->packet_sockets && queue < port->queues;
	     queue++) {
		for (unsigned int count = BURST, all = 0; count && all < MOST_STALE_FRAMES;
		     all += count) {
			count = rte_eth_rx_burst(port->id, queue, frames, BURST);
			rte_pktmbuf_free_bulk(frames, count);
		}
	}
}

static int
probe_nic(struct port_setup *setup, const char *device)
{
	struct crag_port *port = setup->port;
	int err = rte_dev_probe(device) ?: rte_eth_dev_get_port_by_name(port->name, &port->id);

	if (err)
		return crag_port_refuse(
			setup, -ENODEV,
			"DPDK cannot have it back (%s): end the process that has it",
			rte_strerror(abs(err)));
	err = crag_port_start_again(setup) ?: crag_port_watch(port);
	port->offline = err;
	return err;
}

int
crag_port_take(struct crag_port *port, const struct crag_port_legacy *legacy, char *why,
	       size_t why_size)
{
	struct port_setup setup = {.port = port, .why = why, .why_size = why_size};
	int err = 0;

	if (port->shared && (err = port->shared->driver->take(port->shared)))
		return crag_port_refuse(&setup, err, "%s", port->shared->why);
	if (port->offline && legacy->passage == CRAG_PORT_IS_PROBED) {
		crag_port_hold_telemetry();
		err = probe_nic(&setup, legacy->device);
		crag_port_release_telemetry(port);
	}
	return err;
}
