/* SPDX-License-Identifier: BSD-3-Clause */
/* The ethdev calls of the test NIC. The device beneath it is set up once, and then left running. */
#include "nic.h"

#include <dlfcn.h>
#include <net/if.h>
#include <rte_cycles.h>
#include <rte_dev.h>
#include <rte_timer.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define MAX_QUEUES 8
#define MAX_MTU 9000
#define RING_SIZE 1024
#define RESET_US 200000

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))
/* Leaves other ports to DPDK. */
#define IN_ANY_STATE(function, ...)                                                                \
	do {                                                                                       \
		if (id || !nic.model)                                                              \
			return REAL(function)(__VA_ARGS__);                                        \
	} while (0)
/* Begins each call that would reach into the driver's state. */
#define ONLY_TEST_NIC(function, ...)                                                               \
	do {                                                                                       \
		IN_ANY_STATE(function, __VA_ARGS__);                                               \
		RTE_VERIFY(!nic.torn_down);                                                        \
	} while (0)

struct nic nic;

static struct rte_ether_addr own_mac = {{0x00, 0x00, 0x5e, 0x00, 0x53, 0x01}};
static bool runs_beneath;
static struct rte_mempool *pool;
static struct rte_mbuf *in_rings[2 * MAX_QUEUES * RING_SIZE];
static unsigned int ring_buffers;
static struct rte_timer watchdog;

static void
power_on(void)
{
	nic.set = (struct nic_settings){.mac = own_mac, .mtu = RTE_ETHER_MTU};
	nic.dead = nic.torn_down = false;
	nic.resets = 0;
}

void
nic_become(const char *name)
{
	nic.model = nic_model_named(name);
	if (nic.model->random_mac)
		rte_eth_random_addr(own_mac.addr_bytes);
	power_on();
}

__attribute__((constructor)) static void
become_from_environment(void)
{
	const char *name = getenv("CRAG_TEST_NIC");

	if (name)
		nic_become(name);
}

int
rte_eth_dev_info_get(uint16_t id, struct rte_eth_dev_info *info)
{
	static const struct rte_eth_desc_lim ring = {.nb_max = RING_SIZE, .nb_align = 1};
	static uint32_t flags;

	if (id == 1 && nic.has_twin && !REAL(rte_eth_dev_info_get)(id, info)) {
		info->driver_name = nic.model->driver ?: nic.model->name;
		return 0;
	}
	ONLY_TEST_NIC(rte_eth_dev_info_get, id, info);

	int err = REAL(rte_eth_dev_info_get)(id, info);

	flags = nic.model->reports_removal ? RTE_ETH_DEV_INTR_RMV : 0;
	info->dev_flags = &flags;
	info->driver_name = nic.model->driver ?: nic.model->name;
	info->if_index = if_nametoindex(nic.model->kernel_interface ?: "");
	info->max_rx_queues = info->max_tx_queues = RTE_MIN(info->max_rx_queues, MAX_QUEUES);
	info->max_mtu = MAX_MTU;
	info->max_rx_pktlen = MAX_MTU + RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN;
	info->rx_desc_lim = info->tx_desc_lim = ring;
	info->rx_offload_capa = RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
	info->tx_offload_capa = RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM |
				RTE_ETH_TX_OFFLOAD_TCP_CKSUM | RTE_ETH_TX_OFFLOAD_TCP_TSO |
				RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
	return err;
}

const char *
rte_dev_bus_info(const struct rte_device *device)
{
	bool is_bond = strstr(rte_dev_name(device), "bond");

	return nic.model && !is_bond ? nic.model->bus_info : REAL(rte_dev_bus_info)(device);
}

int
rte_eth_dev_configure(uint16_t id, uint16_t rx, uint16_t tx, const struct rte_eth_conf *conf)
{
	ONLY_TEST_NIC(rte_eth_dev_configure, id, rx, tx, conf);
	if (nic.started || (nic.model->power_of_two_queues && !rte_is_power_of_2(rx)))
		return -EINVAL;
	nic.set.conf = *conf;
	nic.set.queues = rx;
	return runs_beneath ? 0
			    : REAL(rte_eth_dev_configure)(id, rx, tx, &(struct rte_eth_conf){0});
}

int
rte_eth_dev_set_mtu(uint16_t id, uint16_t mtu)
{
	ONLY_TEST_NIC(rte_eth_dev_set_mtu, id, mtu);
	if (nic.model->fixed_mtu)
		return -ENOTSUP;
	nic.set.mtu = mtu;

	struct ifreq request = {.ifr_mtu = mtu};
	int sock = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	snprintf(request.ifr_name, IF_NAMESIZE, "%s", nic.model->kernel_interface ?: "");
	ioctl(sock, SIOCSIFMTU, &request);
	close(sock);
	return 0;
}

