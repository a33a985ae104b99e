/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/pins.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "client/base/log.h"
#include "client/verbs/addfd.h"

/* The daemon's cost for each change grows with a cloned bank, so they begin small. */
#define FIRST_SLOTS 16u

enum slot_state {
	SLOT_FREE,
	SLOT_USED,
	SLOT_ENDED, /* the daemon is yet to empty it */
};

struct vb_bank {
	uint32_t slots;
	uint32_t free;
	uint32_t ended;
	struct io_uring ring; /* only where pinned regions are relayed */
	uint8_t states[];
};

/* Where the engines copy, only the bank that was used last keeps one of the program's descriptors.
 */
struct vb_banks {
	uint32_t count;
	uint32_t current;
	int fd; /* of that one */
	struct vb_bank **list;
};

static bool
is_relayed(const struct vb_context *ctx)
{
	return ctx->pinning == CRAG_PINNING_RELAYED;
}

/* Returns its descriptor. The daemon makes a bank of `slots` if it has none of that index. */
static int
request_bank(struct vb_context *ctx, uint32_t index, uint32_t slots, struct crag_bank_reply *reply)
{
	struct crag_bank_request request = {.index = index, .slots = slots};
	struct crag_call call = {.op = CRAG_OP_LEND_BANK, VB_REQUEST(request), VB_REPLY(*reply)};
	int fd = vb_addfd_call(ctx, &call, &request.notification);

	ctx->may_not_pin = fd == -ENOSYS;
	return fd;
}

static void
make_current(struct vb_context *ctx, uint32_t index, int fd)
{
	struct vb_banks *banks = ctx->banks;

	if (!is_relayed(ctx) && banks->count)
		close(banks->fd);
	banks->fd = fd;
	banks->current = index;
}

static bool
turn_to(struct vb_context *ctx, uint32_t index)
{
	struct crag_bank_reply reply;

	if (ctx->banks->current == index)
		return true;

	int fd = is_relayed(ctx) ? ctx->banks->list[index]->ring.ring_fd
				 : request_bank(ctx, index, 0, &reply);

	if (fd >= 0)
		make_current(ctx, index, fd);
	return fd >= 0;
}

/* A seccomp filter may allow pinning, and refuse the copies. */
static bool
map_ring(struct vb_context *ctx, int fd, struct io_uring_params *params, struct io_uring *ring)
{
	ctx->may_not_pin = io_uring_enter(fd, 0, 0, 0, NULL) < 0;
	if (ctx->may_not_pin || io_uring_queue_mmap(fd, params, ring))
		return false;
	/* Newer releases of liburing leave these to the caller. */
	ring->ring_fd = ring->enter_ring_fd = fd;
	ring->flags = params->flags;
	return true;
}

static bool
add_bank(struct vb_context *ctx, uint32_t needed)
{
	struct vb_banks *banks = ctx->banks;
	uint32_t most = is_relayed(ctx) ? CRAG_MAX_BANK_SLOTS : CRAG_CLONED_SLOTS;
	uint32_t slots = MAX(needed, MIN(FIRST_SLOTS << MIN(2 * banks->count, 16), most));
	struct vb_bank **list = reallocarray(banks->list, banks->count + 1, sizeof(void *));
	struct crag_bank_reply reply;

	if (!list)
		return false;
	banks->list = list;

	int fd = request_bank(ctx, banks->count, slots, &reply);

	if (fd < 0)
		return false;

	struct vb_bank *bank = list[banks->count] = calloc(1, sizeof(*bank) + reply.slots);

	if (!bank || (is_relayed(ctx) && !map_ring(ctx, fd, &reply.params, &bank->ring))) {
		free(bank);
		close(fd);
		return false;
	}
	bank->slots = bank->free = reply.slots;
	make_current(ctx, banks->count, fd);
	banks->count++;
	return bank->slots >= needed;
}

static bool
find_free_slots(const struct vb_bank *bank, uint32_t count, uint32_t *first)
{
	for (uint32_t slot = 0, run = 0; bank->free >= count && slot < bank->slots; slot++) {
		run = bank->states[slot] == SLOT_FREE ? run + 1 : 0;
		if (run == count) {
			*first = slot + 1 - count;
			return true;
		}
	}
	return false;
}

