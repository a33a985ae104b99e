/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory regions and windows. */
#include <stdlib.h>

#include "daemon/objects/region.h"

#define KNOWN_ACCESS                                                                               \
	(IBV_ACCESS_LOCAL_WRITE | CRAG_ACCESS_REMOTE | IBV_ACCESS_MW_BIND |                        \
	 IBV_ACCESS_ZERO_BASED | IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB)

/* The program may need the pages of such a region for something else as soon as it has ended. */
#define LARGE_REGION (1u << 20)

struct mr_object {
	struct crag_object object;
	struct crag_held_region *held;
};

struct mw_object {
	struct crag_object object;
	struct crag_window window;
};

static int
check_region(struct crag_client_request *request, const struct crag_mr_request *body)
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

static uint32_t *
count_of(struct crag_client *client, const struct crag_region *region)
{
	return region->direct ? &client->regions.mapped
	       : region->bank ? &client->regions.pinned
			      : &client->regions.relayed;
}

static void
free_region(struct crag_client *client, struct crag_held_region *held)
{
	if (!held)
		return;
	--*count_of(client, &held->region);
	if (held->region.direct)
		crag_region_unmap(held);
	else if (held->bank)
		crag_region_unpin(held, client->arenas.closing);
	else
		free(held);
}

static int
find_way(struct crag_client_request *request, struct crag_held_region *held)
{
	const struct crag_mr_request *body = request->body;

	if ((body->flags & CRAG_MR_RELAYED) && !request->client->space.relays)
		return crag_refuse(request, -EINVAL, "open the relay first");
	if (body->flags == CRAG_MR_MAPPED)
		return crag_region_map(request, held);
	if ((body->flags & ~CRAG_MR_RELAYED) == CRAG_MR_PINNED)
		return crag_region_pin(request, held);
	if (body->flags == CRAG_MR_RELAYED || (!body->flags && !body->length))
		return 0;
	return crag_refuse(request, -EINVAL, "flags %#x name no way to the memory", body->flags);
}

static int
make_region(struct crag_client_request *request, const struct crag_object *pd,
	    struct crag_held_region **made)
{
	const struct crag_mr_request *body = request->body;
	int err = check_region(request, body);

	if (err)
		return err;

	struct crag_held_region *held = calloc(1, sizeof(*held));

	if (!held)
		return -ENOMEM;
	held->account = request->client->account;
	held->region = (struct crag_region){
		.keyed.pd = pd,
		.access = body->access,
		.iova = body->access & IBV_ACCESS_ZERO_BASED ? 0 : body->iova,
		.length = body->length,
		.addr = body->addr,
		.tag = body->tag,
		.serial = ++request->device->objects->last_region_serial,
		.space = &request->client->space,
	};
	err = find_way(request, held);
	if (err) {
		free(held);
		return err;
	}
	++*count_of(request->client, &held->region);
	*made = held;
	return 0;
}

static void
publish_region(struct crag_client_request *request, struct mr_object *mr)
{
	crag_table_publish(&request->device->shared.keys, &mr->held->region.keyed.entry);
	*(struct crag_key_reply *)request->reply =
		(struct crag_key_reply){mr->object.handle, mr->held->region.key};
}

/* The table has room for all regions and all windows. */
static uint32_t
reserve_key(struct crag_device *device, struct crag_keyed *keyed)
{
	crag_table_reserve(&device->shared.keys, &keyed->entry);
	return keyed->entry.number << CRAG_KEY_SHIFT | (uint8_t)crag_random();
}

int
crag_on_reg_mr(struct crag_client_request *request)
{
	const struct crag_mr_request *body = request->body;
	struct crag_object *pd = crag_object_find(request, CRAG_KIND_PD, body->pd);

	if (!pd)
		return -EINVAL;

	struct mr_object *mr = crag_object_create(request, CRAG_KIND_MR);

	if (!mr)
		return -ENOMEM;

	int err = make_region(request, pd, &mr->held);

	if (err)
		return crag_object_free(&mr->object, err);
	crag_object_use(&mr->object, pd);
	mr->held->region.key = reserve_key(request->device, &mr->held->region.keyed);
	publish_region(request, mr);
	return 0;
}

