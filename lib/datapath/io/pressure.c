/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/io/pressure.h"

#include <rte_ethdev.h>

#include "kernel/driver.h"

/* Without a look at the queue, this many long bursts in a row show that the engine is behind. */
#define LONG_RUN 16

enum crag_pressure
crag_port_pressure(const struct crag_port *port, uint16_t queue, unsigned int long_bursts)
{
	if (port->holds_sender_back)
		return CRAG_PRESSURE_NONE;
	if (port->shared)
		return port->shared->driver->is_backed_up(port->shared, queue) ? CRAG_PRESSURE_HIGH
									       : CRAG_PRESSURE_NONE;

	uint16_t half = port->rx_descriptors / 2;
	int status = rte_eth_rx_descriptor_status(port->id, queue, half);

	if (status >= 0)
		return status == RTE_ETH_RX_DESC_DONE ? CRAG_PRESSURE_HIGH : CRAG_PRESSURE_NONE;
	if (long_bursts < LONG_RUN)
		return CRAG_PRESSURE_NONE;

	/* Drivers count by walking the ring, so this is asked only now. */
	int waiting = rte_eth_rx_queue_count(port->id, queue);

	if (waiting < 0)
		return CRAG_PRESSURE_UNKNOWN;
	return waiting > half ? CRAG_PRESSURE_HIGH : CRAG_PRESSURE_NONE;
}
