/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens the test NIC as each hardware driver. The ring beneath it returns what is sent. */
#include <net/if.h>
#include <rte_version.h>
#include <sched.h>

#include "fixture.h"
#include "kernel/interface.h"
#include "nic.h"
#include "roce/wire/headers.h"

#define NO_VLAN 0

static const uint8_t other_mac[6] = {0x02, 0xc4, 0xa6, 0, 0, 1};
static const uint8_t group[6] = {0x01, 0, 0x5e, 1, 2, 3};
static const uint8_t other_group[6] = {0x01, 0, 0x5e, 1, 2, 4};
static struct crag_port port;
static struct rte_ether_addr first_members_mac;

static void
close_port(void)
{
	crag_port_close(&port);
	rte_eal_hotplug_remove("vdev", "net_ring0");
}

TestSuite(nics, .timeout = 60, .fini = close_port);

static struct crag_port_config
plug_in(const char *model, struct crag_port_config config)
{
	close_port();
	cr_assert_eq(add_device("net_ring0", ""), 0);
	nic_become(model);
	return config;
}

#define OPEN(model, ...) open_port(&port, plug_in(model, (struct crag_port_config){__VA_ARGS__}))

/* Whether a frame that fills the MTU comes back whole, in one buffer. */
static bool
arrives(const uint8_t to[6], uint16_t vlan)
{
	unsigned int length = CRAG_ETH_LEN + CRAG_VLAN_LEN + port.mtu;
	struct rte_mbuf *frame = rte_pktmbuf_alloc(port.pool);
	uint8_t *bytes = (uint8_t *)rte_pktmbuf_append(frame, length);

	memcpy(bytes, to, 6);
	crag_put16(bytes + 12, vlan ? RTE_ETHER_TYPE_VLAN : TEST_ETHERTYPE);
	crag_put16(bytes + 14, vlan);
	cr_assert_eq(rte_eth_tx_burst(port.id, 0, &frame, 1), 1);
	if (!rte_eth_rx_burst(port.id, 0, &frame, 1))
		return false;

	bool whole = frame->data_len == length;

	rte_pktmbuf_free(frame);
	return whole;
}

static void
reset(void)
{
	nic_raise(0, RTE_ETH_EVENT_INTR_RESET);
	while (crag_port_health(&port) == CRAG_PORT_WORKS)
		sched_yield();
	cr_assert_eq(crag_port_health(&port), CRAG_PORT_WANTS_RESET);
	cr_assert_eq(crag_port_reset(&port, why, sizeof(why)), 0, "%s", why);
	cr_assert_eq(crag_port_health(&port), CRAG_PORT_WORKS);
}

Test(nics, no_offload_takes_a_driver_off_its_vector_path, .init = start_eal)
{
	static const char *const models[] = {"net_ice",	  "net_iavf",	  "net_i40e",
					     "net_ixgbe", "net_ixgbe_vf", "net_bnxt"};

	for (size_t i = 0; i < RTE_DIM(models); i++) {
		OPEN(models[i], 0);
		cr_assert_eq(nic.set.conf.txmode.offloads & nic.model->scalar_offloads, 0, "%s",
			     models[i]);
		cr_assert_eq(port.tso_buffers, 0);
		cr_assert_eq(port.tx_checksums,
			     !(nic.model->scalar_offloads & RTE_ETH_TX_OFFLOAD_TCP_CKSUM));
	}
	OPEN("net_virtio", 0);
	cr_assert(port.tso_buffers && port.tx_checksums && port.ipv4_checksum);
}

Test(nics, queues_are_rounded_down_where_the_driver_insists, .init = start_eal)
{
	static const char *const models[] = {"net_mana", "net_vmxnet3", "net_ixgbe_vf"};

	for (size_t i = 0; i < RTE_DIM(models); i++) {
		OPEN(models[i], .queues = 3);
		cr_assert_eq(port.queues, 2, "%s", models[i]);
	}
	OPEN("net_ixgbe", .queues = 3);
	cr_assert_eq(port.queues, 3);
}

Test(nics, the_pool_fills_both_receive_rings_of_vmxnet3, .init = start_eal)
{
	OPEN("net_vmxnet3", .queues = 4, .spare_buffers = 1000);
	cr_assert_geq(rte_mempool_avail_count(port.pool), 1000u + 4 * port.tx_descriptors);
}

