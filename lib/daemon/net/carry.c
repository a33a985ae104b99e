/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries the GID table, whose indices programs know, and the hops that their objects name. */
#include "daemon/net/private.h"

static CRAG_LAYOUT(table_entry, CRAG_LINK(table_entry, next_in_bucket),
		   CRAG_LINK(table_entry, all));
static CRAG_LAYOUT(table, CRAG_LINK(table, all), CRAG_LINK(table, buckets));
static CRAG_LAYOUT(hop, CRAG_PART(hop, entry, table_entry), CRAG_LINK(hop, neighbour),
		   CRAG_WEAK_LINK(hop, sibling));
static CRAG_LAYOUT(neighbour, CRAG_PART(neighbour, entry, table_entry), CRAG_LINK(neighbour, hops));
static CRAG_LAYOUT_IN_PARTS(
	crag_net, "tap epoll timer ticking roce_v1 hairpin uses_ip_stack stale interfaces netlink",
	CRAG_VALUE(crag_net, changes), CRAG_VALUE(crag_net, link), CRAG_VALUE(crag_net, gids),
	CRAG_VALUE(crag_net, pods), CRAG_PART(crag_net, hops, table),
	CRAG_PART(crag_net, neighbours, table));

/* The entry lies at `offset` in each element. */
static void
carry_table(struct crag_image *image, const struct table *table, const struct crag_layout *layout,
	    size_t offset)
{
	crag_carry_links(image, table->buckets, 0, table->size, table->size);
	for (struct table_entry *entry = LIST_FIRST(&table->all); entry;
	     entry = LIST_NEXT(entry, all))
		entry = (void *)((char *)crag_carry_heap(image, layout, (char *)entry - offset, 1,
							 layout->size) +
				 offset);
}

void
crag_net_carry(struct crag_image *image, struct crag_net *net)
{
	crag_carry_at(image, &crag_net_layout, net);
	carry_table(image, &net->hops, &hop_layout, offsetof(struct hop, entry));
	carry_table(image, &net->neighbours, &neighbour_layout, offsetof(struct neighbour, entry));
	/* The predecessor may not have read the kernel's last news. */
	if (crag_image_loads(image))
		net->stale |= STALE_INTERFACES | STALE_NEIGHBOURS;
}
