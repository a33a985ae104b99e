/* SPDX-License-Identifier: BSD-3-Clause */
/* How much of a device one user may hold: the quotas' names, defaults and settings. Any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "abi/control.h"

enum crag_quota {
	CRAG_QUOTA_CONNECTIONS,
	CRAG_QUOTA_DESCRIPTORS,
	CRAG_QUOTA_RING_MEMORY,
	CRAG_QUOTA_ARENAS,
	CRAG_QUOTA_MAPPINGS,
	CRAG_QUOTA_MAPPED_MEMORY,
	CRAG_QUOTA_PINNED_MEMORY,
	CRAG_QUOTA_EVENT_MEMORY,
	CRAG_QUOTA_GROUPS,
	CRAG_QUOTA_CM_JOINS,
	CRAG_QUOTA_CM_REQUESTS,
	CRAG_QUOTA_CM_PORTS,
	CRAG_QUOTA_OBJECTS, /* plus an enum crag_kind */
	CRAG_QUOTA_END = CRAG_QUOTA_OBJECTS + CRAG_KIND_END
};

#define CRAG_QUOTA_OF(kind) ((enum crag_quota)(CRAG_QUOTA_OBJECTS + (kind)))
#define CRAG_UNLIMITED UINT64_MAX
#define CRAG_EVERY_USER ((uid_t)-1)
#define CRAG_MAX_QUOTA_RULES 128

struct crag_quota_type {
	const char *name; /* NULL where there is no quota */
	uint64_t usual;
	bool in_bytes;
};

extern const struct crag_quota_type crag_quota_types[CRAG_QUOTA_END];

/* What the administrator has set. */
struct crag_quotas {
	struct crag_quota_rule {
		uid_t uid; /* or CRAG_EVERY_USER */
		enum crag_quota quota;
		uint64_t limit;
	} rules[CRAG_MAX_QUOTA_RULES];
	unsigned int count;
};

/* Replaces the rule for the same user and quota. Returns false if there is no room. */
bool crag_quotas_set(struct crag_quotas *quotas, struct crag_quota_rule rule);

/* Root and the daemon's own user. They have no quotas, and may see and reach everything. */
bool crag_is_administrator(uid_t uid);

/* The host's, in bytes. */
uint64_t crag_physical_memory(void);

/* `devices` share the process's descriptors and mappings. */
uint64_t crag_quota_limit(const struct crag_quotas *quotas, enum crag_quota quota, uid_t uid,
			  unsigned int devices);
