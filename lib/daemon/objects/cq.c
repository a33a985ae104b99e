/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues and their channels. */
#include "daemon/objects/private.h"

int
crag_on_create_channel(struct crag_client_request *request)
{
	if (request->client->handles[CRAG_KIND_CHANNEL].count == CRAG_MAX_CHANNELS)
		return crag_refuse(
			request, -ENOMEM,
			"a context may have %u completion channels: share them between CQs",
			CRAG_MAX_CHANNELS);

	struct crag_channel_object *channel = crag_object_create(request, CRAG_KIND_CHANNEL);

	if (!channel)
		return -ENOMEM;

	int fd = crag_outbox_open(&channel->outbox, request->device->loop, sizeof(uint32_t));

	if (fd < 0)
		return crag_object_free(&channel->object, fd);
	channel->outbox.account = request->client->account;
	request->reply_fds.fd[request->reply_fds.count++] = fd;
	((struct crag_handle_reply *)request->reply)->handle = channel->object.handle;
	return 0;
}

static void
release_channel(struct crag_object *object)
{
	crag_outbox_close(&((struct crag_channel_object *)object)->outbox);
}

static CRAG_LAYOUT(crag_channel_object, CRAG_PART(crag_channel_object, object, crag_object),
		   CRAG_PART(crag_channel_object, outbox, crag_outbox));

static void
carry_channel(struct crag_image *image, struct crag_device *device, struct crag_object *object)
{
	crag_outbox_carry(image, &((struct crag_channel_object *)object)->outbox, device->loop);
}

const struct crag_object_type crag_channel_type = {
	.name = "completion channel",
	.key = "channel",
	.limit = CRAG_MAX_CQ,
	.layout = &crag_channel_object_layout,
	.carry = carry_channel,
	.release = release_channel,
};

static int
check_entries(struct crag_client_request *request, uint32_t entries)
{
	if (!entries || entries > CRAG_MAX_CQE)
		return crag_refuse(request, -EINVAL, "a CQ has from 1 to %u entries, not %d",
				   CRAG_MAX_CQE, (int)entries);
	return 0;
}

static void
describe(const struct crag_cq_object *cq, struct crag_cq_reply *reply)
{
	reply->handle = cq->object.handle;
	reply->shared = cq->shared.place;
}

static int
alloc_rings(struct crag_client_request *request, struct crag_cq_object *cq)
{
	const struct crag_cq_request *body = request->body;
	struct crag_cq_reply *reply = request->reply;
	uint32_t stride = body->flags & CRAG_CQ_TIMESTAMPS ? sizeof(struct crag_cqe_timed)
							   : sizeof(struct crag_cqe);
	int err = crag_ring_alloc(request, body->entries, stride, &cq->ring, &cq->cq.ring,
				  &reply->ring);

	return err ? err : crag_shared_alloc(request, sizeof(struct crag_cq_shared), &cq->shared);
}

int
crag_on_create_cq(struct crag_client_request *request)
{
	const struct crag_cq_request *body = request->body;
	struct crag_channel_object *channel = NULL;

	if (body->flags & ~CRAG_CQ_TIMESTAMPS)
		return crag_refuse(request, -EOPNOTSUPP,
				   "CQ flags %#x are not known: leave them out", body->flags);
	if (check_entries(request, body->entries) ||
	    (body->channel &&
	     !(channel = crag_object_find(request, CRAG_KIND_CHANNEL, body->channel))))
		return -EINVAL;

	struct crag_cq_object *cq = crag_object_create(request, CRAG_KIND_CQ);

	if (!cq)
		return -ENOMEM;

	int err = alloc_rings(request, cq);

	if (err)
		return crag_object_free(&cq->object, err);
	crag_object_use(&cq->object, (struct crag_object *)channel);
	cq->channel = channel;
	cq->cq.shared = (struct crag_cq_shared *)cq->shared.memory;
	cq->cq.channel = channel ? channel->outbox.source.fd : -1;
	cq->cq.handle = cq->object.handle;
	cq->cq.events.owner = cq;
	describe(cq, request->reply);
	return 0;
}

struct move {
	struct crag_cq *cq;
	struct crag_ring ring;
	uint32_t entries;
};

static int
move_entries(void *argument)
{
	struct move *move = argument;

	return crag_cq_move(move->cq, &move->ring, move->entries);
}

int
crag_on_resize_cq(struct crag_client_request *request)
{
	const struct crag_resize_request *body = request->body;
	struct crag_cq_reply *reply = request->reply;
	struct crag_cq_object *cq = crag_object_find(request, CRAG_KIND_CQ, body->handle);
	struct crag_block block;

	if (!cq || check_entries(request, body->entries))
		return -EINVAL;

	struct move move = {.cq = &cq->cq, .entries = body->entries};
	int err = crag_ring_alloc(request, body->entries, cq->cq.ring.stride, &block, &move.ring,
				  &reply->ring);

	if (err)
		return err;
	/* A whole round then lies between the program's last post and the count of completions. */
	if (body->entries <= cq->cq.ring.mask)
		crag_engines_wait(request->device->engines);
	if (crag_engines_call(request->device->engines, cq->home.engine, move_entries, &move)) {
		crag_block_free(&request->client->arenas, &block);
		return crag_refuse(request, -EINVAL,
				   "the CQ holds more than %u completions: poll them first",
				   body->entries);
	}
	crag_block_free(&request->client->arenas, &cq->ring);
	cq->ring = block;
	describe(cq, reply);
	return 0;
}

static void
release_cq(struct crag_object *object)
{
	struct crag_cq_object *cq = (struct crag_cq_object *)object;
	struct crag_client *client = object->client;

	crag_event_forget(&client->device->shared.events, &cq->cq.events);
	crag_block_free(&client->arenas, &cq->shared);
	crag_block_free(&client->arenas, &cq->ring);
}

static CRAG_LAYOUT(crag_cq_object, CRAG_PART(crag_cq_object, object, crag_object),
		   CRAG_LINK(crag_cq_object, channel),
		   CRAG_PART(crag_cq_object, shared, crag_block),
		   CRAG_PART(crag_cq_object, ring, crag_block),
		   CRAG_PART(crag_cq_object, cq, crag_cq));

static void
carry_cq(struct crag_image *image, struct crag_device *device, struct crag_object *object)
{
	struct crag_home *home = &((struct crag_cq_object *)object)->home;

	(void)image;
	home->engine = crag_heir_of(&device->shared, home->engine);
}

const struct crag_object_type crag_cq_type = {
	.name = "completion queue",
	.key = "cq",
	.limit = CRAG_MAX_CQ,
	.layout = &crag_cq_object_layout,
	.carry = carry_cq,
	.release = release_cq,
};
