/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/relay.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "abi/memory.h"
#include "client/base/log.h"
#include "client/verbs/thread.h"

struct vb_relay {
	LIST_ENTRY(vb_relay) link;
	struct vb_context *ctx;
	struct crag_relay_ring *rings;
	int socket;
	bool stopped;
	/* Only for pinned regions: the file of the rings, and where they lie in it. */
	int file;
	uint32_t file_offset;
};

/* Guards the thread's start and end. Unlike `lock`, it may be held while memory is freed. */
static pthread_mutex_t life_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_t thread;
static int wakers = -1; /* an epoll set, while the thread runs */
static int end_signal = -1;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, vb_relay) relays;

static uint32_t
copy_pinned_range(const struct vb_relay *relay, const struct vb_relayed *region, bool store,
		  uint64_t addr, const uint8_t *bytes, uint32_t length)
{
	uint32_t done = 0;

	while (done < length) {
		struct io_uring_sqe *sqe = io_uring_get_sqe(region->bank);
		struct io_uring_cqe *cqe;

		if (!sqe)
			break;
		io_uring_prep_rw(store ? IORING_OP_READ_FIXED : IORING_OP_WRITE_FIXED, sqe,
				 relay->file, (void *)(uintptr_t)(addr + done),
				 crag_slot_part(addr + done, length - done),
				 relay->file_offset + (bytes + done - (uint8_t *)relay->rings));
		sqe->buf_index = region->slot + crag_slot_index(region->addr, addr + done);
		while (io_uring_peek_cqe(region->bank, &cqe)) {
			int err = io_uring_submit_and_wait(region->bank, 1);

			if (err < 0 && err != -EINTR && err != -EAGAIN)
				return done;
		}

		int moved = cqe->res;

		io_uring_cqe_seen(region->bank, cqe);
		if (moved <= 0)
			break;
		done += moved;
	}
	return done;
}

/* To where it lies in one page, and at a distance from its target at which it cannot tear. */
static uint8_t *
set_word_apart(struct crag_relay_ring *ring, const struct crag_relay_copy *copy, uint64_t to)
{
	return memcpy(ring->last_word + to % CRAG_TEARING_DISTANCE,
		      ring->bytes + copy->offset + copy->length - copy->tail, copy->tail);
}

static uint32_t
copy_pinned(const struct vb_relay *relay, struct crag_relay_ring *ring,
	    const struct crag_relay_copy *copy, const struct vb_relayed *region)
{
	const uint8_t *bytes = ring->bytes + copy->offset;
	uint32_t body = copy->length - copy->tail;
	uint32_t done = copy_pinned_range(relay, region, copy->flags & CRAG_RELAY_STORE, copy->addr,
					  bytes, body);

	if (done < body)
		return done;
	return done + copy_pinned_range(relay, region, true, copy->addr + body,
					set_word_apart(ring, copy, copy->addr + body), copy->tail);
}

/* Through the kernel, so that a page which is absent or protected gives an error and no signal. */
static uint32_t
copy_by_address(struct crag_relay_ring *ring, const struct crag_relay_copy *copy,
		const struct vb_relayed *region, uint32_t length)
{
	uint8_t *at = (uint8_t *)(uintptr_t)(region->reached_at + (copy->addr - region->addr));
	uint32_t tail = length == copy->length ? copy->tail : 0;
	struct iovec staged[] = {
		{ring->bytes + copy->offset, length - tail},
		{tail ? set_word_apart(ring, copy, (uintptr_t)at + length - tail) : NULL, tail}};
	struct iovec ranges[] = {{at, length - tail}, {at + length - tail, tail}};
	ssize_t moved = (copy->flags & CRAG_RELAY_STORE ? process_vm_writev : process_vm_readv)(
		gettid(), staged, 2, ranges, 2, 0);

	return moved < 0 ? 0 : moved;
}

/* A load is repeated if a mapping has changed meanwhile, since it may have read the new one. */
static uint32_t
copy_watched(struct crag_relay_ring *ring, const struct crag_relay_copy *copy,
	     const struct vb_relayed *region)
{
	uint32_t done;

	vb_watches_catch_up();
	do
		done = copy_by_address(ring, copy, region,
				       vb_watch_kept(region->watch, copy->addr, copy->length));
	while (!(copy->flags & CRAG_RELAY_STORE) && vb_watches_catch_up());
	return done;
}

