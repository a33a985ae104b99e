/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens DPDK's virtual devices as ports, and passes frames through them. */
#include "port/port.h"

#include <linux/bpf.h>
#include <rte_ethdev.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fixture.h"
#include "roce/wire/headers.h"

static const uint8_t chosen_mac[6] = {0x02, 0xc4, 0xa6, 0, 0, 1};
static struct crag_port near, far;

TestSuite(port, .timeout = 30);

static uint16_t
add_memif(const char *name, const char *args)
{
	char all[128];

	snprintf(all, sizeof(all), "socket=crag-port-test-%d,%s", getpid(), args);
	return add_device(name, all);
}

static void
await_link(const struct crag_port *port, bool up)
{
	while (crag_port_link(port).up != up)
		sched_yield();
}

/* Sends a frame that fills the MTU, and checks that it arrives in one buffer. */
static void
pass_frame(const struct crag_port *from, const struct crag_port *to, uint16_t queue)
{
	struct rte_mbuf *buffer;
	uint8_t frame[CRAG_ETH_LEN + JUMBO_MTU];
	uint16_t length = CRAG_ETH_LEN + from->mtu;

	for (size_t i = 0; i < sizeof(frame); i++)
		frame[i] = i % 251;
	memcpy(frame, to->mac, 6);
	memcpy(frame + 6, from->mac, 6);
	crag_put16(frame + 12, TEST_ETHERTYPE);
	/* A memif client hands its server buffers only when it polls. */
	cr_assert_eq(rte_eth_rx_burst(to->id, queue, &buffer, 1), 0);
	buffer = rte_pktmbuf_alloc(from->pool);
	memcpy(rte_pktmbuf_append(buffer, length), frame, length);
	cr_assert_eq(rte_eth_tx_burst(from->id, queue, &buffer, 1), 1);
	while (!rte_eth_rx_burst(to->id, queue, &buffer, 1))
		sched_yield();
	cr_assert_eq(buffer->data_len, length);
	cr_assert_arr_eq(rte_pktmbuf_mtod(buffer, void *), frame, length);
	rte_pktmbuf_free(buffer);
}

Test(port, a_mac_is_the_ports_own_unless_its_driver_drew_it, .init = start_eal)
{
	static const char *const devices[][2] = {
		{"net_null0", ""}, {"net_null0", "copy=1"}, {"net_null1", ""}};
	struct rte_ether_addr macs[RTE_DIM(devices)];

	for (size_t i = 0; i < RTE_DIM(devices); i++) {
		open_port(&near,
			  (struct crag_port_config){.id = add_device(devices[i][0], devices[i][1]),
						    .queues = 1});
		memcpy(&macs[i], near.mac, sizeof(macs[i]));
		cr_assert(rte_is_valid_assigned_ether_addr(&macs[i]));
		crag_port_close(&near);
		cr_assert_eq(rte_eal_hotplug_remove("vdev", devices[i][0]), 0);
	}
	cr_assert(rte_is_same_ether_addr(&macs[0], &macs[1]));
	cr_assert_not(rte_is_same_ether_addr(&macs[0], &macs[2]));
	open_port(&near, (struct crag_port_config){
				 .id = add_memif("net_memif0", "role=server,mac=02:c4:a6:00:00:01"),
				 .queues = 1});
	cr_assert_arr_eq(near.mac, chosen_mac, 6);
	crag_port_close(&near);
}

Test(port, defaults_suit_any_roce_frame, .init = start_eal)
{
	open_port(&near, (struct crag_port_config){.id = add_device("net_null0", ""), .queues = 1});
	cr_assert_eq(near.mtu, CRAG_PORT_DEFAULT_MTU);
	cr_assert_str_eq(near.name, "net_null0");
	cr_assert_str_eq(near.driver, "net_null");
	cr_assert_str_empty(near.kernel_interface);
	cr_assert_not(near.ipv4_checksum);
	cr_assert(crag_port_link(&near).up);
	cr_assert_geq(rte_pktmbuf_data_room_size(near.pool), RTE_PKTMBUF_HEADROOM + CRAG_MAX_FRAME);

	crag_port_close(&near);
	cr_assert_not(rte_eth_dev_is_valid_port(near.id));
	cr_assert_null(rte_mempool_lookup("crag_port0"));
}

