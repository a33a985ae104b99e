/* SPDX-License-Identifier: BSD-3-Clause */
/* Resets the NICs that ask for it. A bond goes on without a member that does not come back. */
#include <rte_ethdev.h>

#include "port/private.h"

/* A NIC that wants a reset may well fail to stop. */
static void
take_offline(struct crag_port *port)
{
	if (!port->offline)
		rte_eth_dev_stop(port->id);
	port->offline = true;
}

/* The NIC is offline. Unless it is back, `why` says so, but only once while it is being retried. */
static int
reset_nic(struct port_setup *setup, struct crag_port *nic)
{
	struct port_setup own = {.port = nic, .why = setup->why, .why_size = setup->why_size};

	nic->wants_reset = false;

	int err = rte_eth_dev_reset(nic->id);

	/* A virtual function answers so while its physical function is down. */
	if (err == -EAGAIN && ++nic->reset_tries < CRAG_PORT_RESET_TRIES) {
		if (nic->reset_tries == 1)
			crag_port_refuse(&own, err,
					 "%s cannot reset the NIC yet, and will be asked again: if "
					 "it is a virtual function, bring its physical function up",
					 nic->driver);
		nic->wants_reset = true;
		return err;
	}
	nic->reset_tries = 0;
	if (err == -ENOTSUP)
		err = 0;
	if (!err && nic != setup->port) {
		take_offline(setup->port);
		err = crag_bond_rejoin(setup->port, nic);
	}
	if (!err)
		return 0;
	nic->removed = true;
	return crag_port_refuse(&own, -EIO,
				"%s failed to reset the NIC (%s): run with --log-level=pmd.*:debug "
				"for its reason",
				nic->driver, rte_strerror(abs(err)));
}

static int
reset_nics(struct port_setup *setup)
{
	struct crag_port *port = setup->port;
	bool has_nic = false;
	int err = 0;

	PORT_FOREACH_NIC(nic, port) {
		if (!nic->offline && (nic->removed || nic->wants_reset)) {
			take_offline(port);
			if (nic != port)
				crag_bond_leave(port, nic);
		}

		int own_err = nic->offline && !nic->removed ? reset_nic(setup, nic) : 0;

		err = err ?: own_err;
		has_nic |= nic == port ? !own_err && !nic->removed : !nic->offline;
	}
	if (!has_nic)
		return err ?: -ENODEV;
	if (!port->offline)
		return err;
	if (crag_port_start_again(setup)) {
		port->removed = true;
		return -EIO;
	}
	port->offline = false;
	return err;
}

int
crag_port_reset(struct crag_port *port, char *why, size_t why_size)
{
	*why = '\0';
	crag_port_hold_telemetry();

	int err = reset_nics(&(struct port_setup){.port = port, .why = why, .why_size = why_size});

	crag_port_release_telemetry(port);
	return err;
}