Test(nics, an_mtu_is_either_carried_or_refused, .init = start_eal)
{
	struct crag_port_config jumbo = {.mtu = JUMBO_MTU};

	OPEN("net_e1000_em", .mtu = JUMBO_MTU);
	cr_assert(arrives(port.mac, NO_VLAN));

	OPEN("net_gve", .mtu = 4076);
	cr_assert(arrives(port.mac, NO_VLAN));
	if (!nic.model->chains)
		expect_refusal(plug_in("net_gve", jumbo), -EMSGSIZE, "at most 4076");

	OPEN("net_netvsc", 0);
	cr_assert(arrives(port.mac, NO_VLAN));
	expect_refusal(plug_in("net_netvsc", jumbo), -EMSGSIZE, "at most 1500");
}

Test(nics, e1000_is_polled_even_by_engines_that_sleep, .init = start_eal)
{
	OPEN("net_e1000_em", .rx_interrupts = true);
	cr_assert_not(nic.set.conf.intr_conf.rxq);
	OPEN("net_ice", .rx_interrupts = true);
	cr_assert(nic.set.conf.intr_conf.rxq);
}

Test(nics, virtio_user_has_the_same_mac_at_each_start, .init = start_eal)
{
	uint8_t first[6];

	OPEN("net_virtio_user", 0);
	memcpy(first, port.mac, sizeof(first));
	OPEN("net_virtio_user", 0);
	cr_assert_arr_eq(port.mac, first, sizeof(first));
}

Test(nics, a_connectx_leaves_the_kernel_its_mac_and_gives_back_its_mtu, .init = start_with_veth)
{
	struct crag_port_config config =
		plug_in("connectx", (struct crag_port_config){.mtu = 2000});
	struct rte_ether_addr kernels = nic.set.mac;

	open_port(&port, config);
	cr_assert(arrives(port.mac, NO_VLAN));
	cr_assert_not(arrives(kernels.addr_bytes, NO_VLAN));
	cr_assert_eq(crag_interface_mtu("near"), 2000);
	crag_port_close(&port);
	cr_assert_eq(crag_interface_mtu("near"), JUMBO_MTU);

	OPEN("connectx_vf", 0);
	cr_assert_arr_eq(port.mac, kernels.addr_bytes, 6, "its host may allow no other");
}

Test(nics, pfc_that_a_driver_lacks_is_unsupported, .init = start_eal)
{
	const struct crag_flow_control wanted = {.has_pfc = true, .pfc = 1 << 3};

	OPEN("net_ixgbe", 0);
	cr_assert(crag_port_set_flow_control(&port, &wanted, why, sizeof(why)));
	cr_assert_str_eq(port.pfc, "3");

	OPEN("net_i40e", 0);
	cr_assert_not(crag_port_set_flow_control(&port, &wanted, why, sizeof(why)));
	cr_assert_str_eq(port.pfc, "unsupported");

	OPEN("connectx", 0);
	cr_assert_not(crag_port_set_flow_control(&port, &wanted, why, sizeof(why)));
	cr_assert(strstr(why, "dcb pfc"), "%s", why);
}

Test(nics, a_virtual_function_receives_for_the_kernels_groups, .init = start_with_veth)
{
	static const char *const models[] = {"net_iavf", "net_ixgbe_vf", "connectx_vf",
					     "untrusted"};
	unsigned int near = if_nametoindex("near");

	ip("maddress add 01:00:5e:01:02:04 dev far");
	for (size_t i = 0; i < RTE_DIM(models); i++) {
		OPEN(models[i], 0);
		ip("maddress add 01:00:5e:01:02:03 dev near");
		cr_assert(crag_port_accept_groups(&port, near));
		cr_assert(arrives(group, NO_VLAN), "%s", models[i]);
		cr_assert_not(arrives(other_group, NO_VLAN));

		ip("maddress delete 01:00:5e:01:02:03 dev near");
		cr_assert(crag_port_accept_groups(&port, near));
		cr_assert_not(arrives(group, NO_VLAN));
	}
}

Test(nics, a_refusal_of_groups_is_reported_once_and_only_by_a_filter, .init = start_with_veth)
{
	unsigned int near = if_nametoindex("near");

	for (int i = 0; i <= NIC_MAX_GROUPS; i++)
		ip("maddress add 01:00:5e:01:03:%02x dev near", i);
	OPEN("net_iavf", 0);
	cr_assert_not(crag_port_accept_groups(&port, near));
	cr_assert(crag_port_accept_groups(&port, near));

	OPEN("net_ena", 0);
	cr_assert(crag_port_accept_groups(&port, near));
}