Test(port, spare_buffers_remain_when_the_rings_are_full, .init = start_eal)
{
	static struct rte_mbuf *spare[8192];

	open_port(&near, (struct crag_port_config){.id = add_device("net_ring0", ""),
						   .queues = 4,
						   .spare_buffers = RTE_DIM(spare)});
	for (unsigned int queue = 0; queue < near.queues; queue++) {
		do
			spare[0] = rte_pktmbuf_alloc(near.pool);
		while (spare[0] && rte_eth_tx_burst(near.id, queue, spare, 1));
	}
	cr_assert_eq(rte_pktmbuf_alloc_bulk(near.pool, spare, RTE_DIM(spare)), 0);
}

Test(port, every_queue_carries_jumbo_frames, .init = start_eal)
{
	open_port(&near, (struct crag_port_config){.id = add_device("net_ring0", ""),
						   .mtu = JUMBO_MTU,
						   .queues = 3,
						   .mac = chosen_mac});
	cr_assert_eq(near.queues, 3);
	cr_assert_eq(crag_port_link(&near).speed_mbps, 0, "a ring has no speed, whatever it says");
	cr_assert_arr_eq(near.mac, chosen_mac, 6);
	for (unsigned int queue = 0; queue < near.queues; queue++)
		pass_frame(&near, &near, queue);
}

Test(port, refusals_name_a_cure_and_leave_the_port_usable, .init = start_eal)
{
	static const uint8_t group[6] = {0x01, 0, 0x5e, 0, 0, 1};
	uint16_t id = add_device("net_null0", "");

	expect_refusal((struct crag_port_config){.id = id + 1}, -ENODEV, "--vdev");
	expect_refusal((struct crag_port_config){.id = id, .mtu = 20}, -EMSGSIZE, "from 68");
	expect_refusal((struct crag_port_config){.id = id, .mtu = 70000}, -EMSGSIZE, "from 68");
	expect_refusal((struct crag_port_config){.id = id, .mac = group}, -EINVAL, "unicast");
	expect_refusal((struct crag_port_config){.id = add_device("net_ring0", ""),
						 .spare_buffers = 1 << 20},
		       -ENOMEM, "-m");
	open_port(&near, (struct crag_port_config){.id = id});
}

Test(port, memif_carries_jumbo_frames_once_both_ends_are_there, .init = start_eal)
{
	struct crag_port_config config = {.mtu = JUMBO_MTU, .queues = 2};

	config.id = add_memif("net_memif0", "role=server");
	open_port(&near, config);
	cr_assert_eq(near.queues, 1);
	cr_assert_not(crag_port_link(&near).up);

	config.id = add_memif("net_memif1", "role=client,bsize=8192");
	open_port(&far, config);
	await_link(&near, true);
	await_link(&far, true);
	pass_frame(&near, &far, 0);
	pass_frame(&far, &near, 0);
}

Test(port, a_memif_client_needs_large_buffers_and_a_server, .init = start_eal)
{
	uint16_t id = add_memif("net_memif0", "role=client");

	expect_refusal((struct crag_port_config){.id = id, .mtu = JUMBO_MTU}, -EMSGSIZE,
		       "bsize=8192");
	cr_assert_lt(crag_port_open(&(struct crag_port_config){.id = id}, &near, why, sizeof(why)),
		     0);
	cr_assert(strstr(why, "role=server first"), "%s", why);
}

Test(port, af_packet_follows_its_kernel_interface, .init = start_with_veth)
{
	struct crag_port_config config = {.mtu = JUMBO_MTU, .queues = 2};

	config.id = add_device("net_af_packet0", "iface=near,framesz=8192,blocksz=8192");
	open_port(&near, config);
	config.id = add_device("net_af_packet1", "iface=far,framesz=8192,blocksz=8192");
	open_port(&far, config);
	cr_assert_str_eq(near.kernel_interface, "near");
	cr_assert_arr_eq(near.mac, "\x06\0\0\0\0\x01", 6, "the MAC must differ from the veth's");
	cr_assert(near.promiscuous);
	await_link(&near, true);
	pass_frame(&near, &far, 0);

	ip("link set far down");
	await_link(&near, false);
}

