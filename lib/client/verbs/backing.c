/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/backing.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "client/base/log.h"
#include "client/verbs/files.h"
#include "client/verbs/pages.h"
#include "client/verbs/pins.h"
#include "client/verbs/sandbox.h"

/* Returned if this kind of backing does not suit the region, so that the next is tried. */
#define NOT_THIS_WAY (-ENODATA)
/* From here on, faulting the pages in takes longer than asking the daemon about the quota. */
#define LARGE_REGION (4u << 20)
#define OPEN_TO_PEERS                                                                              \
	(IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC |             \
	 IBV_ACCESS_MW_BIND)

struct attempt {
	struct vb_context *ctx;
	enum crag_op op;
	struct vb_backing *backing;
	struct vb_pages pages;
	struct crag_key_reply *reply;
};

static int
call_with_file(struct vb_context *ctx, struct crag_call call, int fd)
{
	call.request_fds = (struct crag_fds){.count = fd >= 0, .fd = {fd}};

	int err = vb_call_quietly(ctx, &call);

	return err && err != NOT_THIS_WAY ? vb_refuse(err, "%s", call.why) : err;
}

static int
send_request(const struct attempt *attempt, uint32_t flags, int fd)
{
	attempt->backing->request.flags = flags;
	return call_with_file(attempt->ctx,
			      (struct crag_call){.op = attempt->op,
						 VB_REQUEST(attempt->backing->request),
						 VB_REPLY(*attempt->reply)},
			      fd);
}

static int
map_one_file(const struct attempt *attempt, const struct vb_vma *vma)
{
	struct crag_mr_request *request = &attempt->backing->request;
	struct vb_file file = vb_file_find(vma);

	request->file_offset = vma->offset + (request->addr - vma->start);
	request->file = (struct crag_file_id){vma->device, vma->inode};

	int err = file.fd < 0 ? NOT_THIS_WAY : send_request(attempt, CRAG_MR_MAPPED, file.fd);

	vb_file_release(file);
	return err;
}

/* Each piece is a whole mapping, whose ends suit its page size. One without a file ends the
 * attempt. */
static int
map_pieces(const struct attempt *attempt)
{
	const struct vb_vmas *vmas = &attempt->pages.vmas;
	struct crag_piece_request piece = {
		.addr = vmas->list[0].start,
		.length = vmas->list[vmas->count - 1].end - vmas->list[0].start,
		.writable = attempt->backing->request.access & IBV_ACCESS_LOCAL_WRITE,
	};
	int err = 0;

	pthread_mutex_lock(&attempt->ctx->lock);
	for (size_t i = 0; i < vmas->count && !err; i++) {
		const struct vb_vma *vma = &vmas->list[i];
		struct vb_file file = vb_file_find(vma);
		struct crag_call call = {.op = CRAG_OP_MAP_PIECE, VB_REQUEST(piece)};

		piece.offset = vma->start - piece.addr;
		piece.size = vma->end - vma->start;
		piece.file_offset = vma->offset;
		piece.file = (struct crag_file_id){vma->device, vma->inode};
		err = file.fd < 0 && !i ? NOT_THIS_WAY
					: call_with_file(attempt->ctx, call, file.fd);
		vb_file_release(file);
	}
	err = err ?: send_request(attempt, CRAG_MR_MAPPED, -1);
	pthread_mutex_unlock(&attempt->ctx->lock);
	return err;
}

static int
map(const struct attempt *attempt)
{
	const struct vb_vmas *vmas = &attempt->pages.vmas;

	if (!attempt->pages.shared)
		return NOT_THIS_WAY;
	return vmas->count == 1 ? map_one_file(attempt, vmas->list) : map_pieces(attempt);
}

static int
open_relay(struct vb_context *ctx)
{
	pthread_mutex_lock(&ctx->lock);

	int err = vb_relay_open(ctx);

	pthread_mutex_unlock(&ctx->lock);
	return err;
}

