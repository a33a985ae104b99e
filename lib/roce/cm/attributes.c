/* SPDX-License-Identifier: BSD-3-Clause */
/* What programs and the operator are told about an id. */
#include "roce/cm/private.h"

uint8_t
crag_cm_port_mtu(struct crag_cm *cm)
{
	return __builtin_ctz(CM_HOST(cm, mtu) / 128);
}

struct crag_ah_attr
crag_cm_ah_attr(const struct crag_cm_path *path)
{
	struct crag_ah_attr attr = {
		.flow_label = path->flow_label,
		.sgid_index = path->index,
		.hop_limit = CRAG_CM_HOP_LIMIT,
		.traffic_class = path->traffic_class,
		.sl = path->sl,
		.is_global = 1,
		.port_num = 1,
	};

	memcpy(attr.dgid, path->destination.raw, sizeof(attr.dgid));
	return attr;
}

void
crag_cm_query(const struct crag_cm_id *id, struct crag_cm_info *info)
{
	const struct crag_cm_path *path = &id->path;

	*info = (struct crag_cm_info){
		.flags = (id->has_device ? CRAG_CM_HAS_DEVICE : 0) |
			 (id->has_path ? CRAG_CM_HAS_PATH : 0) |
			 (path->source.roce_v1 ? CRAG_CM_ROCE_V1 : 0),
		.flow_label = path->flow_label,
		.sgid_index = path->index,
		.hop_limit = CRAG_CM_HOP_LIMIT,
		.traffic_class = path->traffic_class,
		.sl = path->sl,
		.mtu = id->terms.mtu,
		/* An acknowledgement takes the way twice. */
		.packet_life_time = id->terms.ack_timeout ? id->terms.ack_timeout - 1 : 0,
	};
	crag_cm_address_write(&id->source, &info->source);
	crag_cm_address_write(&id->destination, &info->destination);
	memcpy(info->sgid, path->source.gid.raw, sizeof(info->sgid));
	memcpy(info->dgid, path->destination.raw, sizeof(info->dgid));
}

static bool
knows_peer(const struct crag_cm_id *id)
{
	return id->state >= CM_REQ_RECEIVED && id->state <= CM_ESTABLISHED;
}

static uint32_t
mask_for(const struct crag_cm_id *id, uint32_t state)
{
	bool responds = id->qp_type == IBV_QPT_RC || id->qp_type == IBV_QPT_XRC_RECV;
	bool requests = id->qp_type == IBV_QPT_RC || id->qp_type == IBV_QPT_XRC_SEND;

	if (state == IBV_QPS_INIT)
		return IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		       (cm_is_datagram(id) ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	if (cm_is_datagram(id))
		return state == IBV_QPS_RTS ? IBV_QP_SQ_PSN : 0;
	if (state == IBV_QPS_RTR)
		return IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		       (responds ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0);
	return IBV_QP_SQ_PSN | (responds || requests ? IBV_QP_TIMEOUT : 0) |
	       (requests ? IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC : 0);
}

int
crag_cm_qp_attr(const struct crag_cm_id *id, uint32_t state, struct crag_cm_qp_attr_reply *reply)
{
	const struct cm_terms *terms = &id->terms;

	if (state < IBV_QPS_INIT || state > IBV_QPS_RTS)
		return CM_REFUSE(id, -EINVAL, "an id has attributes only for INIT, RTR and RTS");
	if (!id->has_device)
		return CM_REFUSE(id, -EINVAL,
				 "the id has no device: bind it to an address, or resolve one");
	if (state != IBV_QPS_INIT && !cm_is_datagram(id) && !knows_peer(id))
		return CM_REFUSE(id, -EINVAL, "the id has no peer, or has lost it");
	reply->mask = IBV_QP_STATE | mask_for(id, state);
	/*
	 * min_rnr_timer is 0, the longest, as programs that count their RNR retries know it from
	 * Linux.
	 */
	reply->attr = (struct crag_qp_attr){
		.ah = crag_cm_ah_attr(&id->path),
		.state = state,
		.path_mtu = terms->mtu,
		.qkey = cm_is_datagram(id) ? RDMA_UDP_QKEY : 0,
		.rq_psn = terms->receive_psn,
		.sq_psn = terms->send_psn,
		.dest_qpn = terms->peer_qpn,
		.port_num = 1,
		.max_rd_atomic = terms->initiator_depth,
		.max_dest_rd_atomic = terms->responder_resources,
		.timeout = terms->ack_timeout,
		.retry_cnt = terms->retry_count,
		.rnr_retry = terms->rnr_retry_count,
	};
	if (knows_peer(id))
		reply->attr.access = IBV_ACCESS_REMOTE_WRITE |
				     (terms->responder_resources
					      ? IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC
					      : 0);
	return 0;
}

struct crag_cm_summary
crag_cm_summarize(const struct crag_cm_id *id)
{
	static const char *const states[] = {
		[CM_IDLE] = "idle",
		[CM_BOUND] = "bound",
		[CM_LISTENING] = "listening",
		[CM_RESOLVING] = "resolving",
		[CM_ADDR_RESOLVED] = "address_resolved",
		[CM_ROUTE_RESOLVED] = "route_resolved",
		[CM_REQ_SENT] = "req_sent",
		[CM_REQ_RECEIVED] = "req_received",
		[CM_REP_SENT] = "rep_sent",
		[CM_REP_RECEIVED] = "rep_received",
		[CM_ESTABLISHED] = "established",
		[CM_DREQ_SENT] = "dreq_sent",
		[CM_DREQ_RECEIVED] = "dreq_received",
		[CM_TIME_WAITING] = "time_wait",
		[CM_LOOKUP_SENT] = "sidr_req_sent",
		[CM_LOOKUP_RECEIVED] = "sidr_req_received",
		[CM_CLOSED] = "closed",
	};

	return (struct crag_cm_summary){
		.state = states[id->state],
		.port_space = id->port_space == RDMA_PS_TCP   ? "tcp"
			      : id->port_space == RDMA_PS_UDP ? "udp"
			      : id->port_space == RDMA_PS_IB  ? "ib"
							      : "ipoib",
		.qpn = id->terms.qpn,
		.peer_qpn = id->terms.peer_qpn,
	};
}
