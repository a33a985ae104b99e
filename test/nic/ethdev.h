/* SPDX-License-Identifier: BSD-3-Clause */
/* How a driver raises an event. DPDK exports these, but Debian ships no header for drivers. */
#pragma once

#include <rte_ethdev.h>

struct rte_eth_dev *rte_eth_dev_allocated(const char *name);
int rte_eth_dev_callback_process(struct rte_eth_dev *dev, enum rte_eth_event_type event,
				 void *result);

static inline void
nic_raise(uint16_t id, enum rte_eth_event_type event)
{
	char name[RTE_ETH_NAME_MAX_LEN];

	if (!rte_eth_dev_get_name_by_port(id, name))
		rte_eth_dev_callback_process(rte_eth_dev_allocated(name), event, NULL);
}