static bool
will_try_pinning(const struct attempt *attempt)
{
	const struct vb_context *ctx = attempt->ctx;

	return attempt->pages.writable && ctx->pinning != CRAG_PINNING_NONE && !ctx->may_not_pin &&
	       vb_may_try_pinning();
}

static int
pin(const struct attempt *attempt)
{
	struct vb_context *ctx = attempt->ctx;
	struct vb_backing *backing = attempt->backing;
	bool relayed = ctx->pinning == CRAG_PINNING_RELAYED;
	int err = !will_try_pinning(attempt) ? NOT_THIS_WAY : relayed ? open_relay(ctx) : 0;

	if (err)
		return err;
	pthread_mutex_lock(&ctx->lock);
	if (!vb_pin(ctx, &backing->request)) {
		pthread_mutex_unlock(&ctx->lock);
		return NOT_THIS_WAY;
	}
	backing->relayed.bank = relayed ? vb_bank_ring(ctx, backing->request.bank) : NULL;
	backing->relayed.slot = backing->request.slot;
	err = send_request(attempt, CRAG_MR_PINNED | (relayed ? CRAG_MR_RELAYED : 0), -1);
	if (err)
		vb_pin_refused(ctx, &backing->request);
	else
		vb_pin_accepted(ctx);
	pthread_mutex_unlock(&ctx->lock);
	return err;
}

