/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/session/outbox.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/session/account.h"

#define OUTBOX_LIMIT (1u << 19)

static void
empty(struct crag_outbox *outbox)
{
	crag_account_give(outbox->account, CRAG_QUOTA_EVENT_MEMORY,
			  outbox->room * outbox->item_size);
	free(outbox->items);
	outbox->items = NULL;
	outbox->first = outbox->count = outbox->room = 0;
}

/* Returns false if the item has to wait. */
static bool
pass_on(struct crag_outbox *outbox, const void *item)
{
	if (send(outbox->source.fd, item, outbox->item_size, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0 ||
	    errno != EAGAIN)
		return true;
	crag_source_want(outbox->loop, &outbox->source, EPOLLOUT | EPOLLONESHOT);
	return false;
}

static void
drain(struct crag_source *source)
{
	struct crag_outbox *outbox = CRAG_CONTAINER(source, struct crag_outbox, source);

	for (; outbox->first < outbox->count; outbox->first++)
		if (!pass_on(outbox, outbox->items + outbox->first * outbox->item_size))
			return;
	empty(outbox);
}

int
crag_outbox_open(struct crag_outbox *outbox, int loop, size_t item_size)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;
	/* Whatever the client sent here would only take up memory. */
	shutdown(ends[1], SHUT_WR);
	*outbox = (struct crag_outbox){.loop = loop, .item_size = item_size};

	int err = crag_source_open(loop, &outbox->source, ends[0], drain);

	if (err) {
		close(ends[1]);
		return err;
	}
	crag_source_want(loop, &outbox->source, EPOLLONESHOT);
	return ends[1];
}

CRAG_LAYOUT(crag_outbox, CRAG_PART(crag_outbox, source, crag_source), CRAG_ZERO(crag_outbox, loop),
	    CRAG_LINK(crag_outbox, items), CRAG_LINK(crag_outbox, account));

static int
resume(void *object)
{
	struct crag_outbox *outbox = object;

	return crag_source_resume(outbox->loop, &outbox->source,
				  (outbox->count ? EPOLLOUT : 0) | EPOLLONESHOT);
}

void
crag_outbox_carry(struct crag_image *image, struct crag_outbox *outbox, int loop)
{
	outbox->loop = loop;
	CRAG_CARRY_FUNCTION(image, drain);
	crag_carry_heap(image, NULL, outbox->items, 0, outbox->room * outbox->item_size);
	crag_image_then(image, resume, outbox);
}

void
crag_outbox_close(struct crag_outbox *outbox)
{
	crag_source_close(outbox->loop, &outbox->source);
	empty(outbox);
}

static bool
make_room(struct crag_outbox *outbox)
{
	if (outbox->first > outbox->room / 2) {
		outbox->count -= outbox->first;
		memmove(outbox->items, outbox->items + outbox->first * outbox->item_size,
			outbox->count * outbox->item_size);
		outbox->first = 0;
		return true;
	}

	size_t room = outbox->room ? outbox->room * 2 : 16;
	size_t growth = (room - outbox->room) * outbox->item_size;

	if (room > 2 * OUTBOX_LIMIT ||
	    !crag_account_take(outbox->account, CRAG_QUOTA_EVENT_MEMORY, growth))
		return false;

	uint8_t *items = realloc(outbox->items, room * outbox->item_size);

	if (!items) {
		crag_account_give(outbox->account, CRAG_QUOTA_EVENT_MEMORY, growth);
		return false;
	}
	outbox->items = items;
	outbox->room = room;
	return true;
}

void
crag_outbox_send(struct crag_outbox *outbox, const void *item)
{
	if ((!outbox->count && pass_on(outbox, item)) ||
	    (outbox->count == outbox->room && !make_room(outbox)))
		return;
	memcpy(outbox->items + outbox->count++ * outbox->item_size, item, outbox->item_size);
}
