/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The ways in which a connection ends, or fails to begin: rejection, disconnection, silence, the
 * loss of its address, and the destruction of its id.
 */
#include "roce/cm/private.h"

static bool
is_connecting(const struct crag_cm_id *id)
{
	return id->state >= CM_REQ_SENT && id->state < CM_ESTABLISHED;
}

/* Time-wait is for the packets of a QP that may have sent some. */
static void
finish(struct crag_cm_id *id)
{
	crag_cm_enter(id, id->state >= CM_REP_RECEIVED && id->state <= CM_DREQ_RECEIVED
				  ? CM_TIME_WAITING
				  : CM_CLOSED);
}

static struct crag_mad
draft_refusal(const struct crag_cm_id *id, enum crag_reject_reason reason)
{
	struct crag_mad mad =
		crag_cm_draft(id, cm_is_datagram(id) ? CRAG_MAD_SIDR_REP : CRAG_MAD_REJ);

	mad.status = cm_is_datagram(id) ? CRAG_SIDR_REJECTED : (unsigned int)reason;
	mad.subject = id->state == CM_REQ_RECEIVED   ? CRAG_MAD_ABOUT_REQ
		      : id->state == CM_REP_RECEIVED ? CRAG_MAD_ABOUT_REP
						     : CRAG_MAD_ABOUT_OTHER;
	/* The peer's ID may not be known, so it finds the request by this. */
	if (reason == CRAG_REJECT_TIMEOUT) {
		mad.guid = id->cm->host->guid;
		mad.info_size = sizeof(mad.guid);
	}
	return mad;
}

static void
send_refusal(struct crag_cm_id *id, const struct crag_mad *mad)
{
	CM_COUNT(id->cm, cm_rejects_sent);
	crag_cm_tell(id, mad);
	crag_cm_enter(id, CM_CLOSED);
}

void
crag_cm_send_rej(struct crag_cm_id *id, enum crag_reject_reason reason)
{
	struct crag_mad mad = draft_refusal(id, reason);

	send_refusal(id, &mad);
}

int
crag_cm_reject(struct crag_cm_id *id, const struct crag_cm_param *param)
{
	struct crag_mad mad =
		draft_refusal(id, param->reason ? param->reason : CRAG_REJECT_PROGRAM);

	if (!is_connecting(id) && id->state != CM_LOOKUP_RECEIVED)
		return CM_REFUSE(id, -EINVAL,
				 "the id has nothing to reject, or the peer has withdrawn it");

	int err = crag_cm_put_data(id, &mad, 0, param);

	if (!err)
		send_refusal(id, &mad);
	return err;
}

/*
 * A port that the same program is still connected to may be between two listeners, also of two port
 * spaces. perftest -R races its own server in that way, and crashes if it wins.
 */
bool
crag_cm_await_listener(struct crag_cm_id *id)
{
	const struct crag_cm_id *other;

	if (id->exchange.tries > CM_RELISTEN_TRIES)
		return false;
	LIST_FOREACH(other, &id->cm->ids, all)
		if (other->state == CM_ESTABLISHED && other->owner.client == id->owner.client &&
		    other->destination.port == id->destination.port &&
		    crag_gid_equal(&other->path.destination, &id->path.destination))
			return true;
	return false;
}

bool
crag_cm_on_rej(struct crag_cm_id *id, const struct cm_message *message)
{
	if (id->state == CM_DREQ_SENT)
		return crag_cm_on_drep(id, message);
	if (!is_connecting(id) && id->state != CM_ESTABLISHED)
		return false;
	CM_COUNT(id->cm, cm_rejects_received);
	if (id->state == CM_REQ_SENT && message->mad.status == CRAG_REJECT_NO_LISTENER &&
	    crag_cm_await_listener(id))
		return true;
	crag_cm_raise_with(id, RDMA_CM_EVENT_REJECTED, &message->mad);
	finish(id);
	return true;
}

static void
send_dreq(struct crag_cm_id *id)
{
	struct crag_mad dreq = crag_cm_draft(id, CRAG_MAD_DREQ);

	crag_cm_ask(id, CM_DREQ_SENT, &dreq);
}

void
crag_cm_repeat_dreqs(struct crag_cm *cm)
{
	struct crag_cm_id *id;

	LIST_FOREACH(id, &cm->ids, all) {
		if (id->state == CM_DREQ_SENT) {
			CM_COUNT(cm, cm_retries);
			crag_cm_repeat(id);
		}
	}
}

bool
crag_cm_is_disconnecting(const struct crag_cm *cm)
{
	const struct crag_cm_id *id;

	LIST_FOREACH(id, &cm->ids, all)
		if (id->state == CM_DREQ_SENT)
			return true;
	return false;
}

static void
send_drep(struct crag_cm_id *id)
{
	struct crag_mad drep = crag_cm_draft(id, CRAG_MAD_DREP);

	crag_cm_tell(id, &drep);
	finish(id);
}

/* As in Linux, this succeeds on any id that has had a peer. */
int
crag_cm_disconnect(struct crag_cm_id *id)
{
	if (id->state < CM_REQ_SENT)
		return CM_REFUSE(id, -EINVAL, "the id has never been connected");
	if (id->state == CM_ESTABLISHED || id->state == CM_REP_SENT)
		send_dreq(id);
	else if (id->state == CM_DREQ_RECEIVED)
		send_drep(id);
	return 0;
}

