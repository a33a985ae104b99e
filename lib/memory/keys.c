/* SPDX-License-Identifier: BSD-3-Clause */
#include "memory/keys.h"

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
	if (window->region)
		window->region->windows--;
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

static bool
bind_locked(const struct crag_table *keys, const struct crag_accessor *who,
	    struct crag_window *window, const struct crag_bind *bind)
{
	bool zero_based = bind->access & IBV_ACCESS_ZERO_BASED;
	struct crag_span span = {0};

	if (bind->type != window->type ||
	    (window->type == IBV_MW_TYPE_1 ? zero_based : window->region || !bind->length))
		return false;
	if (bind->length) {
		bool writes = bind->access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC);
		struct crag_keyed *target =
			crag_table_find(keys, bind->region_key >> CRAG_KEY_SHIFT);

		if (!target || target->is_window ||
		    !crag_key_resolve(keys, who, bind->region_key, bind->addr, bind->length,
				      IBV_ACCESS_MW_BIND | (writes ? IBV_ACCESS_LOCAL_WRITE : 0),
				      &span) ||
		    !region_hold(span.region))
			return false;
	}
	crag_window_unbind(window);
	window->key = window->keyed.entry.number << CRAG_KEY_SHIFT | (uint8_t)bind->new_key;
	window->region = span.region;
	window->offset = span.offset;
	window->access = bind->access;
	window->qpn = who->qpn;
	window->iova = zero_based ? 0 : bind->addr;
	window->length = bind->length;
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

	bool bound = bind_locked(keys, who, window, bind);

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
