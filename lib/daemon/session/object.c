/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/session/object.h"

#include <stdlib.h>

#define GENERATION (1u << CRAG_HANDLE_INDEX_BITS)
/* The most objects of an ending client that go before other clients are served again. */
#define SLICE 128
/* The same for a daemon that ends. Each slice waits for the engines, which may wait for a CPU. */
#define LAST_SLICE 4096
/* A table of handles never shrinks, so a larger one than this counts as ring memory. */
#define FREE_HANDLES 1024

const struct crag_object_type *
crag_object_type(const struct crag_device *device, enum crag_kind kind)
{
	const struct crag_object_type *type = NULL;

	CRAG_MODULE_FOREACH(module, device)
		type = type ?: module->types[kind];
	return type;
}

/* That the daemon keeps open for an object. */
static const uint8_t descriptors[CRAG_KIND_END] = {
	[CRAG_KIND_XRCD] = 1,
	[CRAG_KIND_CHANNEL] = 1,
	[CRAG_KIND_CM_CHANNEL] = 2,
};

static void
refund(struct crag_account *account, enum crag_kind kind)
{
	crag_account_give(account, CRAG_QUOTA_OF(kind), 1);
	crag_account_give(account, CRAG_QUOTA_DESCRIPTORS, descriptors[kind]);
}

static size_t
table_cost(uint32_t room)
{
	return room > FREE_HANDLES ? room * sizeof(struct crag_handle_slot) : 0;
}

static int
grow_table(struct crag_client_request *request, struct crag_handles *handles)
{
	struct crag_account *account = request->client->account;
	uint32_t room = handles->room ? handles->room * 2 : 16;
	size_t cost = table_cost(room) - table_cost(handles->room);

	if (!crag_account_allows(account, CRAG_QUOTA_RING_MEMORY, cost))
		return crag_refuse_for_quota(request);

	void *slots = reallocarray(handles->slots, room, sizeof(*handles->slots));

	if (!slots)
		return crag_refuse(request, -ENOMEM, "the daemon is out of memory");
	crag_account_take(account, CRAG_QUOTA_RING_MEMORY, cost);
	handles->slots = slots;
	handles->room = room;
	return 0;
}

/* No limit is above the number of indices, so there is always one. */
static void
give_handle(struct crag_handles *handles, struct crag_object *object)
{
	if (handles->count == handles->used) {
		handles->slots[handles->used] = (struct crag_handle_slot){.handle = handles->used};
		handles->first_free = handles->used++;
	}

	struct crag_handle_slot *slot = &handles->slots[handles->first_free];

	do
		slot->handle += GENERATION;
	while (slot->handle < GENERATION);
	slot->object = object;
	object->handle = slot->handle;
	handles->first_free = slot->next_free;
	handles->count++;
}

void *
crag_object_create(struct crag_client_request *request, enum crag_kind kind)
{
	const struct crag_object_type *type = crag_object_type(request->device, kind);
	struct crag_handles *handles = &request->client->handles[kind];

	if (request->device->sessions->object_counts[kind] == type->limit)
		return crag_refuse(request, NULL,
				   "the device has its limit of %u %ss: destroy one first",
				   type->limit, type->name);
	if (handles->count == handles->room && grow_table(request, handles))
		return NULL;
	if (!crag_account_take_with_descriptors(request->client->account, CRAG_QUOTA_OF(kind),
						descriptors[kind])) {
		crag_refuse_for_quota(request);
		return NULL;
	}

	struct crag_object *object = calloc(1, type->layout->size);

	if (!object) {
		refund(request->client->account, kind);
		return crag_refuse(request, NULL, "the daemon is out of memory");
	}
	give_handle(handles, object);
	object->client = request->client;
	object->kind = kind;
	request->device->sessions->object_counts[kind]++;
	return object;
}

void *
crag_object_find(struct crag_client_request *request, enum crag_kind kind, uint32_t handle)
{
	const struct crag_handles *handles = &request->client->handles[kind];
	uint32_t index = crag_handle_index(handle);

	if (index < handles->used && handles->slots[index].object &&
	    handles->slots[index].handle == handle)
		return handles->slots[index].object;
	return crag_refuse(request, NULL,
			   "this context has no such %s: pass one that it has created",
			   crag_object_type(request->device, kind)->name);
}

void
crag_object_use(struct crag_object *object, struct crag_object *used)
{
	struct crag_object **slot = object->uses;

	if (!used)
		return;
	while (*slot)
		slot++;
	*slot = used;
	used->users++;
}

void
crag_object_drop_uses(struct crag_object *object)
{
	for (int i = 0; i < CRAG_MAX_USES && object->uses[i]; i++) {
		object->uses[i]->users--;
		object->uses[i] = NULL;
	}
}

