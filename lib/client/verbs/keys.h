/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A cache of the regions from which a small send may be inlined. A region that is missing costs
 * only speed. Writers hold vb_context.lock; readers take no lock.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include <infiniband/verbs.h>

#define VB_KEY_BITS 10

/* A sequence lock guards each entry: its version is odd while it changes. */
struct vb_key {
	_Atomic uint32_t version;
	_Atomic uint32_t key;
	_Atomic uint32_t pd; /* 0, which is no handle, in an empty entry */
	_Atomic uint64_t iova;
	_Atomic uint64_t length;
	_Atomic(const char *) start;
};

struct vb_keys {
	struct vb_key entries[1u << VB_KEY_BITS];
};

static inline struct vb_key *
vb_keys_entry(struct vb_keys *keys, uint32_t key)
{
	return &keys->entries[key * 0x9e3779b1u >> (32 - VB_KEY_BITS)];
}

/* A cheap first look; vb_keys_translate has the last word. */
static inline bool
vb_keys_may_have(struct vb_keys *keys, uint32_t key)
{
	return atomic_load_explicit(&vb_keys_entry(keys, key)->key, memory_order_relaxed) == key;
}

/* Returns where the bytes of `sge` lie, or NULL if the engine must judge it. */
static inline const void *
vb_keys_translate(struct vb_keys *keys, uint32_t pd, const struct ibv_sge *sge)
{
	struct vb_key *entry = vb_keys_entry(keys, sge->lkey);
	uint32_t version = atomic_load_explicit(&entry->version, memory_order_acquire);

	if (atomic_load_explicit(&entry->key, memory_order_relaxed) != sge->lkey ||
	    atomic_load_explicit(&entry->pd, memory_order_relaxed) != pd)
		return NULL;

	uint64_t offset = sge->addr - atomic_load_explicit(&entry->iova, memory_order_relaxed);
	uint64_t length = atomic_load_explicit(&entry->length, memory_order_relaxed);
	const char *start = atomic_load_explicit(&entry->start, memory_order_relaxed);

	/* Pairs with the writer's stores, which follow its first change of the version. */
	atomic_thread_fence(memory_order_acquire);
	if (version & 1 || version != atomic_load_explicit(&entry->version, memory_order_relaxed))
		return NULL;
	return offset <= length && sge->length <= length - offset ? start + offset : NULL;
}

static inline void
vb_keys_add(struct vb_keys *keys, const struct ibv_mr *mr, uint64_t iova)
{
	struct vb_key *entry = vb_keys_entry(keys, mr->lkey);

	entry->version++;
	entry->key = mr->lkey;
	entry->pd = mr->pd->handle;
	entry->iova = iova;
	entry->length = mr->length;
	entry->start = (const char *)mr->addr;
	entry->version++;
}

static inline void
vb_keys_remove(struct vb_keys *keys, uint32_t key)
{
	struct vb_key *entry = vb_keys_entry(keys, key);

	if (entry->key == key)
		entry->pd = 0;
}