Test(nics, a_virtual_function_asks_its_host_for_each_vlan, .init = start_eal)
{
	static const char *const models[] = {"net_iavf", "net_ixgbe_vf", "net_e1000_igb_vf"};

	for (size_t i = 0; i < RTE_DIM(models); i++) {
		OPEN(models[i], 0);
		cr_assert(crag_port_accept_vlans(&port, (uint16_t[]){100, 4094, 100}, 3));
		cr_assert(arrives(port.mac, 100) && arrives(port.mac, 4094), "%s", models[i]);

		cr_assert(crag_port_accept_vlans(&port, (uint16_t[]){5, 100}, 2));
		cr_assert(arrives(port.mac, 5) && !arrives(port.mac, 4094));
		cr_assert_not(crag_port_accept_vlans(&port, (uint16_t[]){5, 6, 100}, 3));
	}
}

Test(nics, virtio_turns_promiscuous_only_for_a_vlan, .init = start_eal)
{
	OPEN("net_virtio", 0);
	cr_assert(crag_port_accept_vlans(&port, NULL, 0));
	cr_assert_not(arrives(other_mac, NO_VLAN));
	cr_assert(crag_port_accept_vlans(&port, (uint16_t[]){100}, 1));
	cr_assert(arrives(port.mac, 100));
}

Test(nics, a_reset_keeps_the_mtu_the_filters_and_the_buffers, .init = start_with_veth)
{
	ip("maddress add 01:00:5e:01:02:03 dev near");
	OPEN("net_iavf", .mtu = JUMBO_MTU, .queues = 2);
	cr_assert(crag_port_accept_mac(&port, other_mac));
	cr_assert(crag_port_accept_vlans(&port, (uint16_t[]){100}, 1));
	cr_assert(crag_port_accept_groups(&port, if_nametoindex("near")));

	unsigned int buffers = rte_mempool_avail_count(port.pool);

	reset();
	cr_assert(crag_port_accept_groups(&port, if_nametoindex("near")));
	cr_assert(arrives(other_mac, 100) && arrives(group, NO_VLAN));
	cr_assert_eq(rte_mempool_avail_count(port.pool), buffers);

	OPEN("net_ice", 0);
	cr_assert_eq(crag_port_set_promiscuous(&port, true), 0);
	reset();
	cr_assert(arrives(other_mac, NO_VLAN));
}

/* Returns the result of the first try that is not put off. */
static int
retry_reset(void)
{
	int err;

	do {
		cr_assert_eq(crag_port_health(&port), CRAG_PORT_WANTS_RESET);
		err = crag_port_reset(&port, why, sizeof(why));
	} while (err == -EAGAIN);
	return err;
}

Test(nics, a_reset_that_is_put_off_is_tried_again_up_to_a_limit, .init = start_eal)
{
	OPEN("slow_to_reset", 0);
	nic_raise(0, RTE_ETH_EVENT_INTR_RESET);
	cr_assert_eq(crag_port_reset(&port, why, sizeof(why)), -EAGAIN);
	cr_assert_not(crag_port_link(&port).up);
	cr_assert_eq(crag_port_set_promiscuous(&port, true), 0);
	cr_assert_eq(retry_reset(), 0, "%s", why);
	cr_assert(crag_port_link(&port).up && arrives(other_mac, NO_VLAN));

	OPEN("absent_host", 0);
	nic_raise(0, RTE_ETH_EVENT_INTR_RESET);
	cr_assert_eq(retry_reset(), -EIO);
	cr_assert_eq(nic.resets, CRAG_PORT_RESET_TRIES);
	cr_assert_eq(crag_port_health(&port), CRAG_PORT_REMOVED);
}

Test(nics, the_watchdog_of_ena_runs, .init = start_eal)
{
	OPEN("net_ena", 0);
	reset();
	reset();
	cr_assert(arrives(port.mac, NO_VLAN));
}

Test(nics, a_removal_or_a_failed_recovery_ends_the_port, .init = start_eal)
{
	OPEN("connectx", 0);
	nic_raise(0, RTE_ETH_EVENT_INTR_RMV);
	cr_assert_eq(crag_port_health(&port), CRAG_PORT_REMOVED);
	cr_assert_not(crag_port_link(&port).up);

	OPEN("net_bnxt", 0);
	nic_raise(0, RTE_ETH_EVENT_ERR_RECOVERING);
	cr_assert_eq(crag_port_health(&port), CRAG_PORT_WORKS);
	nic_raise(0, RTE_ETH_EVENT_RECOVERY_FAILED);
	cr_assert_eq(crag_port_health(&port), CRAG_PORT_REMOVED);
}