int
crag_object_free(struct crag_object *object, int err)
{
	const struct crag_object_type *type =
		crag_object_type(object->client->device, object->kind);
	struct crag_handles *handles = &object->client->handles[object->kind];
	uint32_t index = crag_handle_index(object->handle);

	if (type->release)
		type->release(object);
	crag_object_drop_uses(object);
	handles->slots[index].object = NULL;
	handles->slots[index].next_free = handles->first_free;
	handles->first_free = index;
	handles->count--;
	object->client->device->sessions->object_counts[object->kind]--;
	refund(object->client->account, object->kind);
	free(object);
	return err;
}

/* Destroys what has a handle index from `first` up to `end`, at most a slice of them. */
static void
destroy_range(struct crag_client *client, enum crag_kind kind, uint32_t first, uint32_t end)
{
	const struct crag_object_type *type = crag_object_type(client->device, kind);
	const struct crag_handles *handles = &client->handles[kind];
	struct crag_object *objects[LAST_SLICE];
	unsigned int count = 0;

	for (uint32_t i = first; i < end; i++)
		if (handles->slots[i].object)
			objects[count++] = handles->slots[i].object;
	if (type->withdraw_many)
		type->withdraw_many(objects, count);
	else if (type->withdraw)
		for (unsigned int i = 0; i < count; i++)
			type->withdraw(objects[i]);
	if (type->withdraw && count)
		crag_engines_wait(client->device->engines);
	for (uint32_t i = first; i < end; i++)
		if (handles->slots[i].object)
			crag_object_free(handles->slots[i].object, 0);
}

/* Kinds are numbered so that each uses only those before it. */
static bool
destroy_slice(struct crag_client *client, uint32_t budget)
{
	for (int kind = CRAG_KIND_END - 1; kind > CRAG_KIND_NONE; kind--) {
		struct crag_handles *handles = &client->handles[kind];

		while (handles->count) {
			/* A listener may have brought an id into a slot that was swept. */
			uint32_t first = handles->swept < handles->used ? handles->swept : 0;
			uint32_t span =
				handles->used - first < budget ? handles->used - first : budget;

			if (!span)
				return true;
			handles->swept = first + span;
			budget -= span;
			destroy_range(client, kind, first, first + span);
		}
	}
	return false;
}

bool
crag_objects_destroy_some(struct crag_client *client)
{
	return destroy_slice(client, SLICE);
}

void
crag_objects_destroy_all(struct crag_client *client)
{
	while (destroy_slice(client, LAST_SLICE))
		;
	for (int kind = CRAG_KIND_NONE + 1; kind < CRAG_KIND_END; kind++) {
		crag_account_give(client->account, CRAG_QUOTA_RING_MEMORY,
				  table_cost(client->handles[kind].room));
		free(client->handles[kind].slots);
	}
}

CRAG_LAYOUT(crag_object, CRAG_LINK(crag_object, client), CRAG_LINK(crag_object, uses));
CRAG_LAYOUT(crag_handles, CRAG_LINK(crag_handles, slots));
static CRAG_LAYOUT(crag_handle_slot, CRAG_LINK(crag_handle_slot, object));

void
crag_objects_carry(struct crag_image *image, struct crag_device *device, struct crag_client *client)
{
	for (int kind = CRAG_KIND_NONE + 1; kind < CRAG_KIND_END; kind++) {
		const struct crag_object_type *type = crag_object_type(device, kind);
		const struct crag_handles *handles = &client->handles[kind];
		const struct crag_handle_slot *slots = CRAG_CARRY_ARRAY(
			image, crag_handle_slot, handles->slots, handles->used, handles->room);

		for (uint32_t i = 0; i < handles->used; i++) {
			struct crag_object *object = crag_carry_heap(
				image, type->layout, slots[i].object, 1, type->layout->size);

			if (object && type->carry)
				type->carry(image, device, object);
		}
	}
}

int
crag_on_destroy(struct crag_client_request *request)
{
	const struct crag_destroy_request *body = request->body;

	if (request->resumed)
		return 0;
	if (body->kind == CRAG_KIND_NONE || body->kind >= CRAG_KIND_END)
		return crag_refuse(request, -EINVAL, "there is no kind of object %u", body->kind);

	const struct crag_object_type *type = crag_object_type(request->device, body->kind);
	struct crag_object *object = crag_object_find(request, body->kind, body->handle);

	if (!object)
		return -ENOENT;
	if (object->users || (type->withdraw && type->withdraw(object)))
		return crag_refuse(
			request, -EBUSY,
			"the %s is still in use: first destroy, unbind or detach what uses it",
			type->name);
	if (type->withdraw)
		crag_engines_wait(request->device->engines);
	return crag_object_free(
		object, type->awaits_helper && type->awaits_helper(object) ? CRAG_DEFER : 0);
}
