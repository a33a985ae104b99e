/* SPDX-License-Identifier: BSD-3-Clause */
/* What all of the protocol's exchanges share: sending, repeating, and the waits of the states. */
#include "roce/cm/private.h"

void
crag_cm_wait(struct crag_cm_id *id, uint64_t ns)
{
	struct crag_cm *cm = id->cm;
	uint64_t deadline = CM_HOST(cm, now) + ns;

	crag_cm_timer_set(&cm->timers, &id->timer, deadline);
	if (deadline < cm->wake_at)
		CM_HOST(cm, wake_at, cm->wake_at = deadline);
}

void
crag_cm_enter(struct crag_cm_id *id, enum cm_state state)
{
	id->state = state;
	crag_cm_timer_cancel(&id->cm->timers, &id->timer);
	crag_cm_index_remove(&id->by_awaited_qp);
	if (state > CM_ESTABLISHED)
		crag_cm_index_remove(&id->by_peer_qp);
	if (state == CM_ESTABLISHED && crag_hop_state(crag_hop_load(id->hop)) >= CRAG_HOP_READY)
		id->last_hop = crag_hop_load(id->hop);
	if (state == CM_TIME_WAITING)
		crag_cm_wait(id, cm_time_ns(CM_TIME_WAIT));
	if (state == CM_CLOSED) {
		crag_cm_id_put_hop(id);
		crag_cm_wait(id, cm_time_ns(CM_MEMORY_TIME));
	}
}

void
crag_cm_exchange_open(struct crag_cm_id *id)
{
	struct crag_cm *cm = id->cm;

	do
		id->local_id = CM_HOST(cm, random);
	while (!id->local_id || crag_cm_index_first(&cm->local_ids, 0, id->local_id));
	crag_cm_index_add(&cm->local_ids, &id->by_local_id, id, 0, id->local_id);
	id->terms.receive_psn = CM_HOST(cm, random) & CRAG_24_BITS;
	id->exchange.transaction = id->local_id;
}

struct crag_mad
crag_cm_draft(const struct crag_cm_id *id, enum crag_mad_type type)
{
	return (struct crag_mad){
		.type = type,
		/* A DREQ begins a transaction of its own. */
		.transaction = type == CRAG_MAD_DREQ ? 1ull << 32 | id->local_id
						     : id->exchange.transaction,
		.service_id = id->service_id,
		.sender_id = id->local_id,
		.receiver_id = id->peer_id,
		.qpn = type == CRAG_MAD_DREQ ? id->terms.peer_qpn : 0,
	};
}

int
crag_cm_put_data(struct crag_cm_id *id, struct crag_mad *mad, unsigned int skip,
		 const struct crag_cm_param *param)
{
	if (param->data_size > crag_mad_data_size(mad->type) - skip)
		return CM_REFUSE(id, -EINVAL,
				 "the private data is too long: 56 bytes fit in a connect, 196 in "
				 "an accept and 148 in a reject; on a datagram id 180 and 136");
	memcpy(mad->data + skip, param->data, param->data_size);
	return 0;
}

void
crag_cm_send_on(struct crag_cm *cm, const struct crag_cm_path *path, uint64_t hop,
		const struct crag_mad *mad)
{
	uint8_t bytes[CRAG_MAD_SIZE];

	crag_mad_encode(mad, bytes);
	CM_HOST(cm, send, path, hop, bytes);
}

void
crag_cm_repeat(struct crag_cm_id *id)
{
	if (!id->address_lost)
		CM_HOST(id->cm, send, &id->path, 0, id->exchange.bytes);
}

void
crag_cm_tell(struct crag_cm_id *id, const struct crag_mad *mad)
{
	id->exchange.type = mad->type;
	crag_mad_encode(mad, id->exchange.bytes);
	crag_cm_repeat(id);
}

uint64_t
crag_cm_interval(const struct crag_cm_id *id)
{
	return cm_time_ns(id->exchange.tries <= CM_QUICK_TRIES ? CM_QUICK_TIME : CM_RESPONSE_TIME);
}

/*
 * Each try lags by chance, by up to half an interval. Requests that were sent together would
 * otherwise come again together, and a listener would take only its backlog's worth each time.
 */
static void
await_answer(struct crag_cm_id *id)
{
	struct cm_exchange *exchange = &id->exchange;
	uint32_t last_lag = exchange->tries ? exchange->lag_ns : 0;

	exchange->tries++;
	exchange->extended = false;
	exchange->lag_ns = CM_HOST(id->cm, random) % (crag_cm_interval(id) / 2);
	crag_cm_wait(id, crag_cm_interval(id) + exchange->lag_ns - last_lag);
}

void
crag_cm_ask(struct crag_cm_id *id, enum cm_state state, const struct crag_mad *mad)
{
	crag_cm_enter(id, state);
	id->exchange.tries = 0;
	crag_cm_tell(id, mad);
	await_answer(id);
}

void
crag_cm_switch_version(struct crag_cm_id *id)
{
	const struct crag_net_gid *source = &id->path.source;
	int index = crag_cm_gid_find(id->cm, &source->gid, source->ifindex, !source->roce_v1);
	struct crag_hop *hop;

	if (index < 0 || CM_HOST(id->cm, hop_get, index, &id->path.destination, &hop))
		return;
	crag_cm_id_put_hop(id);
	id->hop = hop;
	crag_cm_use_gid(id, index);
}

bool
crag_cm_retry(struct crag_cm_id *id)
{
	struct cm_exchange *exchange = &id->exchange;

	if (exchange->tries == CM_QUICK_TRIES + (id->state == CM_DREQ_SENT ? 0 : CM_RETRIES))
		return false;
	if (exchange->discovering && exchange->tries == CM_DISCOVERY_TRIES &&
	    !id->path.source.roce_v1)
		crag_cm_switch_version(id);
	CM_COUNT(id->cm, cm_retries);
	crag_cm_repeat(id);
	await_answer(id);
	return true;
}

void
crag_cm_turn_away(struct crag_cm *cm, const struct cm_message *message, unsigned int status)
{
	const struct crag_mad *mad = &message->mad;
	struct crag_mad answer = {
		.type = mad->type == CRAG_MAD_SIDR_REQ ? CRAG_MAD_SIDR_REP
			: mad->type == CRAG_MAD_DREQ   ? CRAG_MAD_DREP
						       : CRAG_MAD_REJ,
		.transaction = mad->transaction,
		.service_id = mad->service_id,
		.sender_id = mad->receiver_id,
		.receiver_id = mad->sender_id,
		.subject = mad->type == CRAG_MAD_REP ? CRAG_MAD_ABOUT_REP : CRAG_MAD_ABOUT_REQ,
		.status = status,
	};

	if (status)
		CM_COUNT(cm, cm_rejects_sent);
	crag_cm_send_on(cm, &message->path, 0, &answer);
}

void
crag_cm_send_mra(struct crag_cm_id *id, enum crag_mad_subject subject)
{
	struct crag_mad mra = crag_cm_draft(id, CRAG_MAD_MRA);

	mra.subject = subject;
	mra.sender_timeout = CM_SERVICE_TIME;
	crag_cm_tell(id, &mra);
}

struct crag_cm_id *
crag_cm_request_find(struct crag_cm *cm, const struct cm_message *message)
{
	CM_INDEX_FOREACH(entry, &cm->requests, message->mad.guid, message->mad.sender_id)
		if (crag_gid_equal(&entry->id->path.destination, &message->path.destination))
			return entry->id;
	return NULL;
}
