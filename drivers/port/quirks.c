/* SPDX-License-Identifier: BSD-3-Clause */
/* Where a driver differs from what the ethdev interface promises. */
#include <errno.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <rte_common.h>
#include <rte_dev.h>
#include <rte_ethdev.h>
#include <rte_kvargs.h>
#include <rte_mbuf.h>
#include <rte_version.h>
#include <stdlib.h>

#include "port/private.h"

#define MEMIF_DEFAULT_BSIZE 2048
#define MEMIF_DEFAULT_RSIZE 10
#define MEMIF_MAX_RSIZE 14
#define AF_PACKET_DEFAULT_FRAMESZ 2048
/* The kernel starts a received frame's network header at this offset in its slot. */
#define AF_PACKET_NETWORK_OFFSET TPACKET_ALIGN(TPACKET2_HDRLEN + 16)
/* The kernel takes no chunk above a page, and a chunk is a whole object of the pool. */
#define AF_XDP_BUFFER_SIZE                                                                         \
	(4096 - sizeof(struct rte_mbuf) - RTE_MEMPOOL_ALIGN - RTE_PKTMBUF_HEADROOM)
#define AF_XDP_KERNEL_HEADROOM 256
/* Its fill, receive, transmit and completion rings. */
#define AF_XDP_RING_BUFFERS (4 * 2048)
/* A receive buffer is a page at most, and begins with two bytes of padding. */
#define GVE_BUFFER_SIZE (4096 - 2)

static unsigned int
number_argument(const struct port_setup *setup, const char *key, unsigned int fallback)
{
	const char *text = rte_kvargs_get(setup->args, key);

	return text ? strtoul(text, NULL, 10) : fallback;
}

static bool
argument_is(const struct port_setup *setup, const char *key, const char *value)
{
	const char *text = rte_kvargs_get(setup->args, key);

	return text && !strcmp(text, value);
}

static int
prepare_memif(struct port_setup *setup)
{
	unsigned int bsize = number_argument(setup, "bsize", MEMIF_DEFAULT_BSIZE);
	unsigned int rsize = number_argument(setup, "rsize", MEMIF_DEFAULT_RSIZE);
	unsigned int frame = port_frame_size(setup->port);

	/* The client lays out the buffers of both ends; a server cannot learn their size. */
	if (argument_is(setup, "role", "server"))
		return 0;
	if (argument_is(setup, "zero-copy", "yes")) {
		setup->ring_buffers = 2u << RTE_MIN(rsize, (unsigned int)MEMIF_MAX_RSIZE);
		return 0;
	}
	if (bsize < frame)
		return crag_port_refuse(setup, -EMSGSIZE,
					"MTU %u does not fit its buffers of %u bytes, and a full "
					"ring would corrupt frames: add bsize=%u to its --vdev",
					setup->port->mtu, bsize, rte_align32pow2(frame));
	return 0;
}

static int
check_kernel_mtu(struct port_setup *setup)
{
	const struct crag_port *port = setup->port;

	if (!*port->kernel_interface)
		return 0;

	int mtu = crag_interface_mtu(port->kernel_interface);

	if (mtu < 0)
		return crag_port_refuse(setup, mtu,
					"cannot ask about %s (%s): give iface= an interface of "
					"this network namespace",
					port->kernel_interface, strerror(-mtu));
	if ((unsigned int)mtu < port->mtu)
		return crag_port_refuse(setup, -EMSGSIZE,
					"MTU %u does not fit %s (MTU %d): run `ip link set %s mtu "
					"%u`, or use a smaller MTU",
					port->mtu, port->kernel_interface, mtu,
					port->kernel_interface, port->mtu);
	return 0;
}

