/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/memory/keys.h"

#include "roce/memory/parts.h"

#define CLOSED INT32_MIN

bool
crag_region_close(struct crag_region *region)
{
	int32_t none = 0;

	return atomic_compare_exchange_strong(&region->windows, &none, CLOSED);
}

static bool
region_hold(struct crag_region *region)
{
	int32_t count = region->windows;

	while (count >= 0)
		if (atomic_compare_exchange_weak(&region->windows, &count, count + 1))
			return true;
	return false;
}

void
crag_window_unbind(struct crag_window *window)
{
	if (window->region && !window->part_count)
		window->region->windows--;
	while (window->part_count)
		window->parts[--window->part_count].span.region->windows--;
	window->region = NULL;
}

bool
crag_window_resolve(struct crag_window *window, const struct crag_accessor *who, uint32_t key,
		    uint64_t addr, uint64_t length, uint32_t access, struct crag_span *span)
{
	crag_lock(&window->lock);

	bool allowed = window->region && window->key == key &&
		       (window->access & access & CRAG_ACCESS_REMOTE) &&
		       (window->type == IBV_MW_TYPE_1 || window->qpn == who->qpn) &&
		       crag_range_within(addr, length, window->iova, window->length);

	*span = (struct crag_span){window->region, window->offset + (addr - window->iova)};
	if (allowed && window->part_count && length)
		*span = crag_parts_find(window->parts, addr - window->iova, length);
	crag_unlock(&window->lock);
	return allowed;
}

static struct crag_window *
find_window(const struct crag_table *keys, const struct crag_accessor *who, uint32_t key)
{
	struct crag_keyed *keyed = crag_table_find(keys, key >> CRAG_KEY_SHIFT);

	return keyed && keyed->is_window && keyed->pd == who->pd ? (struct crag_window *)keyed
								 : NULL;
}

/* Finds a range that a window with `access` may cover, and keeps its region from closing. */
static bool
hold_range(const struct crag_table *keys, const struct crag_accessor *who, uint32_t key,
	   uint64_t addr, uint64_t length, uint32_t access, struct crag_span *span)
{
	bool writes = access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC);
	struct crag_keyed *target = crag_table_find(keys, key >> CRAG_KEY_SHIFT);

	return target && !target->is_window &&
	       crag_key_resolve(keys, who, key, addr, length,
				IBV_ACCESS_MW_BIND | (writes ? IBV_ACCESS_LOCAL_WRITE : 0), span) &&
	       region_hold(span->region);
}

static void
open_window(struct crag_window *window, const struct crag_accessor *who,
	    const struct crag_bind *bind, struct crag_span span, uint64_t length)
{
	window->key = window->keyed.entry.number << CRAG_KEY_SHIFT | (uint8_t)bind->new_key;
	window->region = span.region;
	window->offset = span.offset;
	window->access = bind->access;
	window->qpn = who->qpn;
	window->iova = bind->access & IBV_ACCESS_ZERO_BASED ? 0 : bind->addr;
	window->length = length;
}

static bool
bind_range(const struct crag_table *keys, const struct crag_accessor *who,
	   struct crag_window *window, const struct crag_bind *bind)
{
	bool zero_based = bind->access & IBV_ACCESS_ZERO_BASED;
	struct crag_span span = {0};

	if (bind->type != window->type ||
	    (window->type == IBV_MW_TYPE_1 ? zero_based : window->region || !bind->length))
		return false;
	if (bind->length &&
	    !hold_range(keys, who, bind->region_key, bind->addr, bind->length, bind->access, &span))
		return false;
	crag_window_unbind(window);
	open_window(window, who, bind, span, bind->length);
	return true;
}

static bool
bind_list(const struct crag_table *keys, const struct crag_accessor *who,
	  struct crag_window *window, const struct crag_bind *bind)
{
	uint64_t length = 0;

	if (window->region || !bind->count || bind->count > window->max_parts)
		return false;
	for (; window->part_count < bind->count; window->part_count++) {
		const struct crag_sge *piece = &bind->list[window->part_count];
		struct crag_part *part = &window->parts[window->part_count];

		part->length = piece->length;
		length += piece->length;
		if (!piece->length || bind->addr + length < bind->addr ||
		    !hold_range(keys, who, piece->lkey, piece->addr, piece->length, bind->access,
				&part->span)) {
			crag_window_unbind(window);
			return false;
		}
	}
	open_window(window, who, bind, window->parts[0].span, length);
	return true;
}

bool
crag_window_bind(const struct crag_table *keys, const struct crag_accessor *who,
		 const struct crag_bind *bind)
{
	struct crag_window *window = find_window(keys, who, bind->key);

	if (!window)
		return false;
	crag_lock(&window->lock);

	bool bound = bind->type == CRAG_BIND_LIST ? bind_list(keys, who, window, bind)
						  : bind_range(keys, who, window, bind);

	crag_unlock(&window->lock);
	return bound;
}

bool
crag_window_invalidate(const struct crag_table *keys, const struct crag_accessor *who, uint32_t key,
		       bool by_peer)
{
	struct crag_window *window = find_window(keys, who, key);

	if (!window || window->type != IBV_MW_TYPE_2)
		return false;
	crag_lock(&window->lock);

	bool allowed =
		window->key == key && (!by_peer || !window->region || window->qpn == who->qpn);

	if (allowed)
		crag_window_unbind(window);
	crag_unlock(&window->lock);
	return allowed;
}
