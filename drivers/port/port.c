/* SPDX-License-Identifier: BSD-3-Clause */
/* Negotiates with an ethdev, step by step, and starts it. */
#include <net/if.h>
#include <rte_ethdev.h>
#include <rte_kvargs.h>

#include "impair/impair.h"
#include "port/private.h"

#define RX_DESCRIPTORS 1024
#define TX_DESCRIPTORS 1024
/* Less than one QP has in flight, so a busy link fills it. */
#define FEW_TX_DESCRIPTORS 128
/* NICs count in units of up to this size, and scatter if rounding down leaves too little. */
#define NIC_BUFFER_UNIT 1024u
/* Drivers allow for the FCS and a second VLAN tag when they decide whether to scatter. */
#define NIC_FRAME_SLACK (RTE_ETHER_CRC_LEN + CRAG_VLAN_LEN)
/* With the other bits of a MAC's first byte kept, this gives a different unicast address. */
#define DERIVED_MAC_BIT 0x04
#define RSS_UDP (RTE_ETH_RSS_NONFRAG_IPV4_UDP | RTE_ETH_RSS_NONFRAG_IPV6_UDP)
#define RSS_WANTED (RSS_UDP | RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_IPV6)

static int
driver_failed(struct port_setup *setup, int err, const char *step, const char *cure)
{
	return crag_port_refuse(setup, err < 0 ? err : -EIO, "%s failed to %s (%s): %s",
				setup->port->driver, step, rte_strerror(abs(err)),
				cure ? cure : "run with --log-level=pmd.*:debug for its reason");
}

static int
check_mtu(struct port_setup *setup, const struct rte_eth_dev_info *info)
{
	const struct crag_port *port = setup->port;
	unsigned int least = RTE_ETHER_MIN_MTU, most = RTE_ETHER_MAX_JUMBO_FRAME_LEN;

	if (!port->quirks->ignores_mtu) {
		least = RTE_MAX(least, info->min_mtu);
		/* A driver that sets no max_mtu is bounded by its longest frame. */
		most = info->max_mtu != UINT16_MAX
			       ? info->max_mtu
			       : RTE_MIN(most, info->max_rx_pktlen - RTE_ETHER_HDR_LEN -
						       RTE_ETHER_CRC_LEN);
	}
	if (port->mtu < least || port->mtu > most)
		return crag_port_refuse(setup, -EMSGSIZE,
					"%s cannot carry MTU %u: use one from %u to %u",
					port->driver, port->mtu, least, most);
	return 0;
}

static int
choose_queues(struct port_setup *setup, const struct rte_eth_dev_info *info, unsigned int wanted)
{
	struct crag_port *port = setup->port;
	unsigned int offered = RTE_MIN(info->max_rx_queues, info->max_tx_queues);

	wanted = RTE_MAX(wanted, 1u);
	if (!offered)
		return crag_port_refuse(setup, -EINVAL,
					"it cannot both receive and send: give it a queue of each");
	if (port->quirks->queues == PORT_QUEUES_ALL && info->max_rx_queues > wanted)
		return crag_port_refuse(setup, -EINVAL,
					"frames would be lost on its %u queues, with engines for "
					"only %u: ask for fewer in its --vdev, or add lcores",
					info->max_rx_queues, wanted);
	port->queues = port->quirks->queues == PORT_QUEUES_ONE ? 1 : RTE_MIN(wanted, offered);
	if (port->quirks->queues == PORT_QUEUES_POWER_OF_TWO)
		port->queues = rte_align32prevpow2(port->queues);
	return 0;
}

/* A bond has its first member's MAC. */
static bool
kernel_shares_mac(const struct crag_port *port)
{
	return port->quirks->kernel_shares_mac &&
	       port->quirks->kernel_shares_mac(port->members ?: port);
}

static int
choose_mac(struct port_setup *setup, const uint8_t *given)
{
	struct crag_port *port = setup->port;
	struct rte_ether_addr mac = {0};

	if (given) {
		memcpy(mac.addr_bytes, given, sizeof(mac));
		if (!rte_is_valid_assigned_ether_addr(&mac))
			return crag_port_refuse(setup, -EINVAL,
						RTE_ETHER_ADDR_PRT_FMT
						" is no host's MAC: use a unicast one, not zero",
						RTE_ETHER_ADDR_BYTES(&mac));
	} else if (rte_eth_macaddr_get(port->id, &mac) || !rte_is_valid_assigned_ether_addr(&mac) ||
		   crag_port_invents_mac(setup)) {
		crag_port_lasting_mac(setup, mac.addr_bytes);
	} else if (kernel_shares_mac(port)) {
		mac.addr_bytes[0] |= RTE_ETHER_LOCAL_ADMIN_ADDR;
		mac.addr_bytes[0] ^= DERIVED_MAC_BIT;
	}
	memcpy(port->mac, mac.addr_bytes, sizeof(port->mac));
	memcpy(port->filters.mac, port->mac, sizeof(port->mac));
	return 0;
}

