/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Moves frames between an engine's worker and the port, the other engines, the kernel and the
 * connection manager. Only its engine may pass a struct crag_io, unless it says otherwise.
 */
#pragma once

#include <sys/eventfd.h>

#include <rte_mbuf_core.h>
#include <rte_ring.h>

#include "datapath/io/capture.h"
#include "datapath/io/cold.h"
#include "port/port.h"
#include "roce/sched/round.h"
#include "roce/wire/mad.h"

#define CRAG_INBOX_SIZE 1024
#define CRAG_OUTBOX_SIZE 256
#define CRAG_KERNEL_QUEUE_SIZE 512
#define CRAG_TAP_BATCH 64u
#define CRAG_MAD_QUEUE_SIZE 2048
/* The buffers in which a device's engines may hold early packets. They copy further ones. */
#define CRAG_HELD_BUFFERS 2048
#define CRAG_BACKLOG_SIZE (2 * CRAG_BURST)

/* Frames that wait, in order, for room further on. While any do, the engine builds no more. */
struct crag_backlog {
	unsigned int count;
	struct rte_mbuf *frames[CRAG_BACKLOG_SIZE];
};

/* One engine's part. */
struct crag_io {
	struct crag_io_device *device;
	unsigned int index;
	bool has_queue;
	unsigned int long_bursts; /* from the port, in a row */
	struct crag_cold cold;
	/* Packets that other engines received for this one's QPs. */
	struct rte_ring *inbox;
	/* Frames for this engine's queue, from the kernel and from engines without a queue. */
	struct rte_ring *outbox;
	struct crag_recorder *recorder; /* NULL unless a capture runs */

	struct rte_mbuf *tx_buffers[CRAG_BURST]; /* behind the worker's burst */
	bool has_buffers;			 /* with all of them; else with none */
	struct rte_mbuf *chain;			 /* a large send that is being put together */
	struct crag_backlog to_wire;
	struct crag_backlog to_self; /* for QPs of this device */
	uint64_t stalled_since;	     /* 0 while the port takes frames */

	/* Whoever clears this must write to `alarm`. */
	_Alignas(CRAG_CACHE_LINE) _Atomic uint32_t asleep;
	int alarm; /* an eventfd, where engines sleep */

	struct crag_worker worker;
	struct crag_held held[CRAG_HELD_BUFFERS];
};

/* What the engines of one device share. */
struct crag_io_device {
	const struct crag_port *port;
	_Atomic bool stopping;
	_Atomic bool held; /* for a restart. The kernel's frames wait in the tap meanwhile */
	bool sleeps;	   /* its engines may */
	unsigned int count;
	struct rte_ring *to_kernel;
	int tap;
	int tap_wake; /* an eventfd */
	struct crag_io *io[CRAG_MAX_ENGINES];
	_Alignas(CRAG_CACHE_LINE) _Atomic bool tap_asleep;
	struct crag_counters tap_counters;

	struct rte_ring *mads; /* of struct crag_cm_datagram */
	int mads_wake;	       /* an eventfd */
	_Atomic bool mads_announced;
};

extern const struct crag_buffer_ops crag_io_buffers;

/* The two halves of a round. Each returns whether it found work. */
bool crag_io_receive(struct crag_io *io);
bool crag_io_transmit(struct crag_io *io);

/* For a thread of its own: carries frames to and from the tap until the device is `stopping`. */
void crag_io_serve_tap(struct crag_io_device *device);

/* The queue of MADs for the control thread. Any thread may add; both return false for failure. */
bool crag_io_queue_mad(struct crag_io_device *device, const struct crag_cm_datagram *datagram);
bool crag_io_next_mad(struct crag_io_device *device, struct crag_cm_datagram *datagram);

/* Any thread must call this after it has left work for an engine. */
static inline void
crag_io_wake(const struct crag_io_device *device, unsigned int index)
{
	if (!device->sleeps)
		return;

	struct crag_io *io = device->io[index];

	/* Pairs with the fence between an engine's setting `asleep` and its last round. */
	atomic_thread_fence(memory_order_seq_cst);
	if (atomic_load_explicit(&io->asleep, memory_order_relaxed) &&
	    atomic_exchange(&io->asleep, 0))
		eventfd_write(io->alarm, 1);
}
