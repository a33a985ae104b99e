/* SPDX-License-Identifier: BSD-3-Clause */
/* What the engine's own files share. */
#pragma once

#include <rte_mbuf.h>
#include <rte_ring.h>

#include "datapath/engine/engine.h"
#include "datapath/io/capture.h"
#include "port/wakeup.h"
#include "roce/cm/cm.h"

#define CRAG_INBOX_SIZE 1024
#define CRAG_OUTBOX_SIZE 256
#define CRAG_KERNEL_QUEUE_SIZE 512
#define CRAG_MAD_QUEUE_SIZE 2048
#define CRAG_BACKLOG_SIZE (2 * CRAG_BURST)

/* Frames that wait, in order, for room further on. While any do, the engine builds no more. */
struct crag_backlog {
	unsigned int count;
	struct rte_mbuf *frames[CRAG_BACKLOG_SIZE];
};

struct crag_sleep {
	bool announced;
	struct crag_wakeup port;
	int alarm;  /* an eventfd for the daemon's other threads */
	int alarms; /* an epoll set of that and the clients' */
	/* Whoever clears this must write to `alarm`. */
	_Alignas(CRAG_CACHE_LINE) _Atomic uint32_t asleep;
};

struct crag_engine {
	struct crag_engines *all;
	unsigned int index;
	unsigned int lcore;
	bool has_queue;
	unsigned int long_bursts; /* from the port, in a row */
	/* Packets that other engines received for this one's QPs. */
	struct rte_ring *inbox;
	/* Frames for this engine's queue, from the kernel and from engines without a queue. */
	struct rte_ring *outbox;
	LIST_HEAD(, crag_bell_link) bells;
	struct crag_recorder *recorder; /* NULL unless a capture runs */
	_Atomic uint64_t busy_ns;

	struct rte_mbuf *blanks[CRAG_BURST]; /* behind the worker's burst */
	bool stocked;			     /* with all of them; else with none */
	struct rte_mbuf *chain;		     /* a large send that is being put together */
	struct crag_backlog to_wire;
	struct crag_backlog to_self; /* for QPs of this device */
	uint64_t stalled_since;	     /* 0 while the port takes frames */
	struct crag_idle idle;
	struct crag_sleep sleep;

	struct {
		_Alignas(CRAG_CACHE_LINE) _Atomic uint32_t posted; /* a futex word, both ways */
		int (*function)(void *);
		void *argument;
		int result;
	} call;

	struct crag_worker worker;
};

struct crag_engines {
	struct crag_engines_config config;
	_Atomic bool stopping;
	struct crag_hook *_Atomic hook;
	struct rte_ring *to_kernel;
	int tap_wake; /* an eventfd */
	unsigned int count;
	struct crag_engine *engine[CRAG_MAX_ENGINES];
	_Alignas(CRAG_CACHE_LINE) _Atomic bool tap_asleep;
	struct crag_counters tap_counters;

	struct rte_ring *mads; /* of struct crag_cm_datagram */
	int mads_wake;	       /* an eventfd */
	_Atomic bool mads_announced;
	uint32_t mad_psn;
	struct crag_counters control_counters;
};

/* Each returns whether it found work. */
bool crag_engine_receive(struct crag_engine *engine);
bool crag_engine_transmit(struct crag_engine *engine);

/* sleep.c. The first two are for the control thread; even a failed opening needs the closing. */
int crag_sleep_open(struct crag_engine *engine);
void crag_sleep_close(struct crag_engine *engine);
void crag_sleep_interrupt(struct crag_engine *engine);
/* After a round without work. It may return at once, to have another round look. */
void crag_engine_sleep(struct crag_engine *engine);
/* Takes back the announcement of a sleep. */
void crag_engine_rise(struct crag_engine *engine);

/* Any thread must call this after it has left work for an engine. */
static inline void
crag_engine_wake(const struct crag_engines *all, unsigned int index)
{
	if (all->config.idle == CRAG_IDLE_SLEEP)
		crag_sleep_interrupt(all->engine[index]);
}

void crag_engine_take_mad(struct crag_engine *engine, const struct crag_packet *packet);

/* Gives another engine a reference of its own to the frame. */
void crag_engine_share(struct crag_engine *engine, unsigned int other, struct rte_mbuf *frame);

/*
 * Shows the flows a frame that is not RoCE, and returns whether one has trapped it. The `first`
 * engine to see the frame shares it with those whose QPs want it.
 */
bool crag_engine_steer(struct crag_engine *engine, struct rte_mbuf *frame, bool first);
/* Takes the buffer of a frame whose way is OFFLOAD. Returns what is ready for the port, or NULL. */
struct rte_mbuf *crag_engine_offload(struct crag_engine *engine, struct rte_mbuf *buffer,
				     const struct crag_frame *frame);

/* Takes the frame, and drops it if the kernel is not keeping up. */
void crag_engine_to_kernel(struct crag_engine *engine, struct rte_mbuf *frame);

static inline void
crag_backlog_consume(struct crag_backlog *backlog, unsigned int count)
{
	backlog->count -= count;
	if (backlog->count && count)
		memmove(backlog->frames, backlog->frames + count, backlog->count * sizeof(void *));
}