static int
size_buffers(struct port_setup *setup, const struct rte_eth_dev_info *info)
{
	const struct crag_port_quirks *quirks = setup->port->quirks;
	unsigned int frame = RTE_MAX(port_frame_size(setup->port), (unsigned int)CRAG_MAX_FRAME);
	unsigned int unit = quirks->software ? RTE_CACHE_LINE_SIZE : NIC_BUFFER_UNIT;

	frame = RTE_MAX(frame + NIC_FRAME_SLACK, info->min_rx_bufsize);
	setup->buffer_size = RTE_ALIGN_CEIL(frame, unit);
	if (setup->port->members)
		return crag_bond_prepare(setup);
	return quirks->prepare ? quirks->prepare(setup) : 0;
}

static int
configure(struct port_setup *setup, const struct rte_eth_dev_info *info)
{
	struct crag_port *port = setup->port;
	struct rte_eth_conf conf = {.rxmode.mtu = port->quirks->ignores_mtu ? 0 : port->mtu};

	if (!port->quirks->software) {
		crag_port_choose_raw_offloads(port, info, &conf);
		crag_port_choose_filters(port, info, &conf);
		port->rss = port->queues > 1 && (info->flow_type_rss_offloads & RSS_UDP);
	}
	if (port->rss) {
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf = info->flow_type_rss_offloads & RSS_WANTED;
	}

	conf.intr_conf.rxq = port->rx_interrupts;
	conf.intr_conf.rmv = !!(*info->dev_flags & RTE_ETH_DEV_INTR_RMV);

	int err = rte_eth_dev_configure(port->id, port->queues, port->queues, &conf);

	if (err && port->rx_interrupts) {
		conf.intr_conf.rxq = port->rx_interrupts = false;
		err = rte_eth_dev_configure(port->id, port->queues, port->queues, &conf);
	}
	if (err)
		return driver_failed(setup, err, "take its configuration", NULL);
	/*
	 * Some drivers read the MTU from the configuration, and others only from this call. A bond
	 * makes it for its members when it starts them, and they refuse it before that.
	 */
	if (!port->quirks->ignores_mtu && !port->members)
		err = rte_eth_dev_set_mtu(port->id, port->mtu);
	if (err == -ENOTSUP && port->quirks->mtu_needs_call && port->mtu > RTE_ETHER_MTU)
		return crag_port_refuse(setup, -EMSGSIZE,
					"%s cannot carry MTU %u in this DPDK: use at most %u, or "
					"leave the NIC to the kernel and set port to its interface",
					port->driver, port->mtu, RTE_ETHER_MTU);
	if (err && err != -ENOTSUP)
		return driver_failed(setup, err, "set the MTU", "use a smaller one");
	return 0;
}

static int
make_buffers(struct port_setup *setup, const struct crag_port_config *config)
{
	struct crag_port *port = setup->port;
	uint16_t rx = RX_DESCRIPTORS,
		 tx = config->short_tx_ring ? FEW_TX_DESCRIPTORS : TX_DESCRIPTORS;
	int err = rte_eth_dev_adjust_nb_rx_tx_desc(port->id, &rx, &tx);

	if (err)
		return driver_failed(setup, err, "size its rings", NULL);
	port->rx_descriptors = rx;
	port->tx_descriptors = tx;
	port->holds_sender_back = port->quirks->holds_sender_back;
	if (!port->quirks->copies && !setup->ring_buffers)
		setup->ring_buffers = rx * (port->quirks->two_rx_rings ? 2 : 1) + tx;
	setup->ring_buffers *= RTE_MAX(port->member_count, 1u);
	return crag_port_make_pools(setup, config->spare_buffers +
						   port->queues * crag_impair_buffers(port->id));
}

static int
make_queues(struct port_setup *setup)
{
	const struct crag_port *port = setup->port;
	int err = 0;

	for (unsigned int queue = 0; queue < port->queues && !err; queue++) {
		err = rte_eth_rx_queue_setup(port->id, queue, port->rx_descriptors, port->socket,
					     NULL, port->driver_pool ?: port->pool);
		if (!err)
			err = rte_eth_tx_queue_setup(port->id, queue, port->tx_descriptors,
						     port->socket, NULL);
	}
	return err ? driver_failed(setup, err, "make a queue", port->quirks->start_cure) : 0;
}

