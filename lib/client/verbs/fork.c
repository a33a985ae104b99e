/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/fork.h"

#include <sys/mman.h>
#include <unistd.h>

#include "client/verbs/cq.h"
#include "client/verbs/events.h"
#include "client/verbs/pins.h"
#include "client/verbs/relay.h"

static pthread_mutex_t contexts_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, vb_context) contexts;

static void
before_fork(void)
{
	struct vb_context *ctx;

	pthread_mutex_lock(&contexts_lock);
	LIST_FOREACH(ctx, &contexts, link) {
		pthread_mutex_lock(&ctx->lock);
		pthread_mutex_lock(&ctx->event_lock);
	}
}

static void
in_parent(void)
{
	struct vb_context *ctx;

	LIST_FOREACH(ctx, &contexts, link) {
		pthread_mutex_unlock(&ctx->event_lock);
		pthread_mutex_unlock(&ctx->lock);
	}
	pthread_mutex_unlock(&contexts_lock);
}

static void
drop(int *fd)
{
	close(*fd);
	*fd = -1;
}

/* Unlike a hole, zeros are safe to use: every QP reads as RESET and every CQ as empty. */
static void
blank(struct vb_mapping mapping)
{
	if (mapping.start &&
	    mmap(mapping.start, mapping.size, PROT_READ | PROT_WRITE,
		 MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) == MAP_FAILED)
		mprotect(mapping.start, mapping.size, PROT_NONE);
}

static void
disown(struct vb_context *ctx)
{
	struct vb_channel *channel;
	struct vb_cq *cq;

	ctx->inherited = true;
	drop(&ctx->verbs.context.cmd_fd);
	drop(&ctx->verbs.context.async_fd);
	drop(&ctx->alarm);
	vb_relay_disown(ctx);
	vb_banks_close(ctx);
	LIST_FOREACH(channel, &ctx->channels, link)
		drop(&channel->ibv.fd);
	blank(ctx->doorbells);
	for (uint32_t i = 0; i < ctx->arena_count; i++)
		blank(ctx->arenas[i]);
	/* A thread that was polling does not exist here. */
	LIST_FOREACH(cq, &ctx->cq_list, link) {
		vb_unlock(&cq->lock);
		vb_unlock(&cq->batch_lock);
	}
}

static void
in_child(void)
{
	struct vb_context *ctx;

	LIST_FOREACH(ctx, &contexts, link) {
		vb_context_init_locks(ctx);
		if (!ctx->inherited)
			disown(ctx);
	}
	vb_relays_reset();
	pthread_mutex_unlock(&contexts_lock);
}

/* At load, so that librdmacm installs its own later and a fork takes that library's lock first. */
__attribute__((constructor)) static void
install_handlers(void)
{
	pthread_atfork(before_fork, in_parent, in_child);
}

int
vb_fork_watch(struct vb_context *ctx, int (*attach)(struct vb_context *ctx))
{
	int cancel;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	pthread_mutex_lock(&contexts_lock);

	int err = attach(ctx);

	if (!err)
		LIST_INSERT_HEAD(&contexts, ctx, link);
	pthread_mutex_unlock(&contexts_lock);
	pthread_setcancelstate(cancel, NULL);
	return err;
}

void
vb_fork_forget(struct vb_context *ctx)
{
	pthread_mutex_lock(&contexts_lock);
	/* Waits for whoever came through vb_lock_if_open. */
	pthread_mutex_lock(&ctx->lock);
	LIST_REMOVE(ctx, link);
	pthread_mutex_unlock(&ctx->lock);
	pthread_mutex_unlock(&contexts_lock);
}

bool
vb_lock_if_open(struct vb_context *ctx)
{
	struct vb_context *open;

	pthread_mutex_lock(&contexts_lock);
	LIST_FOREACH(open, &contexts, link)
		if (open == ctx)
			break;
	if (open)
		pthread_mutex_lock(&open->lock);
	pthread_mutex_unlock(&contexts_lock);
	return open;
}
