/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory regions and windows. */
#include <stdlib.h>
#include <unistd.h>

#include "control/object.h"
#include "control/process.h"

#define KNOWN_ACCESS                                                                               \
	(IBV_ACCESS_LOCAL_WRITE | CRAG_ACCESS_REMOTE | IBV_ACCESS_MW_BIND |                        \
	 IBV_ACCESS_ZERO_BASED | IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB)

struct mw_object {
	struct crag_object object;
	struct crag_window window;
};

static int
check_region(struct crag_request *request, const struct crag_mr_request *body)
{
	if (body->access & ~KNOWN_ACCESS)
		return crag_refuse(request, -EINVAL, "access flags %#x are not known",
				   body->access & ~KNOWN_ACCESS);
	if ((body->access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) &&
	    !(body->access & IBV_ACCESS_LOCAL_WRITE))
		return crag_refuse(
			request, -EINVAL,
			"remote write and atomic access need IBV_ACCESS_LOCAL_WRITE too");
	if (body->addr + body->length < body->addr || body->iova + body->length < body->iova)
		return crag_refuse(request, -EINVAL,
				   "the region runs past the end of the address space");
	return 0;
}

static void
try_to_map(struct crag_request *request, const struct crag_mr_request *body,
	   struct crag_region *region)
{
	struct crag_account *account = request->client->account;
	bool writable = body->access & IBV_ACCESS_LOCAL_WRITE, passed = request->fds->count;
	uint64_t offset = body->file_offset;
	int fd = passed ? request->fds->fd[0]
			: crag_process_open_mapped(request->client, body->addr, body->length,
						   writable, &offset);

	if (fd < 0)
		return;
	region->direct = crag_mapping_open(&region->mapping, fd, offset, body->length, writable);
	if (!passed)
		close(fd);
	if (!region->direct)
		return;
	if (crag_account_allows(account, CRAG_QUOTA_MAPPINGS, 1) &&
	    crag_account_take(account, CRAG_QUOTA_MAPPED_MEMORY, region->mapping.size)) {
		crag_account_take(account, CRAG_QUOTA_MAPPINGS, 1);
		return;
	}
	crag_refuse_for_quota(request);
	crag_mapping_close(&region->mapping);
	region->direct = NULL;
}

static void
free_region(struct crag_client *client, struct crag_region *region)
{
	if (region && region->direct) {
		client->mapped_regions--;
		crag_account_give(client->account, CRAG_QUOTA_MAPPINGS, 1);
		crag_account_give(client->account, CRAG_QUOTA_MAPPED_MEMORY, region->mapping.size);
		crag_mapping_close(&region->mapping);
	}
	free(region);
}

/* For a region that is not mapped. */
static int
check_copying(struct crag_request *request, const struct crag_mr_request *body)
{
	const struct crag_client *client = request->client;
	bool barred = request->daemon->config.strict_memory && !crag_client_trusted(client);

	if (barred ? !body->length : client->space.by_pid || client->space.mem >= 0)
		return 0;
	if (request->over_quota)
		return -ENOMEM;
	if (barred)
		return crag_refuse(
			request, -EPERM,
			"cragd runs with strict-memory, so a region must be shared memory "
			"and not on demand: use a memfd or cragdv_alloc, or start cragd "
			"with --trust for this user");
	return crag_refuse(request, -EPERM,
			   "the daemon cannot reach this process's private memory, as the process "
			   "could not open /proc/self/mem: make it dumpable%s",
			   request->daemon->config.strict_memory
				   ? ""
				   : ", or start cragd with --trust for its user");
}

static int
make_region(struct crag_request *request, const struct crag_object *pd, struct crag_region **made)
{
	const struct crag_mr_request *body = request->body;
	struct crag_space *space = &request->client->space;
	int err = check_region(request, body);

	if (err)
		return err;

	struct crag_region *region = malloc(sizeof(*region));

	if (!region)
		return -ENOMEM;
	*region = (struct crag_region){
		.keyed.pd = pd,
		.access = body->access,
		.iova = body->access & IBV_ACCESS_ZERO_BASED ? 0 : body->iova,
		.length = body->length,
		.addr = body->addr,
		.space = space,
	};
	if ((body->flags & CRAG_MR_SHARED) && !(body->access & IBV_ACCESS_ON_DEMAND))
		try_to_map(request, body, region);
	if (!region->direct && (err = check_copying(request, body))) {
		free(region);
		return err;
	}
	request->client->mapped_regions += !!region->direct;
	*made = region;
	return 0;
}

static void
publish_region(struct crag_request *request, struct crag_mr_object *mr)
{
	crag_table_publish(&request->daemon->shared.keys, &mr->region->keyed.entry);
	*(struct crag_key_reply *)request->reply =
		(struct crag_key_reply){mr->object.handle, mr->region->key, !!mr->region->direct};
}