int
rte_eth_rx_queue_setup(uint16_t id, uint16_t queue, uint16_t size, unsigned int socket,
		       const struct rte_eth_rxconf *conf, struct rte_mempool *buffers)
{
	ONLY_TEST_NIC(rte_eth_rx_queue_setup, id, queue, size, socket, conf, buffers);

	unsigned int room = rte_pktmbuf_data_room_size(buffers) - RTE_PKTMBUF_HEADROOM;

	pool = buffers;
	ring_buffers = nic.set.queues * size * (nic.model->two_rx_rings ? 2 : 1);
	nic.set.piece = nic.model->power_of_two_buffers ? rte_align32prevpow2(room)
							: nic.model->largest_piece ?: room;
	nic.set.rx_queues_made++;
	if (runs_beneath)
		return 0;
	return REAL(rte_eth_rx_queue_setup)(id, queue, size, socket, conf, buffers)
		       ?: rte_eth_add_rx_callback(id, queue, nic_receive, NULL) ? 0
										: -rte_errno;
}

int
rte_eth_tx_queue_setup(uint16_t id, uint16_t queue, uint16_t size, unsigned int socket,
		       const struct rte_eth_txconf *conf)
{
	ONLY_TEST_NIC(rte_eth_tx_queue_setup, id, queue, size, socket, conf);
	nic.set.tx_queues_made++;
	if (runs_beneath)
		return 0;
	return REAL(rte_eth_tx_queue_setup)(id, queue, size, socket, conf)
		       ?: rte_eth_add_tx_callback(id, queue, nic_transmit, NULL) ? 0
										 : -rte_errno;
}

static struct rte_eth_dev *
find_device(void)
{
	char name[RTE_ETH_NAME_MAX_LEN];

	return rte_eth_dev_get_name_by_port(0, name) ? NULL : rte_eth_dev_allocated(name);
}

static void
on_watchdog(struct rte_timer *timer __rte_unused, void *unused __rte_unused)
{
	if (nic.dead)
		REAL(rte_eth_dev_callback_process)(find_device(), RTE_ETH_EVENT_INTR_RESET, NULL);
}

int
rte_eth_dev_callback_process(struct rte_eth_dev *dev, enum rte_eth_event_type event, void *result)
{
	bool resets = event == RTE_ETH_EVENT_INTR_RESET;

	if (nic.model && (resets || event == RTE_ETH_EVENT_INTR_RMV)) {
		nic.dead = true;
		if (resets ? nic.model->watchdog : !nic.set.conf.intr_conf.rmv)
			return 0;
	}
	return REAL(rte_eth_dev_callback_process)(dev, event, result);
}

int
rte_eth_dev_start(uint16_t id)
{
	ONLY_TEST_NIC(rte_eth_dev_start, id);
	if (!nic.set.queues || nic.set.rx_queues_made < nic.set.queues ||
	    nic.set.tx_queues_made < nic.set.queues)
		return -EINVAL;

	int err = runs_beneath ? 0 : REAL(rte_eth_dev_start)(id);

	runs_beneath = !err;
	err = err ?: rte_pktmbuf_alloc_bulk(pool, in_rings, ring_buffers);
	nic.started = !err;
	if (!err && nic.model->watchdog) {
		rte_timer_subsystem_init();
		rte_timer_reset(&watchdog, rte_get_timer_hz() / 100, PERIODICAL, rte_lcore_id(),
				on_watchdog, NULL);
	}
	return err;
}

int
rte_eth_dev_stop(uint16_t id)
{
	IN_ANY_STATE(rte_eth_dev_stop, id);
	if (!atomic_exchange(&nic.started, false))
		return 0;
	if (nic.model->watchdog)
		rte_timer_stop_sync(&watchdog);
	rte_pktmbuf_free_bulk(in_rings, ring_buffers);
	return 0;
}

/* It takes a while, as on hardware, in which an engine that is not held would poll. */
int
rte_eth_dev_reset(uint16_t id)
{
	IN_ANY_STATE(rte_eth_dev_reset, id);
	rte_eth_dev_stop(id);
	nic.torn_down = true;
	if (nic.resets++ < nic.model->reset_delays)
		return -EAGAIN;
	usleep(RESET_US);
	if (!nic.model->reset_error)
		power_on();
	return nic.model->reset_error;
}

