/* SPDX-License-Identifier: BSD-3-Clause */
/* The side that listens: requests of both kinds, and the program's answer to them. */
#include "roce/cm/extensions.h"
#include "roce/cm/private.h"

static void
answer_again(struct crag_cm_id *id, const struct cm_message *message)
{
	uint8_t last = id->exchange.type;

	CM_COUNT(id->cm, cm_duplicates);
	if (id->state == CM_REQ_RECEIVED)
		crag_cm_send_mra(id, CRAG_MAD_ABOUT_REQ);
	else if (id->state == CM_REP_SENT || last == CRAG_MAD_REJ || last == CRAG_MAD_SIDR_REP)
		crag_cm_repeat(id);
	else if (id->state == CM_TIME_WAITING || id->state == CM_CLOSED)
		crag_cm_turn_away(id->cm, message,
				  cm_is_datagram(id) ? CRAG_SIDR_REJECTED : CRAG_REJECT_STALE);
}

/* The type of QP that would serve the request, or 0. */
static uint8_t
qp_type_for(const struct crag_mad *request)
{
	if (request->type == CRAG_MAD_SIDR_REQ)
		return IBV_QPT_UD;
	if (request->transport == CRAG_MAD_EXTENDED)
		return request->extended_transport == 1 ? IBV_QPT_XRC_RECV : 0;
	return request->transport == CRAG_MAD_RC   ? IBV_QPT_RC
	       : request->transport == CRAG_MAD_UC ? IBV_QPT_UC
						   : 0;
}

/* A peer must not reach, by naming it, a listener on the loopback or on another VLAN. */
static struct crag_cm_id *
find_listener(struct crag_cm *cm, const struct cm_message *message, const struct crag_gid *ip)
{
	const struct crag_net_gid *own = &message->path.source;
	struct cm_address address = crag_cm_address_of(ip, 0, own->ifindex);

	if (!message->local && crag_cm_gid_find(cm, ip, own->ifindex, own->roce_v1) < 0)
		return NULL;
	return crag_cm_listener_find(cm, message->mad.service_id, &address);
}

/* Returns the status to refuse the request with, or 0. */
static unsigned int
find_fault(const struct crag_cm_id *listener, const struct cm_message *message)
{
	const struct crag_mad *req = &message->mad;
	uint8_t type = qp_type_for(req);
	bool suits = listener && type && (!listener->qp_type || listener->qp_type == type);

	if (req->type == CRAG_MAD_SIDR_REQ)
		return suits ? 0 : CRAG_SIDR_NO_LISTENER;
	if (!suits)
		return listener ? CRAG_REJECT_TRANSPORT : CRAG_REJECT_NO_LISTENER;
	if (!crag_gid_equal(&req->receiver_gid, &message->path.source.gid) ||
	    !crag_gid_equal(&req->sender_gid, &message->path.destination))
		return CRAG_REJECT_GID;
	return req->mtu < IBV_MTU_256 || req->mtu > crag_cm_port_mtu(listener->cm) ? CRAG_REJECT_MTU
										   : 0;
}

static void
take_terms(struct crag_cm_id *id, const struct crag_mad *req)
{
	struct cm_terms *terms = &id->terms;

	id->path.flow_label = req->flow_label;
	id->path.traffic_class = req->traffic_class;
	id->path.sl = req->sl;
	terms->send_psn = req->psn;
	terms->extensions = cm_extensions_decode(id, req);
	terms->responder_resources = cm_min(req->initiator_depth, CRAG_MAX_RD_ATOMIC);
	terms->initiator_depth = cm_min(req->responder_resources, CRAG_MAX_RD_ATOMIC);
	terms->retry_count = req->retry_count;
	terms->rnr_retry_count = req->rnr_retry_count;
	terms->ack_timeout = req->ack_timeout;
	terms->mtu = req->mtu ? req->mtu : crag_cm_port_mtu(id->cm);
}

static void
inherit(struct crag_cm_id *id, const struct crag_cm_id *listener, const struct cm_message *message,
	const struct crag_mad_ip_header *header)
{
	const struct crag_mad *request = &message->mad;
	unsigned int ifindex = message->path.source.ifindex;

	id->owner = listener->owner;
	id->options = listener->options;
	id->port_space = listener->port_space;
	id->qp_type = qp_type_for(request);
	id->source = crag_cm_address_of(&header->destination, listener->source.port, ifindex);
	id->destination = crag_cm_address_of(&header->source, header->source_port, ifindex);
	id->path = message->path;
	id->has_device = true;
	id->service_id = request->service_id;
	id->peer_id = request->sender_id;
	id->state = cm_is_datagram(id) ? CM_LOOKUP_RECEIVED : CM_REQ_RECEIVED;
	crag_cm_exchange_open(id);
	id->exchange.transaction = request->transaction;
	take_terms(id, request);
	crag_cm_classify(id);
}

/* Returns false if the id is not to be. */
static bool
admit(struct crag_cm_id *id, struct crag_cm_id *listener, const struct cm_message *message)
{
	const struct crag_mad *request = &message->mad;
	struct crag_cm *cm = id->cm;

	if (CM_HOST(cm, hop_get, id->path.index, &id->path.destination, &id->hop)) {
		CM_COUNT(cm, drop_no_route);
		return false;
	}
	if (!cm_is_datagram(id) && !crag_cm_claim_peer_qp(id, request->guid, request->qpn)) {
		crag_cm_turn_away(cm, message, CRAG_REJECT_STALE);
		return false;
	}
	if (cm->host->hold_request && !CM_HOST(cm, hold_request, id->owner.client)) {
		CM_COUNT(cm, drop_mad_backlog);
		return false;
	}
	if (!crag_cm_raise_with(id, RDMA_CM_EVENT_CONNECT_REQUEST, request)) {
		if (cm->host->release_request)
			CM_HOST(cm, release_request, id->owner.client);
		CM_COUNT(cm, drop_mad_backlog);
		return false;
	}
	crag_cm_index_add(&cm->requests, &id->by_request, id, request->guid, request->sender_id);
	id->listener = listener;
	TAILQ_INSERT_TAIL(&listener->unclaimed, id, queue);
	listener->unclaimed_count++;
	cm->unclaimed_count++;
	return true;
}

