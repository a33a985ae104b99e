/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/table.h"

#include <errno.h>
#include <stdlib.h>

int
vb_table_add(struct vb_table *table, struct vb_object *object)
{
	uint32_t index = crag_handle_index(object->handle);
	struct vb_table_page *page = table->pages[index / VB_TABLE_PAGE];

	if (!page) {
		page = calloc(1, sizeof(*page));
		if (!page)
			return -ENOMEM;
		table->pages[index / VB_TABLE_PAGE] = page;
	}
	page->objects[index % VB_TABLE_PAGE] = object;
	return 0;
}

void
vb_table_remove(struct vb_table *table, struct vb_object *object)
{
	uint32_t index = crag_handle_index(object->handle);
	struct vb_table_page *page = table->pages[index / VB_TABLE_PAGE];

	page->objects[index % VB_TABLE_PAGE] = NULL;
}

void
vb_table_free(struct vb_table *table)
{
	for (unsigned int i = 0; i < VB_TABLE_PAGES; i++)
		free(table->pages[i]);
}
