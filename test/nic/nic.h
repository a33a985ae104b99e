/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The test NIC: DPDK's port 0 with the limits and habits of a hardware driver. It replaces the
 * ethdev calls that set a port up, and a virtual device beneath it carries the frames.
 */
#pragma once

#include <stdatomic.h>

#include "ethdev.h"

#define NIC_MAX_GROUPS 16
#define NIC_MAX_VLANS 2

enum nic_trust {
	NIC_TRUSTED,
	NIC_NO_FILTERS, /* it has no calls for them, and receives for its own MAC and all groups */
	NIC_REFUSED,	/* its host refuses promiscuous mode and all-multicast */
	NIC_DECEIVED,	/* its host claims to grant them */
};

/* Zero is a NIC without the habit. models.c says where in the driver each comes from. */
struct nic_model {
	const char *name;
	const char *driver; /* if it is not the name */
	const char *bus_info;
	const char *kernel_interface; /* whose MTU it sets */
	uint64_t scalar_offloads;     /* any of them turns the vector path for sending off */
	unsigned int largest_piece;   /* of a frame in one buffer */
	enum nic_trust trust;
	int pfc_error;
	int reset_error;
	unsigned int reset_delays; /* how often it first answers -EAGAIN */
	bool chains;		   /* else each piece arrives as a frame */
	bool power_of_two_buffers;
	bool power_of_two_queues;
	bool two_rx_rings;
	bool fixed_mtu;
	bool drops_vlans; /* unless it is promiscuous, or has a filter for the VLAN */
	bool random_mac;
	bool df_from_descriptor;
	bool watchdog; /* events wait for a timer */
	bool reports_removal;
};

struct nic {
	const struct nic_model *model;
	_Atomic bool dead; /* from an event until a reset */
	_Atomic bool started;
	_Atomic bool torn_down; /* from the start of a reset until one succeeds */
	unsigned int resets;	/* tried since the last that succeeded */
	bool has_twin;		/* port 1 names the same driver, so that the two can be bonded */
	/* All that follows is lost in a reset. */
	struct nic_settings {
		struct rte_eth_conf conf;
		unsigned int queues, rx_queues_made, tx_queues_made;
		unsigned int mtu, piece;
		bool promiscuous, all_multicast;
		struct rte_ether_addr mac, groups[NIC_MAX_GROUPS];
		unsigned int group_count, vlan_count;
		uint16_t vlans[NIC_MAX_VLANS];
	} set;
};

extern struct nic nic;

/* Call it before the port is opened. As a preloaded library, it takes $CRAG_TEST_NIC. */
void nic_become(const char *name);

/* models.c */
const struct nic_model *nic_model_named(const char *name);

/* frames.c: DPDK's callbacks for each burst. */
uint16_t nic_receive(uint16_t id, uint16_t queue, struct rte_mbuf **frames, uint16_t count,
		     uint16_t room, void *unused);
uint16_t nic_transmit(uint16_t id, uint16_t queue, struct rte_mbuf **frames, uint16_t count,
		      void *unused);
