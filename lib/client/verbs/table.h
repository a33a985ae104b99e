/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finds the object that a completion or an event names. Writers take turns; readers take no lock,
 * but must know by other means that the object is not being freed.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include "abi/control.h"

#define VB_TABLE_PAGE 512u
#define VB_TABLE_PAGES ((1u << CRAG_HANDLE_INDEX_BITS) / VB_TABLE_PAGE)

/* The part of a CQ, a QP or an SRQ that completions and events lead to. */
struct vb_object {
	uint32_t handle;
	int unacked; /* events; under vb_context.event_lock */
};

struct vb_table_page {
	_Atomic(struct vb_object *) objects[VB_TABLE_PAGE];
};

struct vb_table {
	_Atomic(struct vb_table_page *) pages[VB_TABLE_PAGES];
};

static inline struct vb_object *
vb_table_find(struct vb_table *table, uint32_t handle)
{
	uint32_t index = crag_handle_index(handle);
	struct vb_table_page *page =
		atomic_load_explicit(&table->pages[index / VB_TABLE_PAGE], memory_order_acquire);

	if (!page)
		return NULL;

	struct vb_object *object =
		atomic_load_explicit(&page->objects[index % VB_TABLE_PAGE], memory_order_acquire);

	return object && object->handle == handle ? object : NULL;
}

int vb_table_add(struct vb_table *table, struct vb_object *object);
void vb_table_remove(struct vb_table *table, struct vb_object *object);
void vb_table_free(struct vb_table *table);