int
rte_eth_dev_close(uint16_t id)
{
	IN_ANY_STATE(rte_eth_dev_close, id);
	runs_beneath = false;
	return REAL(rte_eth_dev_stop)(id) ?: REAL(rte_eth_dev_close)(id);
}

int
rte_eth_link_get_nowait(uint16_t id, struct rte_eth_link *link)
{
	ONLY_TEST_NIC(rte_eth_link_get_nowait, id, link);
	return REAL(rte_eth_link_get_nowait)(id, link);
}

int
rte_eth_stats_get(uint16_t id, struct rte_eth_stats *stats)
{
	ONLY_TEST_NIC(rte_eth_stats_get, id, stats);
	return REAL(rte_eth_stats_get)(id, stats);
}

int
rte_eth_xstats_get(uint16_t id, struct rte_eth_xstat *stats, unsigned int count)
{
	ONLY_TEST_NIC(rte_eth_xstats_get, id, stats, count);
	return REAL(rte_eth_xstats_get)(id, stats, count);
}

int
rte_eth_macaddr_get(uint16_t id, struct rte_ether_addr *mac)
{
	ONLY_TEST_NIC(rte_eth_macaddr_get, id, mac);
	*mac = nic.set.mac;
	return 0;
}

int
rte_eth_dev_default_mac_addr_set(uint16_t id, struct rte_ether_addr *mac)
{
	ONLY_TEST_NIC(rte_eth_dev_default_mac_addr_set, id, mac);
	if (nic.model->trust == NIC_NO_FILTERS)
		return -ENOTSUP;
	nic.set.mac = *mac;
	return 0;
}

static int
open_filter(bool *mode)
{
	*mode = nic.model->trust == NIC_TRUSTED;
	return nic.model->trust == NIC_NO_FILTERS ? -ENOTSUP
	       : nic.model->trust == NIC_REFUSED  ? -EAGAIN
						  : 0;
}

int
rte_eth_promiscuous_enable(uint16_t id)
{
	ONLY_TEST_NIC(rte_eth_promiscuous_enable, id);
	return open_filter(&nic.set.promiscuous);
}

int
rte_eth_promiscuous_disable(uint16_t id)
{
	ONLY_TEST_NIC(rte_eth_promiscuous_disable, id);
	nic.set.promiscuous = false;
	return 0;
}

int
rte_eth_promiscuous_get(uint16_t id)
{
	ONLY_TEST_NIC(rte_eth_promiscuous_get, id);
	return nic.set.promiscuous;
}

int
rte_eth_allmulticast_enable(uint16_t id)
{
	ONLY_TEST_NIC(rte_eth_allmulticast_enable, id);
	return open_filter(&nic.set.all_multicast);
}

int
rte_eth_dev_set_mc_addr_list(uint16_t id, struct rte_ether_addr *groups, uint32_t count)
{
	ONLY_TEST_NIC(rte_eth_dev_set_mc_addr_list, id, groups, count);
	if (nic.model->trust == NIC_NO_FILTERS)
		return -ENOTSUP;
	if (count > NIC_MAX_GROUPS)
		return -EINVAL;
	memcpy(nic.set.groups, groups, count * sizeof(*groups));
	nic.set.group_count = count;
	return 0;
}

int
rte_eth_dev_vlan_filter(uint16_t id, uint16_t vlan, int on)
{
	struct nic_settings *set = &nic.set;

	ONLY_TEST_NIC(rte_eth_dev_vlan_filter, id, vlan, on);
	if (!(set->conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_VLAN_FILTER))
		return -ENOSYS;
	for (unsigned int i = 0; i < set->vlan_count; i++)
		if (set->vlans[i] == vlan)
			set->vlans[i] = set->vlans[--set->vlan_count];
	if (on && set->vlan_count == NIC_MAX_VLANS)
		return -EIO;
	if (on)
		set->vlans[set->vlan_count++] = vlan;
	return 0;
}

int
rte_eth_dev_flow_ctrl_get(uint16_t id, struct rte_eth_fc_conf *conf)
{
	ONLY_TEST_NIC(rte_eth_dev_flow_ctrl_get, id, conf);
	*conf = (struct rte_eth_fc_conf){.mode = RTE_ETH_FC_NONE};
	return 0;
}

int
rte_eth_dev_priority_flow_ctrl_set(uint16_t id, struct rte_eth_pfc_conf *conf)
{
	ONLY_TEST_NIC(rte_eth_dev_priority_flow_ctrl_set, id, conf);
	return nic.model->pfc_error;
}