static int
prepare_af_packet(struct port_setup *setup)
{
	unsigned int framesz = number_argument(setup, "framesz", AF_PACKET_DEFAULT_FRAMESZ);
	unsigned int needed = AF_PACKET_NETWORK_OFFSET + CRAG_VLAN_LEN + setup->port->mtu;

	if (framesz < needed)
		return crag_port_refuse(setup, -EMSGSIZE,
					"MTU %u does not fit its slots of %u bytes: add "
					"framesz=%u,blocksz=%u to its --vdev",
					setup->port->mtu, framesz, rte_align32pow2(needed),
					rte_align32pow2(needed));
	/* The driver insists on buffers as large as its slots, whatever the MTU. */
	setup->buffer_size = RTE_MAX(setup->buffer_size, framesz);
	return check_kernel_mtu(setup);
}

/* One who names the first queue has also told the NIC which frames to put there. */
static int
check_xdp_queues(struct port_setup *setup)
{
	const char *name = setup->port->kernel_interface;
	unsigned int bound = number_argument(setup, "queue_count", 1);
	unsigned int all = crag_interface_queues(name).receive;

	if (bound >= all || rte_kvargs_get(setup->args, "start_queue"))
		return 0;
	return crag_port_refuse(setup, -EINVAL,
				"it would receive from only %u of the %u queues of %s: set port = "
				"%s instead, or run `ethtool -L %s combined %u`",
				bound, all, name, name, name, bound);
}

static int
prepare_af_xdp(struct port_setup *setup)
{
	unsigned int most =
		AF_XDP_BUFFER_SIZE - AF_XDP_KERNEL_HEADROOM - CRAG_ETH_LEN - CRAG_VLAN_LEN;

	if (setup->port->mtu > most)
		return crag_port_refuse(setup, -EMSGSIZE,
					"a frame of MTU %u does not fit a page: use at most %u, "
					"which allows RoCE MTU 2048, or set port = %s instead",
					setup->port->mtu, most, setup->port->kernel_interface);
	setup->driver_buffer_size = AF_XDP_BUFFER_SIZE;
	setup->ring_buffers = AF_XDP_RING_BUFFERS;
	return check_xdp_queues(setup);
}

/* The NIC uses the largest power of two that fits a buffer, and splits a frame that is longer. */
static int
prepare_e1000(struct port_setup *setup)
{
	setup->buffer_size =
		RTE_MAX(setup->buffer_size,
			rte_align32pow2(port_frame_size(setup->port) + RTE_ETHER_CRC_LEN));
	return 0;
}

/* Before DPDK 23.07 the driver passes each piece of a longer frame as a frame of its own. */
static int
prepare_gve(struct port_setup *setup)
{
	unsigned int most = GVE_BUFFER_SIZE - CRAG_ETH_LEN - CRAG_VLAN_LEN;

	if (RTE_VERSION < RTE_VERSION_NUM(23, 7, 0, 0) && setup->port->mtu > most)
		return crag_port_refuse(setup, -EMSGSIZE,
					"a frame of MTU %u does not fit its buffers: use at most "
					"%u, or DPDK 23.07 or later",
					setup->port->mtu, most);
	return 0;
}

/* The driver gives the kernel's interface the port's MTU, and leaves it so. */
static int
prepare_mlx5(struct port_setup *setup)
{
	struct crag_port *port = setup->port;
	struct rte_eth_dev_info info;
	char name[IF_NAMESIZE];

	if (!rte_eth_dev_info_get(port->id, &info) && if_indextoname(info.if_index, name)) {
		port->kernel_ifindex = info.if_index;
		port->kernel_mtu = crag_interface_mtu(name);
	}
	return 0;
}

/*
 * A virtual function's host may allow only the MAC that it has assigned. Within a virtual machine,
 * only the PCI id tells the two kinds of function apart.
 */
static bool
is_physical_connectx(const struct crag_port *port)
{
	static const unsigned long virtual_ids[] = {0x1014, 0x1016, 0x1018, 0x101a,
						    0x101c, 0x101e, 0xa2d3};
	struct rte_eth_dev_info info;
	const char *bus =
		rte_eth_dev_info_get(port->id, &info) ? NULL : rte_dev_bus_info(info.device);
	const char *id = bus ? strstr(bus, "device_id=") : NULL;

	for (size_t i = 0; id && i < RTE_DIM(virtual_ids); i++)
		if (strtoul(id + strlen("device_id="), NULL, 16) == virtual_ids[i])
			return false;
	return id;
}

