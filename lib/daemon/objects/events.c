/* SPDX-License-Identifier: BSD-3-Clause */
/* Passes the engines' events on to clients, and keeps the latest failures for the operator. */
#include "daemon/objects/private.h"

/* The engine knows only that nothing came back; the hop says whether anything went out. */
static const char *
failure_reason(const struct crag_held_qp *held, enum crag_hop_state hop)
{
	if (hop == CRAG_HOP_NO_ROUTE)
		return "no route leads to the peer: check `ip route` and the addresses "
		       "of the device";
	if (hop == CRAG_HOP_NO_NEIGHBOUR)
		return "no neighbour answered for the peer's address: check the address, the cable "
		       "and the peer";
	return held->qp.failure;
}

const struct crag_failure *
crag_failure_keep(const struct crag_client *client, uint32_t qpn, const struct crag_gid *peer,
		  const char *reason)
{
	struct crag_device *device = client->device;
	struct crag_failure *failure =
		&device->objects->failures[device->objects->failure_count++ % CRAG_KEPT_FAILURES];

	*failure = (struct crag_failure){.time = time(NULL),
					 .pid = client->pid,
					 .uid = client->uid,
					 .qpn = qpn,
					 .reason = reason};
	memcpy(failure->client, client->name, sizeof(failure->client));
	if (peer)
		crag_gid_format(peer, failure->peer);
	return failure;
}

void
crag_failure_record(const struct crag_client *client, const struct crag_held_qp *held,
		    const struct crag_gid *peer, enum crag_hop_state hop)
{
	const struct crag_failure *failure =
		crag_failure_keep(client, held->qp.entry.number, peer, failure_reason(held, hop));

	crag_log_within(&client->account->log, "QP %u of %s (pid %d)%s%s failed: %s", failure->qpn,
			client->name, client->pid, peer ? " to " : "", failure->peer,
			failure->reason);
}

static void
record_failure(const struct crag_qp_object *opener)
{
	const struct crag_held_qp *held = opener->held;

	crag_failure_record(opener->object.client, held, held->hop ? &held->peer : NULL,
			    held->hop ? crag_hop_state(crag_hop_load(held->hop)) : CRAG_HOP_READY);
}

/* In the order of their numbers, which puts a QP's error before its LAST_WQE_REACHED. */
static void
send_events(const struct crag_object *object, uint32_t bits)
{
	for (uint32_t type = 0; type < CRAG_EVENT_QP_HEARD; type++)
		if (bits & 1u << type)
			crag_outbox_send(
				&object->client->events,
				&(struct crag_async_event){type, object->kind, object->handle, 0});
}

static void
deliver(struct crag_object *object, uint32_t bits)
{
	if (object->kind == CRAG_KIND_QP) {
		const struct crag_qp_object *opener = (struct crag_qp_object *)object;

		if (bits & 1u << CRAG_EVENT_QP_HEARD)
			CRAG_NOTIFY(object->client->device, qp_heard, object->client->device,
				    opener->held);
		if (bits & 1u << CRAG_EVENT_QP_FAILED)
			record_failure(opener);
		LIST_FOREACH(opener, &((struct crag_qp_object *)object)->held->openers, link)
			send_events(&opener->object, bits);
		return;
	}
	send_events(object, bits);
	if (bits & 1u << CRAG_EVENT_CHANNEL_FULL) {
		struct crag_cq_object *cq = (struct crag_cq_object *)object;

		for (uint32_t owed = atomic_exchange(&cq->cq.events_owed, 0); owed; owed--)
			crag_outbox_send(&cq->channel->outbox, &object->handle);
	}
}

void
crag_events_deliver(struct crag_device *device)
{
	struct crag_object *object;
	uint32_t bits;

	while ((object = crag_event_take(&device->shared.events, &bits)))
		deliver(object, bits);
}

void
crag_events_broadcast(struct crag_device *device, enum ibv_event_type type)
{
	struct crag_client *client;

	LIST_FOREACH(client, &device->sessions->clients, link)
		if (client->opened)
			crag_outbox_send(&client->events, &(struct crag_async_event){.type = type});
}
