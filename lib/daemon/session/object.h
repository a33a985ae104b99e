/* SPDX-License-Identifier: BSD-3-Clause */
/* What clients create through requests, and the life that all of it has in common. Control thread.
 */
#pragma once

#include "daemon/session/request.h"

#define CRAG_MAX_USES 4

struct crag_object {
	struct crag_client *client;
	enum crag_kind kind;
	uint32_t handle;
	uint32_t users; /* objects that must be destroyed before this one */
	struct crag_object *uses[CRAG_MAX_USES];
};

struct crag_object_type {
	const char *name;
	const char *key; /* in the status */
	uint32_t limit;	 /* for the device */
	const struct crag_layout *layout;
	/* Optional: for a restart, what one that has been carried owns. See roce/image/image.h. */
	void (*carry)(struct crag_image *image, struct crag_device *device,
		      struct crag_object *object);
	/* Makes the object unreachable for the engines; or refuses, and changes nothing. */
	int (*withdraw)(struct crag_object *object);
	/* Optional: the same for several objects of an ending client, where that is cheaper. */
	void (*withdraw_many)(struct crag_object **objects, unsigned int count);
	/* Frees what it holds, once no engine can be using it. It may be only half made. */
	void (*release)(struct crag_object *object);
	/* Optional: whether its destruction lasts until the helper has done what `release` left. */
	bool (*awaits_helper)(const struct crag_object *object);
};

extern const struct crag_layout crag_object_layout, crag_handles_layout;

const struct crag_object_type *crag_object_type(const struct crag_device *device,
						enum crag_kind kind);

/* These two return NULL with the reason in the request: -ENOMEM and -EINVAL are then to follow. */
void *crag_object_create(struct crag_client_request *request, enum crag_kind kind);
void *crag_object_find(struct crag_client_request *request, enum crag_kind kind, uint32_t handle);

/* `used` may be NULL. */
void crag_object_use(struct crag_object *object, struct crag_object *used);
void crag_object_drop_uses(struct crag_object *object);
/* For an object that no engine can reach. Returns `err`, for a creation that has failed. */
int crag_object_free(struct crag_object *object, int err);
/* For an ending client: does a bounded part of the next call's work. Returns whether more is left.
 */
bool crag_objects_destroy_some(struct crag_client *client);
void crag_objects_destroy_all(struct crag_client *client);

/* For a client that a restart has carried. */
void crag_objects_carry(struct crag_image *image, struct crag_device *device,
			struct crag_client *client);

/* Visits a client's objects of one kind; the one at hand may be freed. */
#define CRAG_OBJECT_FOREACH(variable, client, kind)                                                \
	for (uint32_t at_ = 0; at_ < (client)->handles[kind].used; at_++)                          \
		if (((variable) = (void *)(client)->handles[kind].slots[at_].object))

crag_handler crag_on_destroy;
