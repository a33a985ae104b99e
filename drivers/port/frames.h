/* SPDX-License-Identifier: BSD-3-Clause */
/* Receives and sends on one of a port's queues, as an ethdev does. For that queue's engine. */
#pragma once

#include <rte_ethdev.h>

#include "impair/impair.h"
#include "kernel/driver.h"
#include "port/port.h"

static inline unsigned int
crag_port_receive(const struct crag_port *port, unsigned int queue, struct rte_mbuf **frames,
		  unsigned int room)
{
	if (likely(!port->shared))
		return rte_eth_rx_burst(port->id, queue, frames, room);

	unsigned int count = port->shared->driver->receive(port->shared, queue, frames, room);

	return port->impaired ? crag_impair_pass(port->id, queue, frames, count, room) : count;
}

static inline unsigned int
crag_port_transmit(const struct crag_port *port, unsigned int queue, struct rte_mbuf **frames,
		   unsigned int count)
{
	return likely(!port->shared)
		       ? rte_eth_tx_burst(port->id, queue, frames, count)
		       : port->shared->driver->transmit(port->shared, queue, frames, count);
}