int
crag_on_rereg_mr(struct crag_client_request *request)
{
	const struct crag_mr_request *body = request->body;
	struct mr_object *mr = crag_object_find(request, CRAG_KIND_MR, body->handle);
	struct crag_object *pd = crag_object_find(request, CRAG_KIND_PD, body->pd);
	struct crag_held_region *held;

	if (!mr || !pd)
		return -EINVAL;

	struct crag_held_region *old = mr->held;
	int err = make_region(request, pd, &held);

	if (err)
		return err;
	if (!crag_region_close(&old->region)) {
		free_region(request->client, held);
		return crag_refuse(request, -EBUSY,
				   "a window is bound to the region: unbind it first");
	}
	held->region.keyed.entry = old->region.keyed.entry;
	held->region.key = old->region.key;
	mr->held = held;
	publish_region(request, mr);
	crag_engines_wait(request->device->engines);
	free_region(request->client, old);
	crag_object_drop_uses(&mr->object);
	crag_object_use(&mr->object, pd);
	return 0;
}

static int
withdraw_mr(struct crag_object *object)
{
	struct crag_region *region = &((struct mr_object *)object)->held->region;

	if (!crag_region_close(region))
		return -EBUSY;
	crag_table_remove(&object->client->device->shared.keys, &region->keyed.entry);
	return 0;
}

static void
release_mr(struct crag_object *object)
{
	free_region(object->client, ((struct mr_object *)object)->held);
}

static bool
is_large(const struct crag_object *object)
{
	const struct crag_held_region *held = ((const struct mr_object *)object)->held;

	return (held->bank ? held->region.length : held->charged_bytes) >= LARGE_REGION;
}

static CRAG_LAYOUT(mr_object, CRAG_PART(mr_object, object, crag_object),
		   CRAG_LINK(mr_object, held));

CRAG_LAYOUT(crag_held_region, CRAG_PART(crag_held_region, region, crag_region),
	    CRAG_ZERO(crag_held_region, release), CRAG_LINK(crag_held_region, account),
	    CRAG_LINK(crag_held_region, bank));

static void
carry_mr(struct crag_image *image, struct crag_device *device, struct crag_object *object)
{
	struct crag_held_region *held =
		CRAG_CARRY(image, crag_held_region, ((struct mr_object *)object)->held);

	crag_mapping_carry(image, &held->region.mapping,
			   (int)CRAG_CARRY_FACT(image, object->client->pid));
	if (crag_image_loads(image))
		crag_table_adopt(&device->shared.keys, &held->region.keyed.entry);
}

const struct crag_object_type crag_mr_type = {
	.name = "memory region",
	.key = "mr",
	.limit = CRAG_MAX_MR,
	.layout = &mr_object_layout,
	.carry = carry_mr,
	.withdraw = withdraw_mr,
	.release = release_mr,
	.awaits_helper = is_large,
};

int
crag_on_alloc_mw(struct crag_client_request *request)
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
	mw->window.key = reserve_key(request->device, &mw->window.keyed);
	*(struct crag_key_reply *)request->reply =
		(struct crag_key_reply){mw->object.handle, mw->window.key};
	crag_table_publish(&request->device->shared.keys, &mw->window.keyed.entry);
	return 0;
}

static int
withdraw_mw(struct crag_object *object)
{
	crag_table_remove(&object->client->device->shared.keys,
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

static CRAG_LAYOUT(mw_object, CRAG_PART(mw_object, object, crag_object),
		   CRAG_PART(mw_object, window, crag_window));

static void
carry_mw(struct crag_image *image, struct crag_device *device, struct crag_object *object)
{
	struct crag_window *window = &((struct mw_object *)object)->window;

	crag_window_carry(image, window);
	if (crag_image_loads(image))
		crag_table_adopt(&device->shared.keys, &window->keyed.entry);
}

const struct crag_object_type crag_mw_type = {
	.name = "memory window",
	.key = "mw",
	.limit = CRAG_MAX_MW,
	.layout = &mw_object_layout,
	.carry = carry_mw,
	.withdraw = withdraw_mw,
	.release = release_mw,
};
