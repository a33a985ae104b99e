/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A device's way onto the wire: a DPDK ethdev that it takes over, or an interface that it shares
 * with the kernel. Only the control thread calls these. Engines use their own queues, through
 * frames.h.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "kernel/driver.h"
#include "port/binding.h"

struct rte_mempool;

/* One of the kernel's, to be shared. */
struct crag_port_interface {
	char name[16];
	bool socket_only; /* do not try AF_XDP */
};

/* Shared interfaces are no ethdevs, and have ids above theirs. */
#define CRAG_PORT_FIRST_SHARED 0x8000

/* How a port goes from a daemon to its successor. */
enum crag_port_passage {
	CRAG_PORT_STAYS,     /* it cannot */
	CRAG_PORT_OVERLAPS,  /* the successor opens it beforehand */
	CRAG_PORT_IS_PROBED, /* a PCI NIC, which the successor gets only once it has been given up
			      */
};

#define CRAG_PORT_DEVICE_MAX 320

/* What a successor must know of its predecessor's port. */
struct crag_port_legacy {
	enum crag_port_passage passage;
	char name[64];
	char driver[32];
	char device[CRAG_PORT_DEVICE_MAX]; /* of a NIC: its address, a comma and its arguments */
	unsigned int mtu;
	uint8_t mac[6];
	struct crag_kernel_legacy kernel;
};

struct crag_port_config {
	uint16_t id;
	const struct crag_port_legacy *legacy;	     /* NULL unless the daemon is a successor */
	const struct crag_port_interface *interface; /* NULL for an ethdev */
	bool roce_v1;
	/* If there are any, the port is a new bond of these, and `id` is ignored. */
	const uint16_t *members;
	unsigned int member_count;
	unsigned int mtu;    /* 0 for CRAG_PORT_DEFAULT_MTU */
	unsigned int queues; /* wanted, one for each engine */
	/* Buffers that the caller may hold at once, besides those in the port's own rings. */
	unsigned int spare_buffers;
	/* NULL for the port's own, or one derived from it where a kernel interface has that. */
	const uint8_t *mac;
	/* Frames wait for a busy link with the caller, who can choose among them, not in the NIC.
	 */
	bool short_tx_ring;
	bool rx_interrupts; /* if the NIC has them */
};

#define CRAG_PORT_DEFAULT_MTU 1500
#define CRAG_PORT_RESET_TRIES 300

#define CRAG_PORT_MAX_GROUPS 128
#define CRAG_PORT_VLANS 4096

/* What the NIC's filters have been told, so that they can be told again after a reset. */
struct crag_port_filters {
	uint8_t mac[6];
	bool lists_groups; /* all-multicast was refused, or its success means nothing */
	bool groups_refused;
	bool lists_vlans;
	bool wants_promiscuous; /* by crag_port_set_promiscuous */
	unsigned int group_count;
	uint8_t groups[CRAG_PORT_MAX_GROUPS][6];
	uint64_t vlans[CRAG_PORT_VLANS / 64];
};

struct crag_port {
	uint16_t id;
	struct crag_kernel_port *shared; /* NULL for an ethdev */
	bool impaired;			 /* only of a shared one; an ethdev has a callback */
	bool uses_ip_stack;  /* the kernel routes its packets, and finds their neighbours */
	bool roce_v1;	     /* was wanted, and the port can carry it */
	unsigned int mtu;    /* of a shared one, the most that it follows the interface's up to */
	unsigned int queues; /* pairs of them: from 1 to what was wanted */
	int socket;
	uint8_t mac[6];
	const char *driver;
	char name[64];
	/* Every buffer holds a whole frame, and never less than the largest RoCE frame. */
	struct rte_mempool *pool;
	/*
	 * NULL, unless the driver cannot receive into buffers that large. These hold only a frame
	 * of the MTU, and the driver copies what it sends into them, so send nothing longer.
	 */
	struct rte_mempool *driver_pool;
	bool ipv4_checksum;	 /* the NIC fills it in for a large send */
	bool rss;		 /* the NIC spreads UDP over the queues */
	bool promiscuous;	 /* its filters could not be set, so frames for others arrive too */
	bool rx_interrupts;	 /* the driver has accepted the wish for them */
	bool tx_checksums;	 /* it fills in those of TCP and UDP */
	bool rx_checksums;	 /* it checks those, and IPv4's */
	uint16_t tso_buffers;	 /* the most in one large send; 0 if it cannot segment TCP */
	uint16_t rx_descriptors; /* of each queue */
	uint16_t tx_descriptors;
	bool holds_sender_back; /* when a receive queue is full, so that nothing is lost */
	const struct crag_port_quirks *quirks;
	char kernel_interface[16]; /* of a driver that sits on one, else empty */
	/* What became of the settings of flow control, in words. */
	char pause[16];
	char pfc[16];
	/* Of a bond. Of each, only what names it and what crag_port_link needs is filled in. */
	struct crag_port *members;
	unsigned int member_count;
	unsigned int active_member;

	/*
	 * From the start of a reset until it has succeeded, the driver may have no queues and no
	 * state. A member is then out of its bond.
	 */
	bool offline;
	unsigned int reset_tries;
	/* Set by the driver's own threads. */
	_Atomic bool wants_reset, removed;
	/* The kernel's interface whose MTU the driver changes, or 0, and the MTU that it had. */
	unsigned int kernel_ifindex;
	int kernel_mtu;
	struct crag_port_filters filters;
	struct crag_nic_counters
		past; /* what earlier daemons counted, less what the NIC still shows */
};

