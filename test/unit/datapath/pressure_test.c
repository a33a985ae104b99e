/* SPDX-License-Identifier: BSD-3-Clause */
/* No virtual port can tell how full its queue is, so the test plays the drivers that can. */
#include "datapath/io/pressure.h"

#include <criterion/criterion.h>
#include <rte_ethdev.h>

#define MANY_BURSTS 100

static struct crag_port port = {.rx_descriptors = 1024};
static uint32_t waiting;

static void
set_up(void)
{
	static void *queues[] = {&waiting};

	rte_eth_fp_ops[port.id] = (struct rte_eth_fp_ops){.rxq.data = queues};
}

TestSuite(pressure, .init = set_up);

static int
descriptor_status(void *queue, uint16_t offset)
{
	return offset < *(uint32_t *)queue ? RTE_ETH_RX_DESC_DONE : RTE_ETH_RX_DESC_AVAIL;
}

static uint32_t
queue_count(void *queue)
{
	return *(uint32_t *)queue;
}

static void
expect_threshold(unsigned int long_bursts)
{
	waiting = 512;
	cr_assert_eq(crag_port_pressure(&port, 0, long_bursts), CRAG_PRESSURE_NONE);
	waiting = 513;
	cr_assert_eq(crag_port_pressure(&port, 0, long_bursts), CRAG_PRESSURE_HIGH);
}

Test(pressure, is_high_once_the_middle_descriptor_is_filled)
{
	rte_eth_fp_ops[port.id].rx_descriptor_status = descriptor_status;
	expect_threshold(0);
}

Test(pressure, is_counted_only_after_many_long_bursts)
{
	rte_eth_fp_ops[port.id].rx_queue_count = queue_count;
	expect_threshold(MANY_BURSTS);
	cr_assert_eq(crag_port_pressure(&port, 0, 1), CRAG_PRESSURE_NONE);
}

Test(pressure, is_unknown_if_the_driver_cannot_tell_and_none_if_it_cannot_lose)
{
	cr_assert_eq(crag_port_pressure(&port, 0, 1), CRAG_PRESSURE_NONE);
	cr_assert_eq(crag_port_pressure(&port, 0, MANY_BURSTS), CRAG_PRESSURE_UNKNOWN);
	port.holds_sender_back = true;
	cr_assert_eq(crag_port_pressure(&port, 0, MANY_BURSTS), CRAG_PRESSURE_NONE);
}