/* These callbacks outlast a reset. */
static int
add_callbacks(struct port_setup *setup)
{
	struct crag_port *port = setup->port;
	int err = crag_port_watch(port);

	if (err)
		return crag_port_refuse(setup, err,
					"cannot follow its events (%s): free some memory",
					rte_strerror(-err));
	err = crag_impair_attach(port->id, port->queues);
	return err ? crag_port_refuse(setup, err,
				      "net_impair cannot take it over (%s): free some memory, or "
				      "use a DPDK that has receive callbacks",
				      rte_strerror(-err))
		   : 0;
}

static int
start(struct port_setup *setup)
{
	int err =
		setup->port->members ? crag_bond_start(setup) : rte_eth_dev_start(setup->port->id);

	if (err && setup->port->rx_interrupts)
		return driver_failed(setup, err, "start with receive interrupts",
				     "bind it to vfio-pci, or use another idle mode than sleep");
	if (err)
		return driver_failed(setup, err, "start", setup->port->quirks->start_cure);
	err = crag_port_open_filters(setup->port);
	return err ? driver_failed(
			     setup, err, "take the MAC or turn promiscuous",
			     "use the port's own MAC, or trust this virtual function on its host")
		   : 0;
}

int
crag_port_open(const struct crag_port_config *config, struct crag_port *port, char *why,
	       size_t why_size)
{
	struct port_setup setup = {.port = port, .why = why, .why_size = why_size};
	struct rte_eth_dev_info info;

	*port = (struct crag_port){.id = config->id,
				   .roce_v1 = config->roce_v1,
				   .mtu = config->mtu ? config->mtu : CRAG_PORT_DEFAULT_MTU};
	*why = '\0';
	if (config->interface)
		return crag_port_open_shared(config, &setup);

	int err = config->member_count ? crag_bond_create(&setup, config) : 0;

	if (!err)
		err = crag_port_identify(&setup, &info);
	if (!err)
		err = check_mtu(&setup, &info);
	if (!err)
		err = choose_queues(&setup, &info, config->queues);
	if (!err)
		err = choose_mac(&setup, config->mac);
	if (!err)
		err = size_buffers(&setup, &info);
	if (!err) {
		port->rx_interrupts = config->rx_interrupts && !port->quirks->software &&
				      !port->quirks->loses_interrupts && !port->members;
		err = configure(&setup, &info);
	}
	if (!err)
		err = make_buffers(&setup, config) ?: make_queues(&setup);
	if (!err)
		err = add_callbacks(&setup) ?: start(&setup);
	if (err)
		crag_port_close(port);
	rte_kvargs_free(setup.args);
	return err;
}

int
crag_port_start_again(struct port_setup *setup)
{
	struct crag_port *port = setup->port;
	struct rte_eth_dev_info info;
	int err = rte_eth_dev_info_get(port->id, &info);

	if (err)
		return driver_failed(setup, err, "describe the NIC", NULL);
	err = configure(setup, &info) ?: make_queues(setup) ?: start(setup);
	if (!err && (port->promiscuous || port->filters.wants_promiscuous))
		rte_eth_promiscuous_enable(port->id);
	return err;
}

static void
restore_kernel_mtus(struct crag_port *port)
{
	char name[IF_NAMESIZE];

	PORT_FOREACH_NIC(nic, port) {
		if (nic->kernel_mtu > 0 && if_indextoname(nic->kernel_ifindex, name))
			crag_interface_set_mtu(name, nic->kernel_mtu);
		nic->kernel_mtu = 0;
	}
}

void
crag_port_close(struct crag_port *port)
{
	if (port->shared)
		crag_port_close_shared(port);
	restore_kernel_mtus(port);
	if (!port->pool && !port->driver_pool && !port->members)
		return;
	/* On a kernel interface the mode would outlast the process. */
	if (port->promiscuous && !port->offline)
		rte_eth_promiscuous_disable(port->id);
	crag_port_unwatch(port);
	crag_impair_detach(port->id);
	rte_eth_dev_stop(port->id);
	rte_eth_dev_close(port->id);
	crag_bond_close(port);
	rte_mempool_free(port->pool);
	rte_mempool_free(port->driver_pool);
	port->pool = port->driver_pool = NULL;
}