static uint32_t
do_copy(const struct vb_relay *relay, struct crag_relay_ring *ring,
	const struct crag_relay_copy *copy)
{
	const struct vb_relayed *region = (const void *)(uintptr_t)copy->tag;

	if (region->bank)
		return copy_pinned(relay, ring, copy, region);
	return region->watch ? copy_watched(ring, copy, region)
			     : copy_by_address(ring, copy, region, copy->length);
}

static void
serve_ring(struct vb_relay *relay, uint32_t engine)
{
	struct crag_doorbell *bell = (struct crag_doorbell *)relay->ctx->doorbells.start + engine;
	struct crag_relay_ring *ring = &relay->rings[engine];
	uint32_t position = ring->consumed, end = ring->produced;
	bool fell_short = false;

	if (position == end || relay->stopped)
		return;
	for (; position != end; position++) {
		struct crag_relay_copy *copy = &ring->copies[position % CRAG_RELAY_COPIES];

		/* The daemon wipes the rings of a client that it has cut off. */
		if (!copy->tag) {
			relay->stopped = true;
			return;
		}
		if (!fell_short || !(copy->flags & CRAG_RELAY_CHAINED))
			copy->done = do_copy(relay, ring, copy);
		fell_short = copy->done != copy->length;
		atomic_store_explicit(&ring->consumed, position + 1, memory_order_release);
	}
	atomic_thread_fence(memory_order_seq_cst);
	if (bell->asleep && atomic_exchange(&bell->asleep, 0))
		vb_wake_engines(relay->ctx);
}

/* Returns whether the thread may sleep. */
static bool
serve_all(void)
{
	struct vb_relay *relay;
	bool idle = true;

	LIST_FOREACH(relay, &relays, link) {
		for (uint32_t i = 0; i < relay->ctx->engines; i++) {
			serve_ring(relay, i);
			relay->rings[i].asleep = 1;
			idle &= relay->stopped ||
				relay->rings[i].produced == relay->rings[i].consumed;
		}
	}
	return idle;
}

static void
take_wake_up(int fd)
{
	const struct vb_relay *relay;
	char byte;

	LIST_FOREACH(relay, &relays, link)
		if (relay->socket == fd)
			break;
	if (!relay)
		vb_watches_catch_up();
	else if (!recv(fd, &byte, 1, MSG_DONTWAIT))
		epoll_ctl(wakers, EPOLL_CTL_DEL, fd, NULL);
}

static void *
run(void *unused)
{
	(void)unused;
	pthread_setname_np(pthread_self(), "crag-relay");
	for (bool idle = false;;) {
		struct epoll_event event;
		bool woken = epoll_wait(wakers, &event, 1, idle ? -1 : 0) == 1;

		if (woken && event.data.fd == end_signal)
			return NULL;
		pthread_mutex_lock(&lock);
		if (woken)
			take_wake_up(event.data.fd);
		idle = serve_all();
		pthread_mutex_unlock(&lock);
	}
}

static int
wake_for(int fd)
{
	return epoll_ctl(wakers, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}}) &&
			       errno != EEXIST
		       ? -errno
		       : 0;
}

static void
close_wakers(void)
{
	close(wakers);
	close(end_signal);
	wakers = end_signal = -1;
}

static int
start_thread(void)
{
	wakers = epoll_create1(EPOLL_CLOEXEC);
	end_signal = eventfd(0, EFD_CLOEXEC);

	int err = wakers < 0 || end_signal < 0 ? -EMFILE : wake_for(end_signal);

	err = err ?: vb_thread_start(&thread, run, NULL);
	if (err)
		close_wakers();
	return err;
}

/* Nobody would read the events any more, so the watching ends first. */
static void
end_thread(void)
{
	pthread_mutex_lock(&lock);
	vb_watches_close();
	pthread_mutex_unlock(&lock);
	eventfd_write(end_signal, 1);
	pthread_join(thread, NULL);
	close_wakers();
}

static int
enlist(struct vb_relay *relay)
{
	pthread_mutex_lock(&life_lock);

	int err = wakers < 0 ? start_thread() : 0;

	if (!err && !(err = wake_for(relay->socket))) {
		pthread_mutex_lock(&lock);
		LIST_INSERT_HEAD(&relays, relay, link);
		serve_all();
		pthread_mutex_unlock(&lock);
	} else if (wakers >= 0 && LIST_EMPTY(&relays)) {
		end_thread();
	}
	pthread_mutex_unlock(&life_lock);
	return err ? vb_refuse(-ENOMEM,
			       "cannot start the thread that copies relayed memory regions (%s): "
			       "raise the limits of processes and open files",
			       strerror(-err))
		   : 0;
}