/* mremap with an old size of 0 maps the same pages again, and only for a shared mapping. */
static bool
make_alias(struct vb_backing *backing, const struct vb_vmas *vmas)
{
	uint64_t page = getpagesize(), start = backing->request.addr & -page;
	uint64_t end = roundup(backing->request.addr + backing->request.length, page);
	char *alias = mmap(NULL, end - start, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (alias == MAP_FAILED)
		return false;
	for (size_t i = 0; i < vmas->count; i++) {
		uint64_t from = MAX(vmas->list[i].start, start), to = MIN(vmas->list[i].end, end);

		if (mremap((void *)(uintptr_t)from, 0, to - from, MREMAP_MAYMOVE | MREMAP_FIXED,
			   alias + (from - start)) == MAP_FAILED) {
			munmap(alias, end - start);
			return false;
		}
	}
	madvise(alias, end - start, MADV_DONTFORK);
	backing->alias = (struct vb_mapping){alias, end - start};
	backing->relayed.reached_at = (uintptr_t)alias + (backing->request.addr - start);
	return true;
}

static const struct link_map *
object_at(uint64_t addr)
{
	struct link_map *object;
	Dl_info info;

	return dladdr1((void *)(uintptr_t)addr, &info, (void **)&object, RTLD_DL_LINKMAP) ? object
											  : NULL;
}

/* The variables and constants of the program, or of a library, stay as long as that is loaded. */
static bool
hold_object(struct vb_backing *backing)
{
	const struct link_map *object = object_at(backing->request.addr);

	if (!object || object != object_at(backing->request.addr + backing->request.length - 1))
		return false;
	backing->object = dlopen(*object->l_name ? object->l_name : NULL, RTLD_LAZY | RTLD_NOLOAD);
	return backing->object;
}

static bool
watch(struct vb_backing *backing)
{
	struct vb_watch *watch = vb_watch_create(backing->request.addr, backing->request.length);

	if (watch && vb_may_try_watching() && vb_relay_watch(watch))
		backing->relayed.watch = watch;
	else
		free(watch);
	return backing->relayed.watch;
}

static int
relay(const struct attempt *attempt)
{
	struct vb_backing *backing = attempt->backing;
	uint32_t access = backing->request.access;
	int err = open_relay(attempt->ctx);

	if (err)
		return err;
	if (access & IBV_ACCESS_ON_DEMAND ||
	    (attempt->pages.shared && make_alias(backing, &attempt->pages.vmas)) ||
	    hold_object(backing) || watch(backing) || !(access & OPEN_TO_PEERS))
		return send_request(attempt, CRAG_MR_RELAYED, -1);
	return vb_pages_refuse(
		&backing->request, -EPERM,
		"the memory can be neither pinned nor watched, so a peer could reach what is "
		"mapped there later: allow io_uring or userfaultfd in the seccomp profile, use "
		"writable anonymous or shared memory, or leave out remote access");
}

/* Refuses at once what the daemon would refuse after all of it had been faulted in and pinned. */
static int
check_quota(const struct attempt *attempt)
{
	struct crag_size_request request = {attempt->backing->request.length};
	struct crag_call call = {.op = CRAG_OP_ASK_TO_PIN, VB_REQUEST(request)};

	if (request.size < LARGE_REGION || attempt->pages.shared || !will_try_pinning(attempt))
		return 0;
	return vb_call(attempt->ctx, &call);
}

static int
try_each_backing(struct attempt *attempt)
{
	const struct crag_mr_request *request = &attempt->backing->request;

	if (!request->length || attempt->ctx->inherited)
		return send_request(attempt, 0, -1);
	if (request->access & IBV_ACCESS_ON_DEMAND)
		return relay(attempt);

	int err = vb_pages_examine(request, &attempt->pages);

	if (err)
		return err;
	err = check_quota(attempt) ?: vb_pages_prepare(request, &attempt->pages) ?: map(attempt);
	if (err == NOT_THIS_WAY)
		err = pin(attempt);
	if (err == NOT_THIS_WAY)
		err = relay(attempt);
	free(attempt->pages.vmas.list);
	return err;
}

/* The child of a fork has neither the watches nor the aliases. */
static void
free_backing(const struct vb_context *ctx, struct vb_backing *backing)
{
	if (backing->relayed.watch && !ctx->inherited)
		vb_relay_unwatch(backing->relayed.watch);
	if (backing->alias.start && !ctx->inherited)
		munmap(backing->alias.start, backing->alias.size);
	if (backing->object)
		dlclose(backing->object);
	free(backing->relayed.watch);
	free(backing);
}

int
vb_backing_register(struct vb_context *ctx, enum crag_op op, const struct crag_mr_request *request,
		    struct vb_backing **made, struct crag_key_reply *reply)
{
	struct vb_backing *backing = malloc(sizeof(*backing));
	int cancel;

	if (!backing)
		return -ENOMEM;
	*backing = (struct vb_backing){
		.request = *request,
		.relayed = {.addr = request->addr, .reached_at = request->addr}};
	backing->request.tag = (uintptr_t)&backing->relayed;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);

	int err = try_each_backing(&(struct attempt){ctx, op, backing, .reply = reply});

	if (err) {
		free_backing(ctx, backing);
	} else {
		pthread_mutex_lock(&ctx->lock);
		LIST_INSERT_HEAD(&ctx->backings, backing, link);
		pthread_mutex_unlock(&ctx->lock);
		*made = backing;
	}
	pthread_setcancelstate(cancel, NULL);
	return err;
}

void
vb_backing_end(struct vb_context *ctx, struct vb_backing *backing)
{
	int cancel;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	if (backing->request.flags & CRAG_MR_RELAYED)
		vb_relay_drain(ctx);
	pthread_mutex_lock(&ctx->lock);
	LIST_REMOVE(backing, link);
	if (backing->request.flags & CRAG_MR_PINNED && ctx->banks)
		vb_pin_ended(ctx, &backing->request);
	pthread_mutex_unlock(&ctx->lock);
	free_backing(ctx, backing);
	pthread_setcancelstate(cancel, NULL);
}

void
vb_backings_close(struct vb_context *ctx)
{
	while (!LIST_EMPTY(&ctx->backings))
		vb_backing_end(ctx, LIST_FIRST(&ctx->backings));
	vb_relay_close(ctx);
	vb_banks_close(ctx);
}
