/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An open device: the connection to the daemon and the memory shared with it. Any thread may call
 * these.
 *
 * Locks nest in this order: a QP's send queue, its receive queue, the list of contexts, a context's
 * `lock`, then either its `event_lock` or a CQ's and an SRQ's.
 */
#pragma once

#include <linux/futex.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/queue.h>

#include <infiniband/verbs.h>

#include "abi/rings.h"
#include "abi/socket.h"
#include "client/base/common.h"
#include "client/verbs/keys.h"
#include "client/verbs/table.h"

struct vb_mapping {
	char *start;
	size_t size;
};

struct vb_ring {
	char *slots;
	uint32_t mask;
	uint32_t stride;
};

struct vb_context {
	struct verbs_context verbs;
	const struct crag_device_page *page;
	struct vb_mapping doorbells;
	int alarm; /* -1 unless the engines sleep */
	uint64_t guid;
	uint32_t engines;
	uint32_t read_depth;
	uint32_t pinning;	 /* the daemon's: enum crag_pinning */
	bool raw_packets;	 /* the device has raw packet QPs */
	atomic_bool may_not_pin; /* the kernel refuses this process */
	atomic_bool gone;	 /* the daemon has closed a socket */
	atomic_bool told_fatal;	 /* the program has had IBV_EVENT_DEVICE_FATAL */
	bool inherited;		 /* through fork */

	/*
	 * Recursive. It serialises calls, and guards the arenas, the lists and changes to the
	 * tables. The daemon reuses a destroyed object's handle and memory at once, so the lock is
	 * held until the library has let go of both.
	 */
	pthread_mutex_t lock;
	struct vb_mapping *arenas;
	uint32_t arena_count;
	LIST_HEAD(, vb_cq) cq_list;
	bool unswept; /* one of them may have stale entries */
	LIST_HEAD(, vb_channel) channels;
	LIST_HEAD(, vb_mr) on_demand;
	LIST_HEAD(, vb_backing) backings;
	struct vb_banks *banks; /* these two are made when they are first needed */
	struct vb_relay *_Atomic relay;
	LIST_ENTRY(vb_context) link;

	/* Keeps an object in its table while an event is counted against it. */
	pthread_mutex_t event_lock;
	pthread_cond_t acked;

	struct vb_table cqs;
	struct vb_table qps;
	struct vb_table srqs;
	struct vb_keys keys;
};

static inline struct vb_context *
vb_context(struct ibv_context *context)
{
	return vb_container(context, struct vb_context, verbs.context);
}

static inline bool
vb_daemon_gone(struct vb_context *ctx)
{
	return atomic_load_explicit(&ctx->page->owner, memory_order_acquire) & FUTEX_OWNER_DIED ||
	       atomic_load_explicit(&ctx->gone, memory_order_acquire);
}

static inline void *
vb_ring_slot(const struct vb_ring *ring, uint32_t position)
{
	return ring->slots + (size_t)(position & ring->mask) * ring->stride;
}

int vb_context_open(struct ibv_device *device, struct ibv_context **context);
void vb_context_close(struct vb_context *ctx);
void vb_context_init_locks(struct vb_context *ctx);

void vb_wake_engines(const struct vb_context *ctx);

/* Makes a call, and logs the reason if it is refused. */
int vb_call(struct vb_context *ctx, struct crag_call *call);
int vb_call_quietly(struct vb_context *ctx, struct crag_call *call);

/* Succeeds, too, when the daemon has gone and taken the object with it. */
int vb_destroy(struct vb_context *ctx, enum crag_kind kind, uint32_t handle);

/* Refuses an object, here called `what`, whose context is `owner` and not `ctx`. */
int vb_check_owner(struct vb_context *ctx, struct ibv_context *owner, const char *what);

/* These find what a reply describes. The caller holds `lock`. */
int vb_map_place(struct vb_context *ctx, struct crag_place place, size_t size, void **at);
int vb_map_ring(struct vb_context *ctx, const struct crag_ring_place *place, struct vb_ring *ring);

/* Fills in the tables that the inline verbs of <infiniband/verbs.h> call through. */
void vb_install_ops(struct verbs_context *verbs);
