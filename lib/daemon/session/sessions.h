/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's clients and their users, and the socket at which they connect. Control thread. */
#pragma once

#include "daemon/session/client.h"

struct crag_sessions {
	struct crag_device *device;
	struct crag_source listener;
	char socket_path[CRAG_SOCKET_PATH_MAX];
	dev_t socket_device; /* with the inode, what tells its file from another at that path */
	ino_t socket_inode;
	int lock; /* -1 unless `crag up` started the daemon */
	char lock_path[CRAG_SOCKET_PATH_MAX + sizeof(CRAG_LOCK_SUFFIX)];
	LIST_HEAD(, crag_client) clients; /* the newest first */
	uint64_t last_client_id;
	struct crag_accounts accounts;
	struct crag_source helper_events;
	uint32_t object_counts[CRAG_KIND_END];
	bool closing; /* the daemon is ending */
};

extern const struct crag_module crag_session_module;

/* Comes before the device opens, so that a second daemon fails before it touches a port. */
int crag_sessions_open(struct crag_device *device);
/*
 * Lets those connect whom `config` allows. Clients that are connected stay. After a failure only
 * the daemon's user may connect; -ENOTSUP means that the group needs an ACL, which the place lacks.
 */
int crag_listener_admit(const struct crag_sessions *sessions, const struct crag_config *config);
/* For a successor: holds a predecessor's `lock` beside it, unless that is -1. */
void crag_lock_share(int lock);

/* Stops listening, and ends every client. */
void crag_sessions_end(struct crag_device *device);
