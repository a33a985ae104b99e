/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Hears from a driver that its NIC wants a reset, or has gone. DPDK calls back on threads of its
 * own and forbids much there, so the callbacks only leave a note.
 */
/* DPDK 22.11 still calls the events of a bus experimental. */
#define ALLOW_EXPERIMENTAL_API

#include <rte_dev.h>
#include <rte_ethdev.h>
#include <rte_timer.h>
#include <sched.h>

#include "port/private.h"

/* The set of timers that rte_timer_reset uses. */
#define DEFAULT_TIMERS 0

/* A driver that recovers by itself, as bnxt does, needs nothing unless that fails. */
static const enum rte_eth_event_type events[] = {RTE_ETH_EVENT_INTR_RESET, RTE_ETH_EVENT_INTR_RMV,
						 RTE_ETH_EVENT_RECOVERY_FAILED};

static int
on_driver_event(uint16_t id __rte_unused, enum rte_eth_event_type event, void *argument,
		void *result __rte_unused)
{
	struct crag_port *nic = argument;

	if (event == RTE_ETH_EVENT_INTR_RESET)
		nic->wants_reset = true;
	else
		nic->removed = true;
	return 0;
}

/* VFIO wants the device back, and holds up an unplugging or an unbinding until it gets it. */
static void
on_bus_event(const char *name __rte_unused, enum rte_dev_event_type event, void *argument)
{
	struct crag_port *nic = argument;

	if (event == RTE_DEV_EVENT_REMOVE)
		nic->removed = true;
}

int
crag_port_watch(struct crag_port *port)
{
	int err = 0;

	PORT_FOREACH_NIC(nic, port) {
		for (size_t i = 0; i < RTE_DIM(events) && !err; i++)
			err = rte_eth_dev_callback_register(nic->id, events[i], on_driver_event,
							    nic);
		err = err ?: rte_dev_event_callback_register(nic->name, on_bus_event, nic);
	}
	return err;
}

/* DPDK refuses to remove a callback while it runs. */
void
crag_port_unwatch(struct crag_port *port)
{
	PORT_FOREACH_NIC(nic, port) {
		for (size_t i = 0; i < RTE_DIM(events); i++)
			while (rte_eth_dev_callback_unregister(nic->id, events[i], on_driver_event,
							       nic) == -EAGAIN)
				sched_yield();
		while (rte_dev_event_callback_unregister(nic->name, on_bus_event, nic) == -EAGAIN)
			sched_yield();
	}
}

static void
run_timer(struct rte_timer *timer)
{
	timer->f(timer, timer->arg);
}

/*
 * A driver puts its timer on the lcore that started the port. This thread runs those of all lcores,
 * so that the engines need not, and for that it must have an lcore id itself.
 */
static void
run_timers(void)
{
	unsigned int lcores[RTE_MAX_LCORE];
	int count = 0;

	if (rte_lcore_id() == LCORE_ID_ANY && rte_thread_register())
		return;
	for (unsigned int lcore = 0; lcore < RTE_MAX_LCORE; lcore++)
		if (rte_eal_lcore_role(lcore) != ROLE_OFF)
			lcores[count++] = lcore;
	rte_timer_alt_manage(DEFAULT_TIMERS, lcores, count, run_timer);
}

enum crag_port_health
crag_port_health(struct crag_port *port)
{
	bool remains = false, wants_reset = false;

	if (port->removed)
		return CRAG_PORT_REMOVED;
	if (port->quirks->needs_timers)
		run_timers();
	PORT_FOREACH_NIC(nic, port) {
		remains |= !nic->removed;
		wants_reset |= !nic->removed && nic->wants_reset;
	}
	return !remains ? CRAG_PORT_REMOVED : wants_reset ? CRAG_PORT_WANTS_RESET : CRAG_PORT_WORKS;
}