/* The table has room for all regions and all windows. */
static uint32_t
reserve_key(struct crag_daemon *daemon, struct crag_keyed *keyed)
{
	crag_table_reserve(&daemon->shared.keys, &keyed->entry);
	return keyed->entry.number << CRAG_KEY_SHIFT | (uint8_t)crag_random();
}

int
crag_on_reg_mr(struct crag_request *request)
{
	const struct crag_mr_request *body = request->body;
	struct crag_object *pd = crag_object_find(request, CRAG_KIND_PD, body->pd);

	if (!pd)
		return -EINVAL;

	struct crag_mr_object *mr = crag_object_create(request, CRAG_KIND_MR);

	if (!mr)
		return -ENOMEM;

	int err = make_region(request, pd, &mr->region);

	if (err)
		return crag_object_free(&mr->object, err);
	crag_object_use(&mr->object, pd);
	mr->region->key = reserve_key(request->daemon, &mr->region->keyed);
	publish_region(request, mr);
	return 0;
}

int
crag_on_rereg_mr(struct crag_request *request)
{
	const struct crag_mr_request *body = request->body;
	struct crag_mr_object *mr = crag_object_find(request, CRAG_KIND_MR, body->handle);
	struct crag_object *pd = crag_object_find(request, CRAG_KIND_PD, body->pd);
	struct crag_region *region;

	if (!mr || !pd)
		return -EINVAL;

	struct crag_region *old = mr->region;
	int err = make_region(request, pd, &region);

	if (err)
		return err;
	if (!crag_region_close(old)) {
		free_region(request->client, region);
		return crag_refuse(request, -EBUSY,
				   "a window is bound to the region: unbind it first");
	}
	region->keyed.entry = old->keyed.entry;
	region->key = old->key;
	mr->region = region;
	publish_region(request, mr);
	crag_engines_wait(request->daemon->engines);
	free_region(request->client, old);
	crag_object_drop_uses(&mr->object);
	crag_object_use(&mr->object, pd);
	return 0;
}

static int
withdraw_mr(struct crag_object *object)
{
	struct crag_region *region = ((struct crag_mr_object *)object)->region;

	if (!crag_region_close(region))
		return -EBUSY;
	crag_table_remove(&object->client->daemon->shared.keys, &region->keyed.entry);
	return 0;
}

static void
release_mr(struct crag_object *object)
{
	free_region(object->client, ((struct crag_mr_object *)object)->region);
}

const struct crag_object_type crag_mr_type = {
	.name = "memory region",
	.key = "mr",
	.limit = CRAG_MAX_MR,
	.size = sizeof(struct crag_mr_object),
	.withdraw = withdraw_mr,
	.release = release_mr,
};

int
crag_on_alloc_mw(struct crag_request *request)
{
	const struct crag_mw_request *body = request->body;
	struct crag_object *pd = crag_object_find(request, CRAG_KIND_PD, body->pd);

	if (!pd)
		return -EINVAL;
	if (body->type != IBV_MW_TYPE_1 && body->type != IBV_MW_TYPE_2)
		return crag_refuse(request, -EINVAL, "a memory window is of type 1 or 2, not %u",
				   body->type);
	if (body->max_pieces > (body->type == IBV_MW_TYPE_2 ? CRAG_MAX_SGE : 0))
		return crag_refuse(request, -EINVAL,
				   "a key cannot have %u pieces: one of type 2 has at most %u",
				   body->max_pieces, CRAG_MAX_SGE);

	struct mw_object *mw = crag_object_create(request, CRAG_KIND_MW);

	if (!mw)
		return -ENOMEM;
	crag_object_use(&mw->object, pd);
	mw->window =
		(struct crag_window){.keyed = {.is_window = true, .pd = pd}, .type = body->type};
	mw->window.max_parts = body->max_pieces;
	if (body->max_pieces &&
	    !(mw->window.parts = calloc(body->max_pieces, sizeof(*mw->window.parts))))
		return crag_object_free(&mw->object, -ENOMEM);
	mw->window.key = reserve_key(request->daemon, &mw->window.keyed);
	*(struct crag_key_reply *)request->reply =
		(struct crag_key_reply){mw->object.handle, mw->window.key, false};
	crag_table_publish(&request->daemon->shared.keys, &mw->window.keyed.entry);
	return 0;
}

static int
withdraw_mw(struct crag_object *object)
{
	crag_table_remove(&object->client->daemon->shared.keys,
			  &((struct mw_object *)object)->window.keyed.entry);
	return 0;
}

static void
release_mw(struct crag_object *object)
{
	struct crag_window *window = &((struct mw_object *)object)->window;

	crag_window_unbind(window);
	free(window->parts);
}

const struct crag_object_type crag_mw_type = {
	.name = "memory window",
	.key = "mw",
	.limit = CRAG_MAX_MW,
	.size = sizeof(struct mw_object),
	.withdraw = withdraw_mw,
	.release = release_mw,
};