/* Null devices always receive. */
Test(nics, a_bond_outlives_a_members_reset_and_all_removals_but_the_last, .init = start_eal)
{
	const uint16_t members[] = {add_device("net_null0", ""), add_device("net_null1", "")};
	struct rte_mbuf *frame;

	open_port(&port, (struct crag_port_config){.members = members, .member_count = 2});
	reset();
	while (!crag_port_link(&port).up)
		sched_yield();
	cr_assert_eq(rte_eth_rx_burst(port.id, 0, &frame, 1), 1);

	nic_raise(members[0], RTE_ETH_EVENT_INTR_RMV);
	cr_assert_eq(crag_port_health(&port), CRAG_PORT_WORKS);
	cr_assert(crag_port_fail_over(&port));
	cr_assert_eq(port.active_member, 1);
	nic_raise(members[1], RTE_ETH_EVENT_INTR_RMV);
	cr_assert_eq(crag_port_health(&port), CRAG_PORT_REMOVED);
}

/* The test NIC and its twin, which is port 1. Null devices lie beneath them, and always receive. */
static void
open_bond(const char *model, uint16_t first)
{
	cr_assert_eq(add_device("net_null0", ""), 0);
	cr_assert_eq(add_device("net_null1", ""), 1);
	cr_assert_eq(rte_eth_macaddr_get(first, &first_members_mac), 0);
	nic_become(model);
	nic.has_twin = true;
	open_port(&port, (struct crag_port_config){.members = (uint16_t[]){first, !first},
						   .member_count = 2});
}

/* Returns the id of the member that it uses. */
static uint16_t
await_bond(void)
{
	struct rte_mbuf *frame;

	while (!crag_port_link(&port).up)
		sched_yield();
	crag_port_fail_over(&port);
	cr_assert_eq(rte_eth_rx_burst(port.id, 0, &frame, 1), 1);
	rte_pktmbuf_free(frame);
	return port.members[port.active_member].id;
}

static bool
has_ports_mac(uint16_t id)
{
	struct rte_ether_addr mac;

	return !rte_eth_macaddr_get(id, &mac) && !memcmp(&mac, port.mac, sizeof(mac));
}

Test(nics, a_bond_goes_on_without_a_member_whose_reset_fails, .init = start_eal)
{
	open_bond("beyond_repair", 0);
	nic_raise(0, RTE_ETH_EVENT_INTR_RESET);
	cr_assert_eq(retry_reset(), -EIO);
	cr_assert(strstr(why, "net_null0"), "%s", why);

	cr_assert_eq(crag_port_health(&port), CRAG_PORT_WORKS);
	cr_assert_eq(await_bond(), 1);
	cr_assert(has_ports_mac(1));
	cr_assert(crag_port_set_flow_control(&port, &(struct crag_flow_control){0}, why,
					     sizeof(why)));
}

Test(nics, a_bond_works_while_a_members_reset_is_put_off_and_then_takes_it_back, .init = start_eal)
{
	open_bond("slow_to_reset", 0);
	nic_raise(0, RTE_ETH_EVENT_INTR_RESET);
	cr_assert_eq(crag_port_reset(&port, why, sizeof(why)), -EAGAIN);
	cr_assert_eq(await_bond(), 1);
	cr_assert_eq(crag_port_reset(&port, why, sizeof(why)), -EAGAIN);
	cr_assert(crag_port_link(&port).up, "a try must not stop the other member");

	cr_assert_eq(retry_reset(), 0, "%s", why);
	cr_assert(nic.started && crag_port_link(&port.members[0]).up);
}

Test(nics, a_bond_leaves_a_removed_member_out_of_a_reset, .init = start_eal)
{
	open_bond("beyond_repair", 0);
	nic_raise(0, RTE_ETH_EVENT_INTR_RESET);
	nic_raise(0, RTE_ETH_EVENT_RECOVERY_FAILED);
	nic_raise(1, RTE_ETH_EVENT_INTR_RESET);

	cr_assert_eq(retry_reset(), 0, "%s", why);
	cr_assert(!nic.resets && !nic.started);
	cr_assert_eq(await_bond(), 1);
}

Test(nics, a_bond_of_connectx_ports_leaves_the_kernel_its_mac, .init = start_eal)
{
	open_bond("connectx", 0);

	cr_assert_arr_neq(port.mac, first_members_mac.addr_bytes, 6);
	cr_assert(has_ports_mac(0));
}

Test(nics, the_member_that_replaces_a_removed_one_gets_the_filters, .init = start_eal)
{
	open_bond("net_ice", 1);
	cr_assert_eq(await_bond(), 1);
	nic.set.all_multicast = false;

	nic_raise(1, RTE_ETH_EVENT_RECOVERY_FAILED);
	while (!crag_port_fail_over(&port))
		sched_yield();

	cr_assert(has_ports_mac(0) && nic.set.all_multicast);
}
