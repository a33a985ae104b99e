/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/context.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/base/log.h"
#include "client/verbs/backing.h"
#include "client/verbs/device.h"
#include "client/verbs/fork.h"

enum {
	FD_PAGE,
	FD_DOORBELLS,
	FD_EVENTS,
	OPEN_FDS
};

int
vb_call_quietly(struct vb_context *ctx, struct crag_call *call)
{
	int cancel;

	if (ctx->inherited) {
		snprintf(call->why, CRAG_WHY_MAX,
			 "this context belongs to the parent process: open the device after fork");
		return -ENODEV;
	}
	/* A cancelled thread would leave its reply to the next caller. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	pthread_mutex_lock(&ctx->lock);

	int err = crag_socket_call(ctx->verbs.context.cmd_fd, call);

	pthread_mutex_unlock(&ctx->lock);
	pthread_setcancelstate(cancel, NULL);
	return err;
}

int
vb_call(struct vb_context *ctx, struct crag_call *call)
{
	int err = vb_call_quietly(ctx, call);

	return err ? vb_refuse(err, "%s", call->why) : 0;
}

int
vb_destroy(struct vb_context *ctx, enum crag_kind kind, uint32_t handle)
{
	struct crag_destroy_request request = {.kind = kind, .handle = handle};
	struct crag_call call = {.op = CRAG_OP_DESTROY, VB_REQUEST(request)};
	int err = vb_call_quietly(ctx, &call);

	return err && err != -ENODEV ? vb_refuse(err, "%s", call.why) : 0;
}

int
vb_check_owner(struct vb_context *ctx, struct ibv_context *owner, const char *what)
{
	if (owner == &ctx->verbs.context)
		return 0;
	return vb_refuse(-EINVAL, "the %s belongs to another context: create it in this one", what);
}

static int
map_file(int fd, size_t size, int protection, struct vb_mapping *mapping)
{
	void *start = mmap(NULL, size, protection, MAP_SHARED, fd, 0);

	if (start == MAP_FAILED)
		return vb_refuse(-ENOMEM, "cannot map %zu bytes of queues (%m): raise ulimit -v",
				 size);
	*mapping = (struct vb_mapping){start, size};
	return 0;
}

static int
map_arena(struct vb_context *ctx, uint32_t index)
{
	if (index >= ctx->arena_count) {
		struct vb_mapping *arenas = reallocarray(ctx->arenas, index + 1ul, sizeof(*arenas));

		if (!arenas)
			return -ENOMEM;
		ctx->arenas = arenas;
		memset(arenas + ctx->arena_count, 0,
		       (index + 1ul - ctx->arena_count) * sizeof(*arenas));
		ctx->arena_count = index + 1;
	}
	if (ctx->arenas[index].start)
		return 0;

	struct crag_index_request request = {.index = index};
	struct crag_arena_reply reply;
	struct crag_call call = {
		.op = CRAG_OP_MAP_ARENA, VB_REQUEST(request), VB_REPLY(reply), .expected_fds = 1};
	int err = vb_call(ctx, &call);

	if (err)
		return err;
	err = map_file(call.reply_fds.fd[0], reply.size, PROT_READ | PROT_WRITE,
		       &ctx->arenas[index]);
	crag_fds_close(&call.reply_fds);
	return err;
}

int
vb_map_place(struct vb_context *ctx, struct crag_place place, size_t size, void **at)
{
	int err = map_arena(ctx, place.arena);

	if (err)
		return err;
	if (place.offset + size > ctx->arenas[place.arena].size)
		return vb_refuse(-EPROTO, "the daemon placed a queue outside the shared memory: "
					  "take the library and cragd from the same installation");
	*at = ctx->arenas[place.arena].start + place.offset;
	return 0;
}

int
vb_map_ring(struct vb_context *ctx, const struct crag_ring_place *place, struct vb_ring *ring)
{
	void *slots;
	int err = vb_map_place(ctx, place->place, (size_t)place->slots * place->stride, &slots);

	if (!err)
		*ring = (struct vb_ring){slots, place->slots - 1, place->stride};
	return err;
}

void
vb_context_init_locks(struct vb_context *ctx)
{
	ctx->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	pthread_mutex_init(&ctx->event_lock, NULL);
	pthread_cond_init(&ctx->acked, NULL);
}

static int
map_device(struct vb_context *ctx, const int *fds)
{
	struct vb_mapping page = {0};
	int err = map_file(fds[FD_PAGE], sizeof(*ctx->page), PROT_READ, &page);

	if (err)
		return err;
	ctx->page = (const void *)page.start;
	return map_file(fds[FD_DOORBELLS], ctx->engines * sizeof(struct crag_doorbell),
			PROT_READ | PROT_WRITE, &ctx->doorbells);
}

static int
open_alarm(struct vb_context *ctx)
{
	struct crag_call call = {.op = CRAG_OP_OPEN_ALARM, .expected_fds = 1};
	int err = vb_call(ctx, &call);

	if (!err)
		ctx->alarm = call.reply_fds.fd[0];
	return err;
}

/* Not eventfd_write, since posting is no cancellation point. */
void
vb_wake_engines(const struct vb_context *ctx)
{
	if (ctx->alarm >= 0)
		syscall(SYS_write, ctx->alarm, &(uint64_t){1}, sizeof(uint64_t));
}

static int
attach(struct vb_context *ctx)
{
	struct ibv_context *context = &ctx->verbs.context;
	struct crag_device_reply device;
	struct crag_call query = {.op = CRAG_OP_QUERY_DEVICE, VB_REPLY(device)};
	struct crag_open_reply reply;
	struct crag_call call = {.op = CRAG_OP_OPEN, VB_REPLY(reply), .expected_fds = OPEN_FDS};

	context->cmd_fd = crag_socket_connect(vb_device_number(context->device), query.why);
	if (context->cmd_fd < 0)
		return vb_refuse(context->cmd_fd, "%s", query.why);

	int err = vb_call(ctx, &query);

	if (err)
		return err;
	err = vb_call(ctx, &call);
	if (err)
		return err;

	ctx->guid = device.guid;
	ctx->engines = reply.engines;
	ctx->read_depth = reply.read_depth;
	ctx->pinning = reply.pinning;
	ctx->raw_packets = reply.raw_packets;
	context->num_comp_vectors = reply.engines;
	context->async_fd = call.reply_fds.fd[FD_EVENTS];
	err = map_device(ctx, call.reply_fds.fd);
	close(call.reply_fds.fd[FD_PAGE]);
	close(call.reply_fds.fd[FD_DOORBELLS]);
	return !err && reply.sleeps ? open_alarm(ctx) : err;
}

static void
unmap(struct vb_mapping mapping)
{
	if (mapping.start)
		munmap(mapping.start, mapping.size);
}

static void
release(struct vb_context *ctx)
{
	if (ctx->verbs.context.cmd_fd >= 0)
		close(ctx->verbs.context.cmd_fd);
	if (ctx->verbs.context.async_fd >= 0)
		close(ctx->verbs.context.async_fd);
	if (ctx->alarm >= 0)
		close(ctx->alarm);
	for (uint32_t i = 0; i < ctx->arena_count; i++)
		unmap(ctx->arenas[i]);
	unmap(ctx->doorbells);
	unmap((struct vb_mapping){(char *)ctx->page, sizeof(*ctx->page)});
	vb_table_free(&ctx->cqs);
	vb_table_free(&ctx->qps);
	vb_table_free(&ctx->srqs);
	free(ctx->arenas);
	free(ctx);
}

int
vb_context_open(struct ibv_device *device, struct ibv_context **context)
{
	struct vb_context *ctx = calloc(1, sizeof(*ctx));

	if (!ctx)
		return -ENOMEM;
	ctx->verbs.context.device = device;
	ctx->verbs.context.async_fd = ctx->alarm = -1;
	pthread_mutex_init(&ctx->verbs.context.mutex, NULL);
	vb_context_init_locks(ctx);
	vb_install_ops(&ctx->verbs);

	int err = vb_fork_watch(ctx, attach);

	if (err)
		release(ctx);
	else
		*context = &ctx->verbs.context;
	return err;
}

/* The program may reuse its memory once close returns, so wait until the daemon has let go. */
static void
hang_up(int sock)
{
	char byte;

	if (!shutdown(sock, SHUT_WR))
		while (TEMP_FAILURE_RETRY(recv(sock, &byte, 1, 0)) > 0)
			;
}

void
vb_context_close(struct vb_context *ctx)
{
	vb_fork_forget(ctx);
	vb_relay_stop(ctx);
	if (!ctx->inherited)
		hang_up(ctx->verbs.context.cmd_fd);
	vb_backings_close(ctx);
	release(ctx);
}
