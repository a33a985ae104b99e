/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries the ids to a successor, with their events and groups: see roce/image/image.h. */
#include "roce/cm/private.h"

CRAG_LAYOUT(crag_cm_channel, CRAG_LINK(crag_cm_channel, notices),
	    CRAG_LINK(crag_cm_channel, signal));

static CRAG_LAYOUT(crag_cm_notice, CRAG_LINK(crag_cm_notice, in_channel),
		   CRAG_LINK(crag_cm_notice, of_id), CRAG_LINK(crag_cm_notice, id),
		   CRAG_LINK(crag_cm_notice, group));
static CRAG_LAYOUT(cm_group, CRAG_LINK(cm_group, link), CRAG_FILE(cm_group, membership));

/* The indices are large and mostly empty, so they are made anew. */
static CRAG_LAYOUT(cm_entry, CRAG_ZERO(cm_entry, link), CRAG_LINK(cm_entry, id));

static CRAG_LAYOUT(crag_cm_id, CRAG_LINK(crag_cm_id, cm), CRAG_LINK(crag_cm_id, all),
		   CRAG_WEAK_LINK(crag_cm_id, queue), CRAG_LINK(crag_cm_id, owner.client),
		   CRAG_LINK(crag_cm_id, channel), CRAG_LINK(crag_cm_id, notices),
		   CRAG_LINK(crag_cm_id, groups), CRAG_LINK(crag_cm_id, hop),
		   CRAG_LINK(crag_cm_id, listener), CRAG_LINK(crag_cm_id, unclaimed),
		   CRAG_PART(crag_cm_id, by_port, cm_entry),
		   CRAG_PART(crag_cm_id, by_local_id, cm_entry),
		   CRAG_PART(crag_cm_id, by_request, cm_entry),
		   CRAG_PART(crag_cm_id, by_own_qp, cm_entry),
		   CRAG_PART(crag_cm_id, by_peer_qp, cm_entry),
		   CRAG_PART(crag_cm_id, by_awaited_qp, cm_entry));

static CRAG_LAYOUT(cm_timers, CRAG_LINK(cm_timers, heap));

static CRAG_LAYOUT_IN_PARTS(
	crag_cm, "host why wake_at ports local_ids requests own_qps peer_qps awaited_qps",
	CRAG_LINK(crag_cm, ids), CRAG_LINK(crag_cm, resolving), CRAG_LINK(crag_cm, orphans),
	CRAG_VALUE(crag_cm, id_count), CRAG_VALUE(crag_cm, unclaimed_count),
	CRAG_VALUE(crag_cm, orphan_count), CRAG_VALUE(crag_cm, group_count),
	CRAG_PART(crag_cm, timers, cm_timers));

static void
index_again(struct cm_index *index, struct cm_entry *entry)
{
	if (entry->id)
		crag_cm_index_add(index, entry, entry->id, entry->scope, entry->number);
}

static int
resume(void *object)
{
	struct crag_cm *cm = object;
	struct crag_cm_id *id;

	LIST_FOREACH(id, &cm->ids, all) {
		index_again(&cm->ports, &id->by_port);
		index_again(&cm->local_ids, &id->by_local_id);
		index_again(&cm->requests, &id->by_request);
		index_again(&cm->own_qps, &id->by_own_qp);
		index_again(&cm->peer_qps, &id->by_peer_qp);
		index_again(&cm->awaited_qps, &id->by_awaited_qp);
	}
	cm->wake_at = cm_timers_earliest(&cm->timers);
	if (cm->wake_at != CM_NEVER)
		CM_HOST(cm, wake_at, cm->wake_at);
	return 0;
}

void
crag_cm_carry(struct crag_image *image, struct crag_cm *cm)
{
	crag_carry_address(image, cm, 1);
	crag_carry_at(image, &crag_cm_layout, cm);
	crag_carry_links(image, cm->timers.heap, 1, cm->timers.count, cm->timers.room);
	CRAG_CARRY_FOREACH(id, image, crag_cm_id, LIST_FIRST(&cm->ids), all.le_next) {
		CRAG_CARRY_FOREACH(notice, image, crag_cm_notice, TAILQ_FIRST(&id->notices),
				   of_id.tqe_next)
			;
		CRAG_CARRY_FOREACH(group, image, cm_group, LIST_FIRST(&id->groups), link.le_next)
			;
	}
	crag_image_then(image, resume, cm);
}
