/* SPDX-License-Identifier: BSD-3-Clause */
/* Which ports and lcores each device gets. For the main thread, before any device is opened. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/config/config.h"

struct crag_plan {
	unsigned int number;		  /* the N of cragN */
	unsigned int devices;		  /* that the process has */
	uint16_t ports[CRAG_MAX_DEVICES]; /* several only for a bond */
	unsigned int port_count;
	struct crag_port_interface interface; /* its name is empty for an ethdev */
	int node;			      /* the NUMA node of its first port, or -1 */
	unsigned int lcores[CRAG_MAX_ENGINES];
	unsigned int lcore_count;
};

struct crag_lcore {
	unsigned int id;
	int node;
};

/* Returns the number of devices; or logs what is wrong, and returns a negative errno. */
int crag_plan_devices(const struct crag_config *config, struct crag_plan plans[CRAG_MAX_DEVICES]);

/*
 * Gives every device an equal share, from its own node as far as that goes. The first devices get
 * what does not divide. No share may exceed CRAG_MAX_ENGINES. Uses up `lcores`.
 */
void crag_plan_share(struct crag_plan *plans, unsigned int devices, struct crag_lcore *lcores,
		     unsigned int count);
