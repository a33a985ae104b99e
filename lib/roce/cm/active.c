/* SPDX-License-Identifier: BSD-3-Clause */
/* The side that connects, or that looks up a datagram service. */
#include "roce/cm/extensions.h"
#include "roce/cm/private.h"

#define PERMISSIVE_LIDS 0xffffffff

static void
describe_connection(struct crag_cm_id *id, struct crag_mad *req, const struct crag_cm_param *param)
{
	const struct crag_cm_path *path = &id->path;
	bool xrc = id->qp_type == IBV_QPT_XRC_SEND;

	crag_cm_index_add(&id->cm->own_qps, &id->by_own_qp, id, 0, id->terms.qpn);
	req->guid = id->cm->host->guid;
	req->qpn = id->terms.qpn;
	req->qkey = cm_extensions_encode(cm_extensions_possible(id));
	req->psn = id->terms.receive_psn;
	req->responder_resources = cm_min(param->responder_resources, CRAG_MAX_RD_ATOMIC);
	req->initiator_depth = cm_min(param->initiator_depth, CRAG_MAX_RD_ATOMIC);
	req->flow_control = !!param->flow_control;
	req->retry_count = id->terms.retry_count = cm_min(param->retry_count, 7);
	req->rnr_retry_count = cm_min(param->rnr_retry_count, 7);
	req->srq = !!param->srq;
	req->transport = xrc			     ? CRAG_MAD_EXTENDED
			 : id->qp_type == IBV_QPT_UC ? CRAG_MAD_UC
						     : CRAG_MAD_RC;
	req->extended_transport = xrc;
	req->receiver_timeout = req->sender_timeout = CM_RESPONSE_TIME;
	req->cm_retries = CM_RETRIES;
	req->mtu = id->terms.mtu;
	req->lids = PERMISSIVE_LIDS;
	req->sender_gid = path->source.gid;
	req->receiver_gid = path->destination;
	req->flow_label = path->flow_label;
	req->traffic_class = path->traffic_class;
	req->hop_limit = CRAG_CM_HOP_LIMIT;
	req->sl = path->sl;
	req->ack_timeout = id->terms.ack_timeout;
}

int
crag_cm_connect(struct crag_cm_id *id, const struct crag_cm_param *param)
{
	struct crag_mad mad =
		crag_cm_draft(id, cm_is_datagram(id) ? CRAG_MAD_SIDR_REQ : CRAG_MAD_REQ);

	if (id->state != CM_ROUTE_RESOLVED)
		return CM_REFUSE(id, -EINVAL, "an id connects once, after ROUTE_RESOLVED");
	if (id->address_lost)
		return CM_REFUSE(id, -EADDRNOTAVAIL, "the id's address has been removed");
	if (crag_gid_is_multicast(&id->path.destination))
		return CM_REFUSE(id, -EINVAL, "a multicast address is joined, not connected to");

	int err = crag_cm_put_data(id, &mad, CRAG_MAD_IP_HEADER_SIZE, param);

	if (err)
		return err;
	crag_cm_exchange_open(id);
	id->terms.qpn = param->qpn & CRAG_24_BITS;
	id->exchange.discovering = id->options.roce_version == CRAG_CM_ROCE_DISCOVER;
	mad.transaction = id->exchange.transaction;
	mad.sender_id = id->local_id;
	mad.pkey = CRAG_PKEY;
	crag_mad_put_ip_header(&mad, &(struct crag_mad_ip_header){id->source.ip, id->destination.ip,
								  id->source.port});
	if (!cm_is_datagram(id))
		describe_connection(id, &mad, param);
	crag_cm_ask(id, cm_is_datagram(id) ? CM_LOOKUP_SENT : CM_REQ_SENT, &mad);
	return 0;
}

static void
take_rep(struct crag_cm_id *id, struct crag_mad rep)
{
	struct cm_terms *terms = &id->terms;

	if (id->qp_type == IBV_QPT_XRC_SEND)
		rep.qpn = rep.xrc_qpn;
	id->peer_id = rep.sender_id;
	crag_cm_enter(id, CM_REP_RECEIVED);
	if (!crag_cm_claim_peer_qp(id, rep.guid, rep.qpn)) {
		crag_cm_send_rej(id, CRAG_REJECT_STALE);
		crag_cm_raise(id, RDMA_CM_EVENT_REJECTED, CRAG_REJECT_STALE);
		return;
	}
	terms->send_psn = rep.psn;
	terms->responder_resources = cm_min(rep.initiator_depth, CRAG_MAX_RD_ATOMIC);
	terms->initiator_depth = cm_min(rep.responder_resources, CRAG_MAX_RD_ATOMIC);
	terms->rnr_retry_count = rep.rnr_retry_count;
	/* Before the QP can reach RTR, since the peer may be using them already. */
	cm_extensions_start(id, cm_extensions_decode(id, &rep));
	crag_cm_raise_with(id, RDMA_CM_EVENT_CONNECT_RESPONSE, &rep);
}

bool
crag_cm_on_rep(struct crag_cm_id *id, const struct cm_message *message)
{
	if (id->state == CM_REQ_SENT) {
		take_rep(id, message->mad);
		return true;
	}
	/* Only a passive id is listed by its request, and none of those has asked for a REP. */
	if (id->by_request.id || cm_is_datagram(id))
		return false;
	CM_COUNT(id->cm, cm_duplicates);
	if (id->state == CM_REP_RECEIVED)
		crag_cm_send_mra(id, CRAG_MAD_ABOUT_REP);
	else if (id->exchange.type == CRAG_MAD_RTU || id->exchange.type == CRAG_MAD_REJ)
		crag_cm_repeat(id);
	return true;
}

int
crag_cm_establish(struct crag_cm_id *id)
{
	struct crag_mad rtu = crag_cm_draft(id, CRAG_MAD_RTU);

	if (id->state != CM_REP_RECEIVED)
		return CM_REFUSE(
			id, -EINVAL,
			"the id has no CONNECT_RESPONSE to confirm, or the peer has withdrawn it");
	CM_HOST(id->cm, adopt, id->owner.client, id->terms.qpn, id->service_id, false);
	crag_cm_enter(id, CM_ESTABLISHED);
	CM_COUNT(id->cm, cm_established);
	crag_cm_tell(id, &rtu);
	return 0;
}

bool
crag_cm_on_sidr_rep(struct crag_cm_id *id, const struct cm_message *message)
{
	const struct crag_mad *rep = &message->mad;

	if (id->state != CM_LOOKUP_SENT)
		return false;
	if (rep->status == CRAG_SIDR_NO_LISTENER && crag_cm_await_listener(id))
		return true;

	struct crag_cm_notice *notice = crag_cm_raise_with(
		id, rep->status ? RDMA_CM_EVENT_UNREACHABLE : RDMA_CM_EVENT_ESTABLISHED, rep);

	if (notice && !rep->status) {
		notice->event.ud = crag_cm_ah_attr(&id->path);
		id->terms.peer_qpn = rep->qpn;
		CM_HOST(id->cm, adopt, id->owner.client, id->terms.qpn, id->service_id, false);
	}
	crag_cm_enter(id, CM_CLOSED);
	return true;
}
