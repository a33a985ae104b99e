/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Regions and windows, and the check that turns a key and a range into memory. The control thread
 * makes and ends both; engines resolve keys, and bind and invalidate windows.
 */
#pragma once

#include <infiniband/verbs.h>

#include "abi/extensions.h"
#include "roce/memory/copier.h"
#include "roce/memory/lock.h"
#include "roce/memory/mapping.h"
#include "roce/memory/table.h"

/* A key is a number in the table of keys, and 8 more bits that a window changes at each bind. */
#define CRAG_KEY_SHIFT 8

#define CRAG_ACCESS_REMOTE                                                                         \
	(IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

/* What regions and windows begin with. */
struct crag_keyed {
	struct crag_entry entry;
	bool is_window;
	const void *pd; /* only ever compared */
};

/* What the engines know of a client. */
struct crag_space {
	/* One for each of `engines`. It is set before the first relayed region is published. */
	struct crag_relay *_Atomic relays;
	unsigned int engines;			/* that the device had when the client opened it */
	struct crag_atomic_claims *claims;	/* its user's */
	size_t stalled_bytes[CRAG_MAX_ENGINES]; /* of each engine's memory, for its QPs that wait */
};

struct crag_region {
	struct crag_keyed keyed;
	uint32_t key;
	uint32_t access;
	uint64_t iova;
	uint64_t length;
	uint64_t addr;
	uint8_t *direct; /* the daemon's own view of `addr`, or NULL */
	const struct crag_bank
		*bank; /* or else, if engines reach its pinned pages, where those are */
	uint32_t slot;
	uint64_t tag;	 /* by which its client knows it, if it is relayed */
	uint64_t serial; /* no other region of the device has had it */
	struct crag_space *space;
	const struct crag_part *parts; /* NULL, except as roce/memory/parts.h says */
	struct crag_mapping mapping;
	_Atomic int32_t windows; /* bound to it; negative once it is closed to new ones */
};

struct crag_window {
	struct crag_keyed keyed;
	uint32_t type;
	struct crag_lock lock; /* guards all below */
	uint32_t key;
	struct crag_region *region; /* NULL while unbound */
	uint32_t access;
	uint32_t qpn; /* of a bound type 2 window */
	uint64_t iova;
	uint64_t length;
	uint64_t offset; /* in the region */
	/* While it is bound to a list, `region` is that of the first part. */
	struct crag_part *parts;
	uint32_t part_count; /* 0 unless it is bound to a list */
	uint32_t max_parts;
};

struct crag_accessor {
	const void *pd;
	uint32_t qpn;
};

/* A place in a region. It is good for the engine's current round. */
struct crag_span {
	struct crag_region *region;
	uint64_t offset;
};

struct crag_part {
	struct crag_span span;
	uint32_t length; /* never 0 */
};

struct crag_bind {
	uint32_t key;
	uint32_t new_key;
	uint32_t region_key;
	uint32_t access;
	uint32_t type;
	uint64_t addr;
	uint64_t length;
	/* For CRAG_BIND_LIST, in place of the region and the length. */
	const struct crag_sge *list;
	uint32_t count;
};

static inline bool
crag_region_is_relayed(const struct crag_region *region)
{
	return !region->direct && !region->bank;
}

static inline bool
crag_range_within(uint64_t addr, uint64_t length, uint64_t start, uint64_t size)
{
	return addr >= start && length <= size && addr - start <= size - length;
}

/* Checks only the range. */
static inline bool
crag_region_resolve(struct crag_region *region, uint64_t addr, uint64_t length,
		    struct crag_span *span)
{
	*span = (struct crag_span){region, addr - region->iova};
	return crag_range_within(addr, length, region->iova, region->length);
}

bool crag_window_resolve(struct crag_window *window, const struct crag_accessor *who, uint32_t key,
			 uint64_t addr, uint64_t length, uint32_t access, struct crag_span *span);

/* `access` is one flag, or 0 for a local read. */
static inline bool
crag_key_resolve(const struct crag_table *keys, const struct crag_accessor *who, uint32_t key,
		 uint64_t addr, uint64_t length, uint32_t access, struct crag_span *span)
{
	struct crag_keyed *keyed = crag_table_find(keys, key >> CRAG_KEY_SHIFT);

	if (!keyed || keyed->pd != who->pd)
		return false;
	if (keyed->is_window)
		return crag_window_resolve((struct crag_window *)keyed, who, key, addr, length,
					   access, span);

	struct crag_region *region = (struct crag_region *)keyed;

	return crag_region_resolve(region, addr, length, span) && region->key == key &&
	       (region->access & access) == access;
}

/* A refused bind or invalidation changes nothing. */
bool crag_window_bind(const struct crag_table *keys, const struct crag_accessor *who,
		      const struct crag_bind *bind);
/* A peer may invalidate only a window that is bound to the QP that it talks to. */
bool crag_window_invalidate(const struct crag_table *keys, const struct crag_accessor *who,
			    uint32_t key, bool by_peer);
/* For a window that no engine can find any more. */
void crag_window_unbind(struct crag_window *window);

/* Closes the region to new windows. Fails if one is bound to it. */
bool crag_region_close(struct crag_region *region);
