/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends events to a client without ever waiting for it. For the control thread. */
#pragma once

#include "daemon/base/loop.h"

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
/* For one that a restart has carried as a part of something else. It may be all zeros. */
extern const struct crag_layout crag_outbox_layout;
void crag_outbox_carry(struct crag_image *image, struct crag_outbox *outbox, int loop);
/* Also for one that is all zeros. */
void crag_outbox_close(struct crag_outbox *outbox);
/* The item is lost only if the client has left half a million unread, or is over quota. */
void crag_outbox_send(struct crag_outbox *outbox, const void *item);