static bool
find_room(struct vb_context *ctx, struct crag_mr_request *request, uint32_t count)
{
	const struct vb_banks *banks = ctx->banks;

	for (uint32_t i = 0; i < banks->count; i++) {
		request->bank = (banks->current + i) % banks->count;

		const struct vb_bank *bank = banks->list[request->bank];

		/* Borrowing a bank takes as long as several registrations. */
		if ((!i || bank->free >= bank->slots / 4) &&
		    find_free_slots(bank, count, &request->slot))
			return turn_to(ctx, request->bank);
	}
	request->bank = banks->count;
	request->slot = 0;
	return add_bank(ctx, count);
}

static void
mark(struct vb_context *ctx, const struct crag_mr_request *request, enum slot_state state)
{
	struct vb_bank *bank = ctx->banks->list[request->bank];
	uint32_t count = crag_slot_count(request->addr, request->length);

	memset(bank->states + request->slot, state, count);
	if (state == SLOT_USED)
		bank->free -= count;
	else
		bank->ended += count;
}

/* Fills or empties the request's slots in the current bank. */
static int
set_slots(const struct vb_context *ctx, const struct crag_mr_request *request, bool fill)
{
	uint64_t addr = request->addr, end = addr + request->length;

	for (uint32_t slot = request->slot; addr != end; slot++) {
		uint64_t length = crag_slot_part(addr, end - addr);
		struct iovec range = {fill ? (void *)(uintptr_t)addr : NULL, fill ? length : 0};
		struct io_uring_rsrc_update2 update = {
			.offset = slot, .data = (uintptr_t)&range, .nr = 1};
		int result;

		do
			result = io_uring_register(ctx->banks->fd, IORING_REGISTER_BUFFERS_UPDATE,
						   &update, sizeof(update));
		while (result == -EINTR);
		if (result < 0)
			return result;
		addr += length;
	}
	return 0;
}

bool
vb_pin(struct vb_context *ctx, struct crag_mr_request *request)
{
	uint64_t count = crag_slot_count(request->addr, request->length);

	if (count > CRAG_MAX_BANK_SLOTS ||
	    (!ctx->banks && !(ctx->banks = calloc(1, sizeof(*ctx->banks)))) ||
	    !find_room(ctx, request, count))
		return false;

	int err = set_slots(ctx, request, true);

	if (err) {
		vb_log(VB_LOG_DEBUG,
		       "cannot pin a region (%s), so a thread of the program copies it, which is "
		       "slower",
		       strerror(-err));
		/* A seccomp filter refuses the call itself. */
		ctx->may_not_pin = set_slots(ctx, request, false) != 0;
		return false;
	}
	mark(ctx, request, SLOT_USED);
	return true;
}

void
vb_pin_accepted(struct vb_context *ctx)
{
	for (uint32_t i = 0; i < ctx->banks->count; i++) {
		struct vb_bank *bank = ctx->banks->list[i];

		for (uint32_t slot = 0; bank->ended; slot++) {
			if (bank->states[slot] == SLOT_ENDED) {
				bank->states[slot] = SLOT_FREE;
				bank->ended--;
				bank->free++;
			}
		}
	}
}

void
vb_pin_refused(struct vb_context *ctx, const struct crag_mr_request *request)
{
	set_slots(ctx, request, false);
	mark(ctx, request, SLOT_ENDED);
}

void
vb_pin_ended(struct vb_context *ctx, const struct crag_mr_request *request)
{
	mark(ctx, request, SLOT_ENDED);
	/* A daemon that was killed has emptied nothing. */
	if (vb_daemon_gone(ctx) && (is_relayed(ctx) || ctx->banks->current == request->bank) &&
	    turn_to(ctx, request->bank))
		set_slots(ctx, request, false);
}

struct io_uring *
vb_bank_ring(struct vb_context *ctx, uint32_t bank)
{
	return &ctx->banks->list[bank]->ring;
}

void
vb_banks_close(struct vb_context *ctx)
{
	struct vb_banks *banks = ctx->banks;

	if (!banks)
		return;
	if (!is_relayed(ctx) && banks->count)
		close(banks->fd);
	for (uint32_t i = 0; i < banks->count; i++) {
		if (is_relayed(ctx))
			io_uring_queue_exit(&banks->list[i]->ring);
		free(banks->list[i]);
	}
	free(banks->list);
	free(banks);
	ctx->banks = NULL;
}