/* For all-multicast the driver sets a flag of the kernel's interface, and hears no refusal. */
static bool
is_virtual_connectx(const struct crag_port *port)
{
	return !is_physical_connectx(port);
}

static bool
always(const struct crag_port *port __rte_unused)
{
	return true;
}

static const struct crag_port_quirks table[] = {
	{
		.driver = "net_memif",
		.invents_mac = true,
		.software = true,
		.ignores_mtu = true,
		.copies = true,
		.holds_sender_back = true,
		/* The peer may grant fewer rings than were asked for, and nothing tells of it. */
		.queues = PORT_QUEUES_ONE,
		.prepare = prepare_memif,
		.start_cure = "start the end with role=server first, with the same socket and id",
	},
	{
		.driver = "net_af_packet",
		.software = true,
		.ignores_mtu = true,
		.copies = true,
		.on_kernel_interface = true,
		.packet_sockets = true,
		.kernel_shares_mac = always,
		.queues = PORT_QUEUES_ALL,
		.prepare = prepare_af_packet,
	},
	{
		.driver = "net_af_xdp",
		.software = true,
		.on_kernel_interface = true,
		.queues = PORT_QUEUES_ALL,
		.prepare = prepare_af_xdp,
		.start_cure = "run as root with enough locked memory (ulimit -l), on queues that "
			      "no other XDP program uses",
	},
	{
		.driver = "net_pcap",
		.invents_mac = true,
		.software = true,
		.ignores_mtu = true,
		.copies = true,
		.on_kernel_interface = true,
		.queues = PORT_QUEUES_ALL,
		.prepare = check_kernel_mtu,
	},
	{
		.driver = "mlx5_pci",
		.kernel_shares_mac = is_physical_connectx,
		.host_filters_groups = is_virtual_connectx,
		.prepare = prepare_mlx5,
		.flow_control_cure = "and use `dcb pfc` or `ethtool -A` on the kernel's interface",
	},
	{.driver = "net_ice", .tx_offloads = PORT_OFFLOADS_CHECKSUMS},
	{.driver = "net_iavf", .host_filters = true, .tx_offloads = PORT_OFFLOADS_CHECKSUMS},
	{.driver = "net_i40e", .tx_offloads = PORT_OFFLOADS_NONE},
	{.driver = "net_ixgbe", .tx_offloads = PORT_OFFLOADS_NONE},
	{
		.driver = "net_ixgbe_vf",
		.host_filters = true,
		.queues = PORT_QUEUES_POWER_OF_TWO,
		.tx_offloads = PORT_OFFLOADS_NONE,
	},
	{.driver = "net_e1000_igb_vf", .host_filters = true},
	{.driver = "net_bnxt", .tx_offloads = PORT_OFFLOADS_NONE},
	{.driver = "net_ena", .needs_timers = true},
	{.driver = "net_gve", .prepare = prepare_gve},
	{.driver = "net_netvsc", .mtu_needs_call = true},
	{.driver = "net_mana", .queues = PORT_QUEUES_POWER_OF_TWO},
	{.driver = "net_vmxnet3", .two_rx_rings = true, .queues = PORT_QUEUES_POWER_OF_TWO},
	{.driver = "net_e1000_em", .loses_interrupts = true, .prepare = prepare_e1000},
	{.driver = "net_virtio", .drops_vlans = true},
	{.driver = "net_virtio_user", .invents_mac = true},
	{.driver = "net_tap", .invents_mac = true, .software = true, .kernel_shares_mac = always},
	{.driver = "net_ring", .invents_mac = true, .software = true, .ignores_mtu = true},
	{.driver = "net_null",
	 .invents_mac = true,
	 .software = true,
	 .ignores_mtu = true,
	 .copies = true},
};

const struct crag_port_quirks *
crag_port_quirks_of(const char *driver)
{
	static const struct crag_port_quirks none = {0};

	for (size_t i = 0; i < RTE_DIM(table); i++)
		if (!strcmp(table[i].driver, driver))
			return &table[i];
	return &none;
}
