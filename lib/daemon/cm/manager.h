/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection manager's place in the daemon. For the control thread only. */
#pragma once

#include "daemon/objects/objects.h"
#include "roce/cm/cm.h"

struct crag_manager {
	struct crag_cm_host host;
	struct crag_device *device;
	struct crag_cm *cm;
	struct crag_source timer;
	struct crag_source mads;
	TAILQ_HEAD(, crag_held_mad) held; /* for their neighbours, oldest first */
	unsigned int held_count;
};

struct crag_cm_id_object {
	struct crag_object object;
	struct crag_cm_channel_object *channel;
	struct crag_cm_id *id;
	uint32_t joins;
};

static inline struct crag_manager *
crag_manager_of(struct crag_cm_host *host)
{
	return CRAG_CONTAINER(host, struct crag_manager, host);
}

extern const struct crag_module crag_cm_module;

/* Once the clients have ended: waits up to a second for their peers to have heard of it. */
void crag_manager_disconnect_all(struct crag_device *device);

/* ids.c. The last handler serves every other request of abi/cm.h. */
crag_handler crag_on_cm_create_channel, crag_on_cm_create_id, crag_on_cm_get_event,
	crag_on_cm_migrate, crag_on_cm_call;
extern const struct crag_object_type crag_cm_channel_type, crag_cm_id_type;
/* After a request. Returns whether the reply must wait for the user's helper. */
bool crag_manager_settle(struct crag_client *client);

/* send.c */
void crag_manager_send(struct crag_cm_host *host, const struct crag_cm_path *path, uint64_t hop,
		       const uint8_t bytes[CRAG_MAD_SIZE]);
/* Sends those whose neighbour is known by now, and drops those that have waited too long; or all.
 */
void crag_manager_release_held(struct crag_manager *manager, bool all);

void crag_manager_carry_held(struct crag_image *image, struct crag_manager *manager);
