/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Event channels. The program's descriptor is an epoll set, as events have three sources: the
 * daemon, the stock library, and this library once the daemon has gone. Each joins the set when the
 * channel first needs it.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

#include <rdma/rdma_cma.h>

#include "abi/limits.h"
#include "client/base/common.h"

struct rcm_id;

struct rcm_channel {
	struct rdma_event_channel rdma;
	atomic_uint holds; /* the program's, and one for each thread that asks for an event */
	LIST_ENTRY(rcm_channel) link;
	TAILQ_HEAD(, rcm_id) ids; /* those that are owed a DEVICE_REMOVAL come first */

	struct rcm_feed {
		uint32_t handle; /* in the daemon, or 0 */
		int fd;		 /* only with a handle */
	} feeds[CRAG_MAX_DEVICES];
	unsigned int turn; /* of the feed to look at first */
	struct rdma_event_channel *stock;
	int removal_fd; /* exists, and is readable, exactly while a DEVICE_REMOVAL is owed */
};

static inline struct rcm_channel *
rcm_channel(struct rdma_event_channel *channel)
{
	return channel ? vb_container(channel, struct rcm_channel, rdma) : NULL;
}

int rcm_channel_create(struct rdma_event_channel **made);
void rcm_channel_destroy(struct rcm_channel *channel);

/* A hold keeps the memory of a channel that another thread destroys. These need no lock. */
void rcm_channel_hold(struct rcm_channel *channel);
void rcm_channel_release(void *channel);

/* Adds a source, or has the set look at it anew. */
int rcm_channel_watch(struct rcm_channel *channel, int fd);

void rcm_channel_add(struct rcm_channel *channel, struct rcm_id *id);
void rcm_channel_remove(struct rcm_id *id);

/* Returns the next id that is owed a DEVICE_REMOVAL, which it then no longer is, or NULL. */
struct rcm_id *rcm_channel_next_removed(struct rcm_channel *channel);
void rcm_channel_excuse_removal(struct rcm_id *id);

/* Waits, without the lock, until there may be an event. Fails with EAGAIN or EINTR like read(2). */
int rcm_channel_wait(struct rcm_channel *channel);

/* The daemon's channels and ids have gone with it, or have stayed with the parent process. */
void rcm_channels_orphan(void);
void rcm_channels_disown(void);