static int
open_file(struct vb_relay *relay, struct crag_place place)
{
	struct crag_index_request request = {.index = place.arena};
	struct crag_arena_reply reply;
	struct crag_call call = {
		.op = CRAG_OP_MAP_ARENA, VB_REQUEST(request), VB_REPLY(reply), .expected_fds = 1};
	int err = vb_call(relay->ctx, &call);

	relay->file = err ? -1 : call.reply_fds.fd[0];
	relay->file_offset = place.offset;
	return err;
}

static void
free_relay(struct vb_relay *relay)
{
	if (relay->socket >= 0)
		close(relay->socket);
	if (relay->file >= 0)
		close(relay->file);
	free(relay);
}

int
vb_relay_open(struct vb_context *ctx)
{
	struct crag_relay_reply reply;
	struct crag_call call = {.op = CRAG_OP_OPEN_RELAY, VB_REPLY(reply), .expected_fds = 1};

	if (ctx->relay)
		return 0;

	struct vb_relay *relay = malloc(sizeof(*relay));

	if (!relay)
		return -ENOMEM;

	int err = vb_call(ctx, &call);

	*relay = (struct vb_relay){
		.ctx = ctx, .socket = err ? -1 : call.reply_fds.fd[0], .file = -1};
	if (!err)
		err = vb_map_place(ctx, reply.rings, ctx->engines * sizeof(*relay->rings),
				   (void **)&relay->rings);
	if (!err && ctx->pinning == CRAG_PINNING_RELAYED)
		err = open_file(relay, reply.rings);
	if (err || (err = enlist(relay)))
		free_relay(relay);
	else
		ctx->relay = relay;
	return err;
}

void
vb_relay_stop(struct vb_context *ctx)
{
	if (!ctx->relay)
		return;
	pthread_mutex_lock(&lock);
	ctx->relay->stopped = true;
	pthread_mutex_unlock(&lock);
}

void
vb_relay_close(struct vb_context *ctx)
{
	struct vb_relay *relay = ctx->relay;

	if (!relay)
		return;
	pthread_mutex_lock(&life_lock);
	pthread_mutex_lock(&lock);
	LIST_REMOVE(relay, link);
	epoll_ctl(wakers, EPOLL_CTL_DEL, relay->socket, NULL);
	pthread_mutex_unlock(&lock);
	if (LIST_EMPTY(&relays))
		end_thread();
	pthread_mutex_unlock(&life_lock);
	vb_relay_disown(ctx);
}

static bool
has_copies(const struct vb_relay *relay)
{
	for (uint32_t i = 0; i < relay->ctx->engines; i++)
		if (relay->rings[i].produced != relay->rings[i].consumed)
			return true;
	return false;
}

void
vb_relay_drain(struct vb_context *ctx)
{
	struct vb_relay *relay = ctx->relay;
	int cancel;

	if (!relay || !has_copies(relay))
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	pthread_mutex_lock(&lock);
	for (uint32_t i = 0; i < ctx->engines; i++)
		serve_ring(relay, i);
	pthread_mutex_unlock(&lock);
	pthread_setcancelstate(cancel, NULL);
}

bool
vb_relay_watch(struct vb_watch *watch)
{
	pthread_mutex_lock(&lock);

	int events = vb_watches_open();
	bool watches = events >= 0 && !wake_for(events) && vb_watch_begin(watch);

	pthread_mutex_unlock(&lock);
	return watches;
}

void
vb_relay_unwatch(struct vb_watch *watch)
{
	pthread_mutex_lock(&lock);
	vb_watch_end(watch);
	pthread_mutex_unlock(&lock);
}

void
vb_relay_disown(struct vb_context *ctx)
{
	if (ctx->relay)
		free_relay(ctx->relay);
	ctx->relay = NULL;
}

void
vb_relays_reset(void)
{
	pthread_mutex_init(&life_lock, NULL);
	pthread_mutex_init(&lock, NULL);
	LIST_INIT(&relays);
	vb_watches_close();
	if (wakers >= 0)
		close_wakers();
}
