/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of drivers/port share. For the control thread only. */
#pragma once

#include "kernel/interface.h"
#include "port/port.h"
#include "roce/wire/headers.h"

struct rte_eth_conf;
struct rte_eth_dev_info;
struct rte_ether_addr;
struct rte_kvargs;

/* A port while it is being opened. */
struct port_setup {
	struct crag_port *port;
	struct rte_kvargs *args; /* the device's own */
	unsigned int buffer_size;
	unsigned int ring_buffers;	 /* that the driver may hold for each pair of queues */
	unsigned int driver_buffer_size; /* if it needs a pool of its own, else 0 */
	char *why;
	size_t why_size;
};

enum port_queue_rule {
	PORT_QUEUES_ANY,
	PORT_QUEUES_ONE,
	PORT_QUEUES_POWER_OF_TWO,
	/* Its arguments fix the number, and frames arrive on each whether it is polled or not. */
	PORT_QUEUES_ALL,
};

/* The offloads with which a driver still takes its fast, vectorised path for sending. */
enum port_offload_rule {
	PORT_OFFLOADS_ALL,
	PORT_OFFLOADS_CHECKSUMS,
	PORT_OFFLOADS_NONE,
};

struct crag_port_quirks {
	const char *driver;
	/* Filters and offloads are absent, or cost more than doing without. */
	bool software;
	/* The MTU that the driver reports or accepts says nothing of what it carries. */
	bool ignores_mtu;
	/* It copies frames, so its rings hold no buffers. */
	bool copies;
	/* A full receive ring makes the sender wait. */
	bool holds_sender_back;
	/* Its link is that of the kernel interface named by "iface", but it always reports up. */
	bool on_kernel_interface;
	/* It accepts the calls for receive interrupts, and then they may not come. */
	bool loses_interrupts;
	/* Each of its queues is a packet socket on that interface. */
	bool packet_sockets;
	/* Its MAC is that of a kernel interface, which would answer in Crag's place. */
	bool (*kernel_shares_mac)(const struct crag_port *port);
	/* Unless its arguments give a MAC, it draws one at each start, or has the same on every
	 * host. */
	bool invents_mac;
	/* Unless promiscuous it drops tagged frames, though it was asked for no VLAN filter. */
	bool drops_vlans;
	/* Its host filters multicast and VLANs, and may only pretend to let everything in. */
	bool host_filters;
	/* The same of multicast alone, and only on some of its devices. */
	bool (*host_filters_groups)(const struct crag_port *port);
	/* Its watchdog, which asks for resets, runs only if the application runs DPDK's timers. */
	bool needs_timers;
	/* Each receive queue has two rings, and both are filled with buffers. */
	bool two_rx_rings;
	/* If it has no call to set the MTU, it carries 1500 whatever it accepts. */
	bool mtu_needs_call;
	enum port_queue_rule queues;
	enum port_offload_rule tx_offloads;
	/* Refuses arguments that would lose frames, and states the buffers that they call for. */
	int (*prepare)(struct port_setup *setup);
	const char *start_cure;
	const char *flow_control_cure;
};

const struct crag_port_quirks *crag_port_quirks_of(const char *driver);

/* Puts the port's name and the message into `why`, and returns `err`. */
__attribute__((format(printf, 3, 4))) int crag_port_refuse(struct port_setup *setup, int err,
							   const char *format, ...);

/* Fills in what names the port, and the device's arguments, which the caller frees. */
int crag_port_identify(struct port_setup *setup, struct rte_eth_dev_info *info);

/* port.c. Sets a stopped port up as it was. */
int crag_port_start_again(struct port_setup *setup);

/* telemetry.c. After the second, telemetry still refuses those of the NICs that are offline. */
void crag_port_hold_telemetry(void);
void crag_port_release_telemetry(struct crag_port *port);

/* mac.c. The lasting one is made from the host's identity and the port's. */
bool crag_port_invents_mac(const struct port_setup *setup);
void crag_port_lasting_mac(const struct port_setup *setup, uint8_t mac[6]);
void crag_port_lasting_mac_of_interface(const char *name, uint8_t mac[6]);

/* bond.c, in the order of their use. Any port may be given to the last. */
int crag_bond_create(struct port_setup *setup, const struct crag_port_config *config);
int crag_bond_prepare(struct port_setup *setup);
int crag_bond_start(struct port_setup *setup);
void crag_bond_close(struct crag_port *port);
bool crag_bond_take_mac(const struct crag_port *port, struct rte_ether_addr *mac);
/* The bond must be stopped. It cannot start with a member that does not work. */
void crag_bond_leave(struct crag_port *port, struct crag_port *member);
int crag_bond_rejoin(struct crag_port *port, struct crag_port *member);

/* events.c. The first precedes the start, and the port must stay where it is until the second. */
int crag_port_watch(struct crag_port *port);
void crag_port_unwatch(struct crag_port *port);

/* filters.c. The first adds to `conf`. The second follows each start. */
void crag_port_choose_filters(struct crag_port *port, const struct rte_eth_dev_info *info,
			      struct rte_eth_conf *conf);
int crag_port_open_filters(struct crag_port *port);

/* Adds to `conf` what the NIC offers for raw packet QPs, and notes it in the port. */
void crag_port_choose_raw_offloads(struct crag_port *port, const struct rte_eth_dev_info *info,
				   struct rte_eth_conf *conf);

int crag_port_make_pools(struct port_setup *setup, unsigned int spare_buffers);

/* shared.c */
int crag_port_open_shared(const struct crag_port_config *config, struct port_setup *setup);
void crag_port_close_shared(struct crag_port *port);
struct crag_port_link crag_port_shared_link(const struct crag_port *port);

static inline unsigned int
port_frame_size(const struct crag_port *port)
{
	return CRAG_ETH_LEN + CRAG_VLAN_LEN + port->mtu;
}

/* A port's NICs are the members of a bond, or else the port itself. */
#define PORT_FOREACH_NIC(nic, port)                                                                \
	for (struct crag_port * (nic) = (port)->members ?: (port),                                 \
				*end_ = (nic) + ((port)->member_count ?: 1);                       \
	     (nic) < end_; (nic)++)
