/* SPDX-License-Identifier: BSD-3-Clause */
/* The control thread's event loop, and queues of small messages that never make it wait. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/epoll.h>

#define CRAG_CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct crag_source {
	int fd; /* -1 when there is none */
	void (*ready)(struct crag_source *source);
};

/* Takes the descriptor, which may be -1 with errno set, and calls `ready` while it is readable. */
int crag_source_open(int loop, struct crag_source *source, int fd,
		     void (*ready)(struct crag_source *));
void crag_source_close(int loop, struct crag_source *source);
/* Sets what `ready` is called for. */
void crag_source_want(int loop, struct crag_source *source, uint32_t events);

/* Waits for one source and serves it, so a source may free any other. */
void crag_loop_step(int loop);

/* The daemon's end of a socket of events, and those that a slow client has left no room for. */
struct crag_outbox {
	struct crag_source source;
	int loop;
	size_t item_size;
	uint8_t *items;
	size_t first;
	size_t count;
	size_t room;
	struct crag_account *account; /* pays for the room; may be NULL */
};

/* Returns the client's end. */
int crag_outbox_open(struct crag_outbox *outbox, int loop, size_t item_size);
/* Also for one that is all zeros. */
void crag_outbox_close(struct crag_outbox *outbox);
/* The item is lost only if the client has left half a million unread, or is over quota. */
void crag_outbox_send(struct crag_outbox *outbox, const void *item);
