/* SPDX-License-Identifier: BSD-3-Clause */
/* Where a driver differs from what the ethdev interface promises. */
#include <errno.h>
#include <linux/if_packet.h>
#include <rte_common.h>
#include <rte_ether.h>
#include <rte_kvargs.h>
#include <rte_mbuf.h>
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

static int
prepare_af_xdp(struct port_setup *setup)
{
	unsigned int most =
		AF_XDP_BUFFER_SIZE - AF_XDP_KERNEL_HEADROOM - CRAG_ETH_LEN - CRAG_VLAN_LEN;

	if (setup->port->mtu > most)
		return crag_port_refuse(setup, -EMSGSIZE,
					"a frame of MTU %u does not fit a page: use at most %u",
					setup->port->mtu, most);
	setup->driver_buffer_size = AF_XDP_BUFFER_SIZE;
	setup->ring_buffers = AF_XDP_RING_BUFFERS;
	return 0;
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
		.kernel_shares_mac = true,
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
	{.driver = "net_e1000_em", .loses_interrupts = true, .prepare = prepare_e1000},
	{.driver = "net_virtio", .drops_vlans = true},
	{.driver = "net_virtio_user", .invents_mac = true},
	{.driver = "net_tap", .invents_mac = true, .software = true, .kernel_shares_mac = true},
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
