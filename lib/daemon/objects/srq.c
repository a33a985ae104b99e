/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared receive queues, plain and XRC. */
#include "daemon/objects/private.h"

/* Any engine's target QP may name an XRC SRQ. */
static void
open_to_targets(struct crag_device *device, struct crag_srq_object *srq,
		struct crag_xrcd_object *xrcd, struct crag_cq_object *cq)
{
	crag_object_use(&srq->object, &xrcd->object);
	crag_object_use(&srq->object, &cq->object);
	for (unsigned int i = 0; i < device->shared.worker_count; i++) {
		crag_queue_admit(device, &srq->home, &srq->rq.sharing, i);
		crag_queue_admit(device, &cq->home, &cq->cq.sharing, i);
	}
	srq->rq.xrcd = xrcd->domain;
	srq->rq.cq = &cq->cq;
	crag_table_reserve(&device->shared.srqs, &srq->rq.entry);
	crag_table_publish(&device->shared.srqs, &srq->rq.entry);
}

int
crag_on_create_srq(struct crag_client_request *request)
{
	const struct crag_srq_request *body = request->body;
	struct crag_srq_reply *reply = request->reply;
	struct crag_object *pd = crag_object_find(request, CRAG_KIND_PD, body->pd);
	struct crag_xrcd_object *xrcd = NULL;
	struct crag_cq_object *cq = NULL;

	if (!pd ||
	    (body->xrcd && (!(xrcd = crag_object_find(request, CRAG_KIND_XRCD, body->xrcd)) ||
			    !(cq = crag_object_find(request, CRAG_KIND_CQ, body->cq)))))
		return -EINVAL;
	if (!body->max_wr)
		return crag_refuse(request, -EINVAL, "an SRQ needs room for at least one request");

	struct crag_srq_object *srq = crag_object_create(request, CRAG_KIND_SRQ);

	if (!srq)
		return -ENOMEM;

	int err = crag_rq_alloc(request, body->max_wr, body->max_sge, &srq->ring, &srq->rq,
				&reply->ring);

	if (err)
		return crag_object_free(&srq->object, err);
	crag_object_use(&srq->object, pd);
	srq->rq.handle = srq->object.handle;
	srq->rq.is_srq = true;
	srq->rq.pd = pd;
	srq->rq.events.owner = srq;
	if (xrcd)
		open_to_targets(request->device, srq, xrcd, cq);
	reply->handle = srq->object.handle;
	reply->srqn = srq->rq.entry.number;
	reply->max_wr = reply->ring.slots;
	reply->max_sge = srq->rq.max_sge;
	return 0;
}

int
crag_on_arm_srq(struct crag_client_request *request)
{
	const struct crag_srq_limit *body = request->body;
	struct crag_srq_object *srq = crag_object_find(request, CRAG_KIND_SRQ, body->handle);

	if (!srq)
		return -EINVAL;
	if (body->limit > srq->rq.ring.mask + 1)
		return crag_refuse(request, -EINVAL, "the limit %u is above the SRQ's size, %u",
				   body->limit, srq->rq.ring.mask + 1);
	srq->rq.limit = body->limit;
	return 0;
}

int
crag_on_query_srq(struct crag_client_request *request)
{
	const struct crag_index_request *body = request->body;
	struct crag_srq_object *srq = crag_object_find(request, CRAG_KIND_SRQ, body->index);

	if (!srq)
		return -EINVAL;
	*(struct crag_srq_limit *)request->reply =
		(struct crag_srq_limit){srq->object.handle, srq->rq.limit};
	return 0;
}

static int
withdraw_srq(struct crag_object *object)
{
	struct crag_rq *rq = &((struct crag_srq_object *)object)->rq;

	if (rq->xrcd)
		crag_table_remove(&object->client->device->shared.srqs, &rq->entry);
	return 0;
}

static void
release_srq(struct crag_object *object)
{
	struct crag_srq_object *srq = (struct crag_srq_object *)object;

	crag_event_forget(&object->client->device->shared.events, &srq->rq.events);
	crag_block_free(&object->client->arenas, &srq->ring);
}

static CRAG_LAYOUT(crag_srq_object, CRAG_PART(crag_srq_object, object, crag_object),
		   CRAG_PART(crag_srq_object, ring, crag_block),
		   CRAG_PART(crag_srq_object, rq, crag_rq));

/* The successor may have more engines. */
static int
reopen_to_targets(void *object)
{
	struct crag_srq_object *srq = object;
	struct crag_shared *shared = &srq->object.client->device->shared;

	if (shared->worker_count > 1)
		srq->rq.sharing.shared = srq->rq.cq->sharing.shared = true;
	crag_table_adopt(&shared->srqs, &srq->rq.entry);
	return 0;
}

static void
carry_srq(struct crag_image *image, struct crag_device *device, struct crag_object *object)
{
	struct crag_srq_object *srq = (struct crag_srq_object *)object;

	srq->home.engine = crag_heir_of(&device->shared, srq->home.engine);
	if (srq->rq.xrcd)
		crag_image_then(image, reopen_to_targets, srq);
}

const struct crag_object_type crag_srq_type = {
	.name = "shared receive queue",
	.key = "srq",
	.limit = CRAG_MAX_SRQ,
	.layout = &crag_srq_object_layout,
	.carry = carry_srq,
	.withdraw = withdraw_srq,
	.release = release_srq,
};
