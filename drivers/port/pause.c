/* SPDX-License-Identifier: BSD-3-Clause */
/* Flow control: pause frames for the whole link, and for each priority (PFC). */
#include <rte_ethdev.h>

#include "port/private.h"

#define PRIORITIES 8

const char *const crag_pause_names[CRAG_PAUSE_END] = {"keep", "off", "rx", "tx", "on"};

static const enum rte_eth_fc_mode modes[CRAG_PAUSE_END] = {
	[CRAG_PAUSE_OFF] = RTE_ETH_FC_NONE,
	[CRAG_PAUSE_RX] = RTE_ETH_FC_RX_PAUSE,
	[CRAG_PAUSE_TX] = RTE_ETH_FC_TX_PAUSE,
	[CRAG_PAUSE_ON] = RTE_ETH_FC_FULL,
};

/* The NIC's own thresholds and timers stay. Puts the mode that it then has into `result`. */
static int
set_pause(uint16_t id, enum crag_pause wanted, const char **result)
{
	struct rte_eth_fc_conf conf = {0};
	int err = rte_eth_dev_flow_ctrl_get(id, &conf);

	if (!err && wanted != CRAG_PAUSE_KEEP) {
		conf.mode = modes[wanted];
		err = rte_eth_dev_flow_ctrl_set(id, &conf);
	}
	for (int pause = CRAG_PAUSE_OFF; pause < CRAG_PAUSE_END; pause++)
		if (modes[pause] == conf.mode)
			*result = crag_pause_names[pause];
	return err;
}

/* Priorities are turned off first, since some NICs have one switch for them all. */
static int
set_pfc(uint16_t id, uint8_t priorities)
{
	struct rte_eth_pfc_conf conf = {0};
	int err = rte_eth_dev_flow_ctrl_get(id, &conf.fc);

	for (int on = 0; on < 2; on++) {
		conf.fc.mode = on ? RTE_ETH_FC_FULL : RTE_ETH_FC_NONE;
		for (conf.priority = 0; conf.priority < PRIORITIES && !err; conf.priority++)
			if ((priorities >> conf.priority & 1) == on)
				err = rte_eth_dev_priority_flow_ctrl_set(id, &conf);
	}
	return err;
}

static const char *
failure(int err)
{
	return err == -ENOTSUP || err == -ENOSYS ? "unsupported" : "refused";
}

static void
spell_priorities(char *text, uint8_t priorities)
{
	memcpy(text, "off", sizeof("off"));
	for (int priority = 0, count = 0; priority < PRIORITIES; priority++)
		if (priorities >> priority & 1)
			text += sprintf(text, count++ ? ",%d" : "%d", priority);
}

bool
crag_port_set_flow_control(struct crag_port *port, const struct crag_flow_control *wanted,
			   char *why, size_t why_size)
{
	const struct crag_port *nics = port->members ?: port;
	const char *pause = "";
	int pause_err = 0, pfc_err = 0;

	for (unsigned int i = 0; i < RTE_MAX(port->member_count, 1u); i++) {
		if (nics[i].offline)
			continue;
		/* A software driver may accept a setting that it cannot act on. */
		pause_err = port->quirks->software ? -ENOTSUP : pause_err ?: set_pause(nics[i].id, wanted->pause, &pause);
		if (wanted->has_pfc)
			pfc_err = port->quirks->software ? -ENOTSUP : pfc_err ?: set_pfc(nics[i].id, wanted->pfc);
	}
	snprintf(port->pause, sizeof(port->pause), "%s", pause_err ? failure(pause_err) : pause);
	if (pfc_err || !wanted->has_pfc)
		snprintf(port->pfc, sizeof(port->pfc), "%s",
			 pfc_err ? failure(pfc_err) : "unchanged");
	else
		spell_priorities(port->pfc, wanted->pfc);

	bool lacks_pause = pause_err && wanted->pause != CRAG_PAUSE_KEEP;

	snprintf(why, why_size,
		 "port %s: the setting of %s is %s by %s, so it has no effect: remove it, %s",
		 port->name,
		 !lacks_pause ? "PFC"
		 : pfc_err    ? "pause and PFC"
			      : "pause",
		 failure(lacks_pause ? pause_err : pfc_err), nics->driver,
		 port->quirks->flow_control_cure ?: "or set the NIC with its vendor's tool");
	return !lacks_pause && !pfc_err;
}