/* libxdp never frees the program that it loads. */
const char *__lsan_default_suppressions(void); /* NOLINT(bugprone-reserved-identifier) */

const char *
__lsan_default_suppressions(void) /* NOLINT(bugprone-reserved-identifier) */
{
	return "leak:libxdp.so\nleak:libbpf.so\n";
}

static bool
may_load_bpf(void)
{
	union bpf_attr map = {
		.map_type = BPF_MAP_TYPE_XSKMAP, .key_size = 4, .value_size = 4, .max_entries = 1};
	union bpf_attr first = {.start_id = 0};
	int fd = (int)syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof(map));

	if (fd < 0)
		return false;
	close(fd);
	/* Only the real root may list programs. */
	return !syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &first, sizeof(first)) || errno == ENOENT;
}

static void
require_af_xdp(void)
{
	int probe = socket(AF_XDP, SOCK_RAW, 0);

	if (probe < 0 || !may_load_bpf())
		cr_skip_test("AF_XDP needs a kernel that has it, and the real root");
	close(probe);
}

Test(port, af_xdp_must_cover_every_queue_unless_it_names_its_first, .init = start_with_veth)
{
	struct crag_port_config config = {0};

	require_af_xdp();
	ip("link add wide up numrxqueues 4 numtxqueues 4 type veth peer other numrxqueues 4 "
	   "numtxqueues 4");
	config.id = add_device("net_af_xdp0", "iface=wide");
	expect_refusal(config, -EINVAL, "port = wide instead, or run `ethtool -L wide combined 1`");
	config.id = add_device("net_af_xdp1", "iface=wide,start_queue=3");
	open_port(&near, config);
	crag_port_close(&near);
}

Test(port, af_xdp_receives_into_a_pool_of_its_own, .init = start_with_veth)
{
	struct crag_port_config config = {.mtu = 3510};

	require_af_xdp();
	ip("link set far mtu 1500");
	config.id = add_device("net_af_xdp0", "iface=near");
	expect_refusal(config, -EMSGSIZE, "at most 3502, which allows RoCE MTU 2048");
	config.mtu = 1500;
	open_port(&near, config);
	cr_assert_not_null(near.driver_pool);

	config.id = add_device("net_af_packet0", "iface=far");
	open_port(&far, config);
	await_link(&near, true);
	await_link(&far, true);
	pass_frame(&near, &far, 0);
	pass_frame(&far, &near, 0);

	crag_port_close(&near);
	cr_assert_null(rte_mempool_lookup("crag_driver0"));
}

Test(port, af_packet_refuses_what_would_lose_frames, .init = start_with_veth)
{
	struct crag_port_config config = {.mtu = JUMBO_MTU, .queues = 1};

	config.id = add_device("net_af_packet0", "iface=near");
	expect_refusal(config, -EMSGSIZE, "framesz=8192,blocksz=8192");

	config.id = add_device("net_af_packet1", "iface=near,qpairs=2");
	expect_refusal(config, -EINVAL, "add lcores");

	ip("link set far mtu 1500");
	config.id = add_device("net_af_packet2", "iface=far,framesz=8192,blocksz=8192");
	expect_refusal(config, -EMSGSIZE, "ip link set far mtu 4200");
}

Test(port, pcap_needs_an_interface_that_carries_its_mtu, .init = start_with_veth)
{
	struct crag_port_config config = {.mtu = JUMBO_MTU};

	ip("link set near mtu 1500");
	config.id = add_device("net_pcap0", "iface=near");
	expect_refusal(config, -EMSGSIZE, "ip link set near mtu 4200");
	config.mtu = 1500;
	open_port(&near, config);
	crag_port_close(&near);
}

Test(port, a_tap_port_leaves_the_mac_to_its_kernel_interface, .init = start_with_veth)
{
	if (access("/dev/net/tun", R_OK | W_OK))
		cr_skip_test("this needs /dev/net/tun");
	open_port(&near, (struct crag_port_config){
				 .id = add_device("net_tap0", "iface=tap0,mac=02:c4:a6:00:00:01")});
	cr_assert_arr_eq(near.mac, "\x06\xc4\xa6\0\0\x01", 6);
	crag_port_close(&near);
}
