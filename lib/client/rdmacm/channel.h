/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Event channels. The program's descriptor is an epoll set, as events have three sources: the
 * daemon, the stock library, and this library itself. Each joins the set when the channel first
 * needs it.
 *
 * A synchronous id's channel saves a descriptor: until it needs a second source, the program's is
 * the daemon's socket itself. It keeps its number when it turns into a set.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

#include <rdma/rdma_cma.h>

#include "abi/limits.h"
#include "client/base/common.h"

struct rcm_event;
struct rcm_id;

struct rcm_channel {
	struct rdma_event_channel rdma;
	atomic_uint holds; /* the program's, and one for each thread that asks for an event */
	LIST_ENTRY(rcm_channel) link;
	TAILQ_HEAD(, rcm_id) ids; /* those with an event from this library come first */
	bool is_set;
	/* For rcm_channel_promise. */
	atomic_bool is_losing_id;
	atomic_uint promises;

	struct rcm_feed {
		uint32_t handle; /* in the daemon, or 0 */
		int fd;		 /* only with a handle */
	} feeds[CRAG_MAX_DEVICES];
	unsigned int turn; /* of the feed to look at first */
	struct rdma_event_channel *stock;
	int local_fd; /* exists, and is readable, exactly while this library has an event to give */
};

static inline struct rcm_channel *
rcm_channel(struct rdma_event_channel *channel)
{
	return channel ? vb_container(channel, struct rcm_channel, rdma) : NULL;
}

/* A synchronous id's has no descriptor until it has a source. */
int rcm_channel_create(bool synchronous, struct rdma_event_channel **made);
void rcm_channel_destroy(struct rcm_channel *channel);

/* A hold keeps the memory of a channel that another thread destroys. These need no lock. */
void rcm_channel_hold(struct rcm_channel *channel);
void rcm_channel_release(void *channel);

/*
 * A thread calls this before it waits for the lock to ask for an event. If the result is true, it
 * has seen an event that may be on its way out, and calls the second once it has the lock.
 */
bool rcm_channel_promise(struct rcm_channel *channel);
void rcm_channel_redeem(struct rcm_channel *channel);
bool rcm_channel_is_readable(const struct rcm_channel *channel);

/* Adds a source, or has the set look at it anew. */
int rcm_channel_watch(struct rcm_channel *channel, int fd);
/* The channel takes the descriptor, unless this fails. */
int rcm_channel_add_feed(struct rcm_channel *channel, unsigned int device, struct rcm_feed feed);

void rcm_channel_add(struct rcm_channel *channel, struct rcm_id *id);
void rcm_channel_remove(struct rcm_id *id);

/* This library's events: those that were posted, which it takes, and DEVICE_REMOVAL. */
void rcm_channel_post(struct rcm_id *id, struct rcm_event *event);
bool rcm_channel_next_local(struct rcm_channel *channel, struct rcm_event *event);
/* Drops those of an id. */
void rcm_channel_excuse(struct rcm_id *id);

/* Waits, without the lock, until there may be an event. Fails with EAGAIN or EINTR like read(2). */
int rcm_channel_wait(struct rcm_channel *channel);

/* The daemon's channels and ids have gone with it, or have stayed with the parent process. */
void rcm_channels_orphan(void);
void rcm_channels_disown(void);
