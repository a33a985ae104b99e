/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries QPs to a successor: see roce/image/image.h. */
#include "daemon/objects/private.h"
#include "datapath/raw/raw.h"

static CRAG_LAYOUT(crag_held_qp, CRAG_PART(crag_held_qp, qp, crag_qp),
		   CRAG_LINK(crag_held_qp, openers), CRAG_LINK(crag_held_qp, account),
		   CRAG_LINK(crag_held_qp, hop), CRAG_ZERO(crag_held_qp, local_peer_link),
		   CRAG_ZERO(crag_held_qp, self), CRAG_ZERO(crag_held_qp, records),
		   CRAG_PART(crag_held_qp, shared, crag_block),
		   CRAG_PART(crag_held_qp, sq, crag_block),
		   CRAG_PART(crag_held_qp, rq, crag_block));

static int
resume(void *object)
{
	struct crag_held_qp *held = object;
	struct crag_device *device = LIST_FIRST(&held->openers)->object.client->device;
	unsigned int engine = held->qp.worker->index;

	if (held->qp.type == IBV_QPT_RAW_PACKET)
		crag_raw_qp_init(&held->qp);
	crag_qp_resume(&held->qp, &held->account->tenants[engine]);
	crag_local_peer_resume(device, held);
	device->objects->engine_qps[engine]++;
	return 0;
}

static struct crag_block
take_block(struct crag_image *image, struct crag_device *device, size_t size)
{
	struct crag_block block;

	if (crag_block_alloc_private(&device->objects->qp_memory, size, &block))
		crag_image_refuse(image, "it is out of memory: free some");
	return block;
}

static struct crag_held_qp *
load(struct crag_image *image, struct crag_device *device)
{
	struct crag_block self = take_block(image, device, sizeof(struct crag_held_qp));
	struct crag_held_qp *held = (struct crag_held_qp *)self.memory;

	crag_carry_at(image, &crag_held_qp_layout, held);
	held->self = self;
	held->records = take_block(image, device, crag_qp_carried_size(&held->qp));
	crag_image_then(image, resume, held);
	return held;
}

/* A QP goes with the first of its openers. */
void
crag_opener_carry(struct crag_image *image, struct crag_device *device, struct crag_object *object)
{
	const struct crag_qp_object *opener = (struct crag_qp_object *)object;
	struct crag_held_qp *held = opener->held;

	if (!CRAG_CARRY_FACT(image, LIST_FIRST(&held->openers) == opener))
		return;
	if (crag_image_loads(image)) {
		held = load(image, device);
	} else {
		crag_qp_pack(&held->qp);
		crag_carry_at(image, &crag_held_qp_layout, held);
	}
	crag_qp_carry(image, &held->qp, held->records.memory);
}
