/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A driver that carries RoCE on an interface which the kernel keeps, with its addresses and all
 * other traffic. It is no ethdev, because distributions ship DPDK without the headers for one.
 * An engine may call `receive`, `transmit` and `is_backed_up` for its own queue. The rest is for
 * the control thread.
 */
#pragma once

#include <net/if.h>
#include <stdio.h>

#include <rte_mbuf_core.h>

#include "abi/limits.h"
#include "roce/wire/address.h"

#define CRAG_KERNEL_WHY_MAX 256

/* As an ethdev's basic statistics. */
struct crag_nic_counters {
	uint64_t rx_packets;
	uint64_t tx_packets;
	uint64_t rx_bytes;
	uint64_t tx_bytes;
	uint64_t rx_missed;
	uint64_t rx_errors;
	uint64_t tx_errors;
	uint64_t rx_no_buffer;
};

struct crag_kernel_queue {
	_Alignas(RTE_CACHE_LINE_SIZE) struct crag_nic_counters counters;
	int fd; /* readable while frames wait */
	/* The driver has work that `fd` does not show, and does it in the next `receive`. */
	bool unfinished;
};

/* What a driver passes on at a restart. Each gives these a meaning of its own. */
struct crag_kernel_legacy {
	int fds[CRAG_MAX_ENGINES]; /* 0 or less where there is none */
	uint32_t flags;
};

struct crag_kernel_port {
	const struct crag_kernel_driver *driver;
	/* NULL, unless the predecessor's port runs beside this one. The driver takes its
	 * descriptors. */
	const struct crag_kernel_legacy *legacy;
	void *own; /* the driver's */
	char name[IF_NAMESIZE];
	unsigned int ifindex;
	int speed; /* in Mb/s; -1 if unknown, and 0 until it has been asked for */
	/* The caller wishes for these three. `open` may lower them, and `start` the MTU again. */
	unsigned int queues;
	unsigned int mtu;
	bool roce_v1;
	unsigned int buffers;	  /* that the driver holds at most, set by `open` */
	struct rte_mempool *pool; /* in one piece of memory, set before `start` */
	char why[CRAG_KERNEL_WHY_MAX];
	struct crag_kernel_queue queue[CRAG_MAX_ENGINES];
};

/* What fails leaves the cause and the cure in `why`. */
struct crag_kernel_driver {
	const char *name;
	/* The kernel's IP stack carries its packets, and so takes care of MACs and VLAN tags. */
	bool uses_ip_stack;
	/* Returns -EOPNOTSUPP if another driver may do. It needs `close` even if it fails. */
	int (*open)(struct crag_kernel_port *port);
	int (*start)(struct crag_kernel_port *port);
	void (*close)(struct crag_kernel_port *port);

	/*
	 * For a restart. A port with a `legacy` receives nothing before `take`, which follows the
	 * predecessor's `give`; that one is optional. A predecessor that must go on calls `take`
	 * too.
	 */
	void (*bequeath)(const struct crag_kernel_port *port, struct crag_kernel_legacy *legacy);
	void (*give)(struct crag_kernel_port *port);
	int (*take)(struct crag_kernel_port *port);
	unsigned int pause_ms; /* that those two may add to a restart */
	/* The device's own addresses. Every engine must have ended a round since the last call. */
	int (*set_addresses)(struct crag_kernel_port *port, const struct crag_net_gid *list,
			     unsigned int count);
	/* Optional. Called often, to follow what the kernel does not announce. */
	int (*follow)(struct crag_kernel_port *port);
	/* The frames that the kernel has dropped for want of room. */
	uint64_t (*count_missed)(const struct crag_kernel_port *port);

	/* As rte_eth_rx_burst and rte_eth_tx_burst, for whole frames in one buffer each. */
	unsigned int (*receive)(struct crag_kernel_port *port, unsigned int queue,
				struct rte_mbuf **frames, unsigned int room);
	unsigned int (*transmit)(struct crag_kernel_port *port, unsigned int queue,
				 struct rte_mbuf **frames, unsigned int count);
	/* Whether what waits to be received fills half of the room for it. */
	bool (*is_backed_up)(const struct crag_kernel_port *port, unsigned int queue);
};

#define CRAG_KERNEL_REFUSE(port, err, ...)                                                         \
	(snprintf((port)->why, CRAG_KERNEL_WHY_MAX, __VA_ARGS__), (err))

/* For the queue's engine. Any thread may read the counter meanwhile. */
static inline void
crag_nic_count(uint64_t *counter, uint64_t more)
{
	__atomic_store_n(counter, *counter + more, __ATOMIC_RELAXED);
}