void
crag_cm_on_request(struct crag_cm *cm, const struct cm_message *message)
{
	struct crag_cm_id *id = crag_cm_request_find(cm, message);
	struct crag_mad_ip_header header;

	if (id) {
		answer_again(id, message);
		return;
	}

	/* A service of another protocol than rdma_cm has no such header, and no listener here. */
	bool has_header = !crag_mad_get_ip_header(&message->mad, &header);
	struct crag_cm_id *listener =
		has_header ? find_listener(cm, message, &header.destination) : NULL;
	unsigned int fault = find_fault(listener, message);

	if (!has_header)
		CM_COUNT(cm, drop_mad_malformed);
	if (fault) {
		crag_cm_turn_away(cm, message, fault);
		return;
	}
	/* Beyond the backlog there is no answer, so that the peer tries again. */
	if (listener->unclaimed_count >= listener->backlog ||
	    cm->unclaimed_count >= CM_MAX_UNCLAIMED ||
	    !(id = crag_cm_id_alloc(cm, listener->channel))) {
		CM_COUNT(cm, drop_mad_backlog);
		return;
	}
	inherit(id, listener, message, &header);
	if (!admit(id, listener, message))
		crag_cm_id_free(id);
}

static void
describe_connection(struct crag_cm_id *id, struct crag_mad *rep, const struct crag_cm_param *param)
{
	struct cm_terms *terms = &id->terms;

	terms->responder_resources = cm_min(param->responder_resources, CRAG_MAX_RD_ATOMIC);
	terms->initiator_depth = cm_min(param->initiator_depth, CRAG_MAX_RD_ATOMIC);
	crag_cm_index_add(&id->cm->own_qps, &id->by_own_qp, id, 0, terms->qpn);
	rep->guid = id->cm->host->guid;
	rep->qpn = id->qp_type == IBV_QPT_XRC_RECV ? 0 : terms->qpn;
	rep->xrc_qpn = id->qp_type == IBV_QPT_XRC_RECV ? terms->qpn : 0;
	rep->psn = terms->receive_psn;
	rep->qkey = cm_extensions_encode(cm_extensions_start(id, terms->extensions));
	rep->responder_resources = terms->responder_resources;
	rep->initiator_depth = terms->initiator_depth;
	rep->ack_timeout = CM_ACK_DELAY;
	rep->flow_control = !!param->flow_control;
	rep->rnr_retry_count = cm_min(param->rnr_retry_count, 7);
	rep->srq = !!param->srq;
}

int
crag_cm_accept(struct crag_cm_id *id, const struct crag_cm_param *param)
{
	bool lookup = id->state == CM_LOOKUP_RECEIVED;
	struct crag_mad rep = crag_cm_draft(id, lookup ? CRAG_MAD_SIDR_REP : CRAG_MAD_REP);
	struct cm_terms *terms = &id->terms;

	if (!lookup && id->state != CM_REQ_RECEIVED)
		return CM_REFUSE(id, -EINVAL,
				 "the id has no request to accept, or the peer has withdrawn it");

	int err = crag_cm_put_data(id, &rep, 0, param);

	if (err)
		return err;
	terms->qpn = param->qpn & CRAG_24_BITS;
	CM_HOST(id->cm, adopt, id->owner.client, terms->qpn, id->service_id, !lookup);
	if (lookup) {
		rep.qpn = terms->qpn;
		rep.qkey = param->qkey ? param->qkey : RDMA_UDP_QKEY;
		crag_cm_tell(id, &rep);
		crag_cm_enter(id, CM_CLOSED);
		return 0;
	}
	describe_connection(id, &rep, param);
	crag_cm_ask(id, CM_REP_SENT, &rep);
	crag_cm_index_add(&id->cm->awaited_qps, &id->by_awaited_qp, id, terms->peer_qpn,
			  terms->qpn);
	return 0;
}

int
crag_cm_notify(struct crag_cm_id *id)
{
	if (id->state == CM_ESTABLISHED)
		return CM_REFUSE(id, -EISCONN, "the connection is already established");
	if (id->state != CM_REP_SENT)
		return CM_REFUSE(id, -EINVAL, "the id has accepted no connection");
	crag_cm_enter(id, CM_ESTABLISHED);
	CM_COUNT(id->cm, cm_established);
	crag_cm_raise(id, RDMA_CM_EVENT_ESTABLISHED, 0);
	return 0;
}

/* The first data often overtakes the RTU, which is then no surprise. */
bool
crag_cm_on_rtu(struct crag_cm_id *id, const struct cm_message *message)
{
	(void)message;
	return crag_cm_notify(id) != -EINVAL;
}

void
crag_cm_heard(struct crag_cm *cm, uint32_t qpn, uint32_t peer_qpn)
{
	const struct cm_entry *entry = crag_cm_index_first(&cm->awaited_qps, peer_qpn, qpn);

	if (entry)
		crag_cm_notify(entry->id);
}
