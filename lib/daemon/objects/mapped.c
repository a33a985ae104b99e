/* SPDX-License-Identifier: BSD-3-Clause */
/* Regions that the daemon maps: one shared file, or several that follow each other. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "daemon/objects/region.h"

/* A range whose pieces are coming. Its `direct`, `addr` and `length` are those of the whole. */
struct crag_draft_region {
	struct crag_held_region held;
	uint64_t mapped; /* bytes */
	bool writable;
};

static int
take_another_way(struct crag_client_request *request)
{
	return crag_refuse(request, -ENODATA, "the daemon does not map that memory");
}

/* Only files in memory know seals. Asking any other for its status might never return. */
static bool
has_file(const struct crag_client_request *request, struct crag_file_id id)
{
	int fd = request->fds->fd[0];
	struct stat file;

	return request->fds->count && fcntl(fd, F_GET_SEALS) >= 0 && !fstat(fd, &file) &&
	       file.st_dev == id.device && file.st_ino == id.inode;
}

/* Each file stays open. A region has other ways, so it leaves a quarter of the user's descriptors.
 */
static bool
may_keep_file(const struct crag_account *account)
{
	const struct crag_allowance *descriptors = &account->quota[CRAG_QUOTA_DESCRIPTORS];

	return descriptors->used < descriptors->limit - descriptors->limit / 4;
}

/* What the helper has yet to unmap may be all that is in the way. */
static int
charge(struct crag_client_request *request, uint32_t mappings, uint32_t files, uint64_t bytes)
{
	struct crag_account *account = request->client->account;

	if (may_keep_file(account) && crag_account_allows(account, CRAG_QUOTA_MAPPINGS, mappings) &&
	    crag_account_take(account, CRAG_QUOTA_MAPPED_MEMORY, bytes)) {
		crag_account_take(account, CRAG_QUOTA_MAPPINGS, mappings);
		account->quota[CRAG_QUOTA_DESCRIPTORS].used += files;
		return 0;
	}
	return crag_awaits_refunds(request) ? CRAG_DEFER : take_another_way(request);
}

/* The request still holds the file, so closing a mapping that was just made frees no page. */
static int
charge_or_close(struct crag_client_request *request, struct crag_held_region *held)
{
	struct crag_mapping *mapping = &held->region.mapping;
	int err = charge(request, mapping->count, mapping->piece_count, mapping->size);

	if (err) {
		crag_mapping_close(mapping);
		held->region.direct = NULL;
	}
	held->charged_mappings = mapping->count;
	held->charged_files = mapping->piece_count;
	held->charged_bytes = mapping->size;
	return err;
}

static void
unmap(struct crag_job *job)
{
	crag_mapping_close(&CRAG_CONTAINER(job, struct crag_held_region, release)->region.mapping);
}

static void
refund(struct crag_job *job)
{
	struct crag_held_region *held = CRAG_CONTAINER(job, struct crag_held_region, release);

	crag_account_give(held->account, CRAG_QUOTA_MAPPINGS, held->charged_mappings);
	crag_account_give(held->account, CRAG_QUOTA_DESCRIPTORS, held->charged_files);
	crag_account_give(held->account, CRAG_QUOTA_MAPPED_MEMORY, held->charged_bytes);
	free(held);
}

void
crag_region_unmap(struct crag_held_region *held)
{
	held->release = (struct crag_job){.work = unmap, .done = refund};
	crag_helper_post(held->account->helper, &held->release);
}

void
crag_draft_discard(struct crag_client *client)
{
	if (client->draft)
		crag_region_unmap(&client->draft->held);
	client->draft = NULL;
}

static int
begin_draft(struct crag_client_request *request)
{
	const struct crag_piece_request *body = request->body;
	struct crag_draft_region *draft = calloc(1, sizeof(*draft));

	crag_draft_discard(request->client);
	if (!draft)
		return -ENOMEM;

	struct crag_region *region = &draft->held.region;

	draft->held.account = request->client->account;
	draft->writable = body->writable;
	region->addr = body->addr;
	region->length = body->length;
	region->direct = crag_mapping_reserve(&region->mapping, body->addr, body->length);

	int err =
		region->direct ? charge_or_close(request, &draft->held) : take_another_way(request);

	if (err)
		free(draft);
	else
		request->client->draft = draft;
	return err;
}

static int
add_piece(struct crag_client_request *request, struct crag_draft_region *draft)
{
	const struct crag_piece_request *body = request->body;
	struct crag_region *region = &draft->held.region;

	if (body->offset != draft->mapped || body->size > region->length - draft->mapped)
		return crag_refuse(request, -EINVAL, "a piece must follow the one before it");

	int err = charge(request, 1, 1, 0);

	if (err)
		return err;
	draft->held.charged_mappings++;
	draft->held.charged_files++;
	if (!crag_mapping_add_piece(&region->mapping, region->direct + body->offset,
				    request->fds->fd[0], body->file_offset, body->size,
				    draft->writable))
		return take_another_way(request);
	draft->mapped += body->size;
	return 0;
}

int
crag_on_map_piece(struct crag_client_request *request)
{
	const struct crag_piece_request *body = request->body;
	struct crag_client *client = request->client;

	if (body->offset && !client->draft)
		return crag_refuse(request, -EINVAL, "the first piece has offset 0");

	int err = !has_file(request, body->file) ? take_another_way(request)
		  : body->offset		 ? 0
						 : begin_draft(request);

	err = err ?: add_piece(request, client->draft);
	if (err && (err != CRAG_DEFER || !body->offset))
		crag_draft_discard(client);
	return err;
}

static int
adopt_draft(struct crag_client_request *request, struct crag_held_region *held)
{
	struct crag_draft_region *draft = request->client->draft;
	struct crag_region *region = &held->region;

	if (!draft ||
	    !crag_range_within(region->addr, region->length, draft->held.region.addr,
			       draft->mapped) ||
	    ((region->access & IBV_ACCESS_LOCAL_WRITE) && !draft->writable))
		return crag_refuse(request, -EINVAL,
				   "a mapped region needs its file, or pieces that cover it");
	region->mapping = draft->held.region.mapping;
	region->direct = draft->held.region.direct + (region->addr - draft->held.region.addr);
	held->charged_mappings = draft->held.charged_mappings;
	held->charged_files = draft->held.charged_files;
	held->charged_bytes = draft->held.charged_bytes;
	request->client->draft = NULL;
	free(draft);
	return 0;
}

int
crag_region_map(struct crag_client_request *request, struct crag_held_region *held)
{
	const struct crag_mr_request *body = request->body;
	struct crag_region *region = &held->region;

	if (!request->fds->count)
		return adopt_draft(request, held);
	if (!has_file(request, body->file))
		return take_another_way(request);
	region->direct = crag_mapping_open(&region->mapping, request->fds->fd[0], body->file_offset,
					   body->length, body->access & IBV_ACCESS_LOCAL_WRITE);
	return region->direct ? charge_or_close(request, held) : take_another_way(request);
}

static CRAG_LAYOUT(crag_draft_region, CRAG_PART(crag_draft_region, held, crag_held_region));

void
crag_draft_carry(struct crag_image *image, struct crag_client *client)
{
	struct crag_draft_region *draft = CRAG_CARRY(image, crag_draft_region, client->draft);

	if (draft)
		crag_mapping_carry(image, &draft->held.region.mapping, client->pid);
}