/* The DREP says that the QP has stopped, so it waits for the program to disconnect too. */
bool
crag_cm_on_dreq(struct crag_cm_id *id, const struct cm_message *message)
{
	if (message->mad.qpn != id->terms.qpn)
		return false;
	switch (id->state) {
	case CM_REP_SENT:
	case CM_ESTABLISHED:
	case CM_DREQ_SENT:
		id->exchange.transaction = message->mad.transaction;
		crag_cm_raise(id, RDMA_CM_EVENT_DISCONNECTED, 0);
		if (id->state == CM_DREQ_SENT)
			send_drep(id);
		else
			crag_cm_enter(id, CM_DREQ_RECEIVED);
		return true;
	case CM_DREQ_RECEIVED:
		CM_COUNT(id->cm, cm_duplicates);
		return true;
	case CM_TIME_WAITING:
	case CM_CLOSED:
		CM_COUNT(id->cm, cm_duplicates);
		crag_cm_turn_away(id->cm, message, 0);
		return true;
	default:
		return false;
	}
}

bool
crag_cm_on_drep(struct crag_cm_id *id, const struct cm_message *message)
{
	(void)message;
	/* When both sides disconnect at once, each has ended by the other's DREQ. */
	if (id->state != CM_DREQ_SENT)
		return id->state == CM_TIME_WAITING;
	crag_cm_raise(id, RDMA_CM_EVENT_DISCONNECTED, 0);
	finish(id);
	return true;
}

bool
crag_cm_claim_peer_qp(struct crag_cm_id *id, uint64_t guid, uint32_t qpn)
{
	/* Only the peer itself can show that its connection is stale. */
	CM_INDEX_FOREACH(entry, &id->cm->peer_qps, guid, qpn) {
		if (crag_gid_equal(&entry->id->path.destination, &id->path.destination)) {
			CM_COUNT(id->cm, cm_stale_connections);
			crag_cm_disconnect(entry->id);
			return false;
		}
	}
	id->terms.peer_qpn = qpn;
	crag_cm_index_add(&id->cm->peer_qps, &id->by_peer_qp, id, guid, qpn);
	return true;
}

/* Tells the peer that the program has left, in whatever way the state calls for. */
static void
hang_up(struct crag_cm_id *id)
{
	if (id->state == CM_REQ_SENT)
		crag_cm_send_rej(id, CRAG_REJECT_TIMEOUT);
	else if (is_connecting(id) || id->state == CM_LOOKUP_RECEIVED)
		crag_cm_send_rej(id, CRAG_REJECT_PROGRAM);
	else if (id->state == CM_LOOKUP_SENT)
		crag_cm_enter(id, CM_CLOSED);
	else if (id->state >= CM_ESTABLISHED)
		crag_cm_disconnect(id);
}

void
crag_cm_give_up(struct crag_cm_id *id, int status)
{
	if (is_connecting(id)) {
		crag_cm_raise(id, RDMA_CM_EVENT_UNREACHABLE, status);
		crag_cm_send_rej(id, CRAG_REJECT_TIMEOUT);
	} else if (id->state == CM_LOOKUP_SENT) {
		crag_cm_raise(id, RDMA_CM_EVENT_UNREACHABLE, status);
		finish(id);
	} else if (id->state == CM_ESTABLISHED || id->state == CM_DREQ_SENT) {
		crag_cm_raise(id, RDMA_CM_EVENT_DISCONNECTED, status);
		finish(id);
	}
}

static void
abandon(struct crag_cm_id *id)
{
	struct crag_cm *cm = id->cm;

	if (id->state == CM_RESOLVING)
		crag_cm_resolve_end(id, -ECANCELED);
	crag_cm_groups_leave(id);
	hang_up(id);
	crag_cm_port_give(id);
	for (struct crag_cm_notice *notice = TAILQ_FIRST(&id->notices), *next; notice;
	     notice = next) {
		next = TAILQ_NEXT(notice, of_id);
		crag_cm_notice_drop(notice);
	}
	if (!id->timer.place) {
		crag_cm_id_free(id);
		return;
	}
	id->channel = NULL;
	id->owner = (struct crag_cm_owner){0};
	TAILQ_INSERT_TAIL(&cm->orphans, id, queue);
	if (++cm->orphan_count > CM_MAX_ORPHANS)
		crag_cm_id_free(TAILQ_FIRST(&cm->orphans));
}

void
crag_cm_id_destroy(struct crag_cm_id *id)
{
	for (struct crag_cm_id *request = TAILQ_FIRST(&id->unclaimed), *next; request;
	     request = next) {
		next = TAILQ_NEXT(request, queue);
		crag_cm_id_claim(request);
		abandon(request);
	}
	abandon(id);
}

/* A last DREQ goes from the lost address by its old hop, or the peer would wait for ever. */
static void
lose_address(struct crag_cm_id *id)
{
	id->address_lost = true;
	if (id->state == CM_RESOLVING) {
		crag_cm_resolve_end(id, -EADDRNOTAVAIL);
		return;
	}
	if (id->state == CM_ESTABLISHED && id->last_hop) {
		struct crag_mad dreq = crag_cm_draft(id, CRAG_MAD_DREQ);

		crag_cm_send_on(id->cm, &id->path, id->last_hop, &dreq);
	}
	if (id->state != CM_CLOSED && id->state != CM_TIME_WAITING)
		crag_cm_raise(id, RDMA_CM_EVENT_ADDR_CHANGE, 0);
	crag_cm_give_up(id, -EADDRNOTAVAIL);
}

void
crag_cm_gids_changed(struct crag_cm *cm)
{
	struct crag_cm_id *id;

	LIST_FOREACH(id, &cm->ids, all) {
		const struct crag_net_gid *source = &id->path.source;

		if (!id->has_device)
			continue;

		int index = crag_cm_gid_find(cm, &source->gid, source->ifindex, source->roce_v1);

		if (index >= 0)
			crag_cm_use_gid(id, index);
		else if (!id->address_lost)
			lose_address(id);
	}
}
