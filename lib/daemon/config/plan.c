/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/config/plan.h"

#include <errno.h>

#include <rte_ethdev.h>
#include <rte_lcore.h>

#include "abi/socket.h"
#include "daemon/base/log.h"
#include "impair/impair.h"
#include "kernel/interface.h"

void
crag_plan_share(struct crag_plan *plans, unsigned int devices, struct crag_lcore *lcores,
		unsigned int count)
{
	/* No device takes another node's lcore before all have had those of their own. */
	for (int anywhere = 0; anywhere < 2; anywhere++) {
		for (unsigned int device = 0; device < devices; device++) {
			struct crag_plan *plan = &plans[device];
			unsigned int share = count / devices + (device < count % devices);

			for (unsigned int i = 0; i < count && plan->lcore_count < share; i++) {
				if (lcores[i].id == LCORE_ID_ANY ||
				    (!anywhere && lcores[i].node != plan->node))
					continue;
				plan->lcores[plan->lcore_count++] = lcores[i].id;
				lcores[i].id = LCORE_ID_ANY;
			}
		}
	}
}

static int
check_counts(unsigned int ports, unsigned int devices, unsigned int lcores, bool bond)
{
	if (!ports) {
		crag_log("DPDK has no port: name an interface, a NIC or a virtual device with the "
			 "setting port, or with -a or --vdev, and install the package of its DPDK "
			 "driver");
		return -ENODEV;
	}
	if (ports > CRAG_MAX_DEVICES)
		crag_log("DPDK has %u ports, and Crag drives at most %d: give fewer with -a and "
			 "--vdev",
			 ports, CRAG_MAX_DEVICES);
	else if (bond && ports < 2)
		crag_log("a bond needs two ports, and DPDK has one: name another with -a or "
			 "--vdev, or turn bond off");
	else if (lcores < devices)
		crag_log("%u devices need an lcore each, and there are %u: give more to cores or "
			 "-l, as in 2-%u, or join the ports with --bond",
			 devices, lcores, devices + 1);
	else if (lcores > devices * CRAG_MAX_ENGINES)
		crag_log("%u lcores are more than the %d engines that Crag can run on a device: "
			 "give fewer to -l",
			 lcores, CRAG_MAX_ENGINES);
	else
		return 0;
	return -EINVAL;
}

static void
warn_of_distance(const struct crag_plan *plan)
{
	for (unsigned int i = 0; i < plan->lcore_count && plan->node >= 0; i++)
		if ((int)rte_lcore_to_socket_id(plan->lcores[i]) != plan->node)
			crag_log("lcore %u is not on NUMA node %d with the NIC of crag%u, which "
				 "costs speed: give cores or -l CPUs of that node, as lscpu lists "
				 "them",
				 plan->lcores[i], plan->node, plan->number);
}

static int
find_impaired(const struct crag_config *config)
{
	struct crag_impair_other others[CRAG_MAX_DEVICES];
	char why[CRAG_WHY_MAX];

	for (unsigned int i = 0; i < config->interface_count; i++)
		others[i] = (struct crag_impair_other){config->interfaces[i].name,
						       CRAG_PORT_FIRST_SHARED + i};

	int err = crag_impair_find_ports(others, config->interface_count, why, sizeof(why));

	if (err)
		crag_log("%s", why);
	return err;
}

int
crag_plan_devices(const struct crag_config *config, struct crag_plan plans[CRAG_MAX_DEVICES])
{
	struct crag_lcore lcores[RTE_MAX_LCORE];
	const bool bond = config->bond;
	unsigned int ports = rte_eth_dev_count_avail() + config->interface_count;
	unsigned int devices = bond ? 1 : ports;
	unsigned int count = 0, lcore, next = 0;
	int err = find_impaired(config) ?: check_counts(ports, devices, rte_lcore_count(), bond);
	uint16_t id;

	if (err)
		return err;
	for (unsigned int i = 0; i < devices; i++)
		plans[i] = (struct crag_plan){.number = i, .devices = devices};
	RTE_ETH_FOREACH_DEV(id) {
		struct crag_plan *plan = &plans[bond ? 0 : next++];

		plan->ports[plan->port_count++] = id;
		plan->node = crag_port_node(plan->ports[0]);
	}
	for (unsigned int i = 0; i < config->interface_count; i++) {
		struct crag_plan *plan = &plans[bond ? 0 : next++];

		plan->ports[plan->port_count++] = CRAG_PORT_FIRST_SHARED + i;
		plan->interface = config->interfaces[i];
		plan->node = crag_interface_node(plan->interface.name);
	}
	RTE_LCORE_FOREACH(lcore)
		lcores[count++] = (struct crag_lcore){lcore, (int)rte_lcore_to_socket_id(lcore)};
	crag_plan_share(plans, devices, lcores, count);
	for (unsigned int i = 0; i < devices; i++)
		warn_of_distance(&plans[i]);
	return (int)devices;
}