enum crag_port_health {
	CRAG_PORT_WORKS,
	CRAG_PORT_WANTS_RESET,
	CRAG_PORT_REMOVED, /* for good; of a bond, every member */
};

struct crag_port_link {
	bool up;
	uint32_t speed_mbps; /* 0 if unknown */
};

enum crag_pause {
	CRAG_PAUSE_KEEP,
	CRAG_PAUSE_OFF,
	CRAG_PAUSE_RX, /* obeys pause frames */
	CRAG_PAUSE_TX, /* sends them */
	CRAG_PAUSE_ON,
	CRAG_PAUSE_END
};

extern const char *const crag_pause_names[CRAG_PAUSE_END];

struct crag_flow_control {
	enum crag_pause pause;
	bool has_pfc; /* else the NIC keeps what it has */
	uint8_t pfc;  /* a bit for each priority that is paused by itself */
};

/*
 * Needs no EAL. Looks in `folder` for what would keep DPDK from the NIC that `device` names, as
 * -a takes it. If there is such a thing, `why` names it and the command that cures it.
 */
int crag_port_check_pci(const char *folder, const char *device, bool has_memory, char *why,
			size_t why_size);

/*
 * Need no EAL either. They return true, and say `why`, if RoCE will not work on that NIC, or on the
 * one beneath that interface, unless the operator has arranged something that cannot be seen.
 */
bool crag_port_doubt_pci(const char *root, const char *device, char *why, size_t why_size);
bool crag_port_doubt_interface(const char *name, char *why, size_t why_size);

/* The NUMA node of an ethdev, or -1 if it is virtual or that is unknown. */
int crag_port_node(uint16_t id);

/*
 * Configures and starts the port. On failure `why` names the cause and the cure. On success it is
 * empty, or says why the port is not all that was wanted.
 */
int crag_port_open(const struct crag_port_config *config, struct crag_port *port, char *why,
		   size_t why_size);
/* No engine may be using the port. The ethdev is released, and the pool freed. */
void crag_port_close(struct crag_port *port);

/* Call it often, and always from the same thread: it also runs the driver's watchdog. */
enum crag_port_health crag_port_health(struct crag_port *port);
/*
 * Resets the NIC and sets it up as it was, except for flow control. Any thread may do this while no
 * other uses the port. `why` is empty, or has news of a NIC that is not back. With -EAGAIN a NIC
 * still wants its reset, which it may put off CRAG_PORT_RESET_TRIES times. Any other failure counts
 * as its removal. A bond may work in either case: see `offline`.
 */
int crag_port_reset(struct crag_port *port, char *why, size_t why_size);

/* Returns false, and says `why`, if the NIC has not taken it all. The port works all the same. */
bool crag_port_set_flow_control(struct crag_port *port, const struct crag_flow_control *wanted,
				char *why, size_t why_size);

/* Whether the NIC keeps out the frames for other hosts. */
bool crag_port_filters(const struct crag_port *port);

/* Call it often. Moves a bond off a dead link, and returns whether the active member has changed.
 */
bool crag_port_fail_over(struct crag_port *port);

/* The four that accept frames are not for a port that is offline. */

/* Has the port receive for this address from now on, if it can. Its `mac` stays as it is. */
bool crag_port_accept_mac(struct crag_port *port, const uint8_t mac[6]);
bool crag_port_accept_any_mac(struct crag_port *port);

/* Has the port receive the frames of these VLANs from now on, if it can. One may be repeated. */
bool crag_port_accept_vlans(struct crag_port *port, const uint16_t *ids, unsigned int count);

/*
 * Call it often. Has the port receive for the multicast groups of the kernel's interface. Returns
 * false when the NIC begins to refuse them.
 */
bool crag_port_accept_groups(struct crag_port *port, unsigned int ifindex);

/* Has the port take frames for other hosts too, or stop that. */
int crag_port_set_promiscuous(struct crag_port *port, bool on);

/* Does not wait. */
struct crag_port_link crag_port_link(const struct crag_port *port);

void crag_port_count(const struct crag_port *port, struct crag_nic_counters *counters);

/*
 * For a shared port, and both say `why` if they return false. The first gives it the device's
 * addresses; every engine must have ended a round since the last call. Call the second often.
 */
bool crag_port_set_addresses(struct crag_port *port, const struct crag_net_gid *list,
			     unsigned int count, const char **why);
bool crag_port_follow(struct crag_port *port, const char **why);

/*
 * For a restart. The predecessor calls the first while it serves, and the second once its engines
 * are held. The successor calls the third in between, and the fourth last. A predecessor that must
 * go on calls the fourth too, and sets flow control again.
 */
void crag_port_bequeath(const struct crag_port *port, struct crag_port_legacy *legacy);
void crag_port_give(struct crag_port *port, const struct crag_port_legacy *legacy);
/* Drops the frames that have come so far, of which the predecessor has had a copy. */
void crag_port_discard(struct crag_port *port);
int crag_port_take(struct crag_port *port, const struct crag_port_legacy *legacy, char *why,
		   size_t why_size);
/* Lets the counters go on from these. */
void crag_port_count_from(struct crag_port *port, const struct crag_nic_counters *counters);
