/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of lib/daemon/session ask of each other. */
#pragma once

#include "daemon/session/object.h"

/* listener.c */
int crag_listener_open(struct crag_device *device);
/* Listens anew if the socket's file has gone, and fails the device if it cannot. */
void crag_listener_check(struct crag_device *device);
void crag_listener_close(struct crag_device *device);
/* For a restart. The second moves the socket if the successor's settings name another place. */
void crag_listener_carry(struct crag_image *image, struct crag_sessions *sessions);
void crag_listener_inherit(struct crag_device *device);
/* Whether that file is no longer at that path. */
bool crag_file_is_lost(const char *path, dev_t device, ino_t inode);

/* lock.c. The first follows the first listening. The second acts as crag_listener_check does. */
void crag_lock_adopt(struct crag_sessions *sessions);
void crag_lock_check(struct crag_device *device);

/* client.c: destroys all that the client has, at once. */
void crag_client_end(struct crag_client *client);
void crag_clients_carry(struct crag_image *image, struct crag_device *device);

/* dispatch.c: serves one message and fills in its reply. The caller closes what both carry. */
void crag_dispatch(struct crag_client *client, struct crag_msg *msg, bool resumed,
		   struct crag_msg *reply);

/* context.c */
crag_handler crag_on_open, crag_on_open_alarm, crag_on_map_arena;
void crag_context_carry(struct crag_image *image, struct crag_device *device,
			struct crag_client *client);
void crag_context_close(struct crag_client *client);
size_t crag_context_bells_size(const struct crag_client *client);

/* teardown.c: the last step of a client's end. It hangs up and frees the client, perhaps later. */
void crag_client_tear_down(struct crag_client *client, size_t bells_size, unsigned int descriptors);

void crag_report_carry(struct crag_image *image, const struct crag_client *client);
