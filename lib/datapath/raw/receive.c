/* SPDX-License-Identifier: BSD-3-Clause */
/* Steers frames that are not RoCE to raw packet QPs. */
#include <rte_thash.h>

#include "datapath/raw/inet.h"
#include "datapath/raw/raw.h"
#include "roce/core/recv_cqe.h"
#include "roce/sched/deliver.h"

#define FLOW_LABEL_MASK 0xfffff

static void
read_network(const uint8_t *ip, uint8_t version, struct crag_flow_fields *fields)
{
	if (version == 4) {
		fields->traffic_class = ip[1];
		fields->ip_flags = ip[6] >> 5;
		fields->hop_limit = ip[8];
		memcpy(fields->src_ip, ip + 12, 4);
		memcpy(fields->dst_ip, ip + 16, 4);
	} else {
		fields->traffic_class = crag_get16(ip) >> 4;
		fields->flow_label = htobe32(crag_get32(ip) & FLOW_LABEL_MASK);
		fields->hop_limit = ip[7];
		memcpy(fields->src_ip, ip + 8, 16);
		memcpy(fields->dst_ip, ip + 24, 16);
	}
}

static void
read_fields(const uint8_t *frame, const struct crag_inet *inet, struct crag_flow_fields *fields)
{
	*fields =
		(struct crag_flow_fields){.ip_version = inet->version, .protocol = inet->protocol};
	memcpy(fields->dst_mac, frame, 6);
	memcpy(fields->src_mac, frame + 6, 6);
	memcpy(&fields->ether_type, frame + inet->l3 - 2, 2);
	if (inet->l3 > CRAG_ETH_LEN)
		memcpy(&fields->vlan_tag, frame + CRAG_ETH_LEN, 2);
	if (inet->version)
		read_network(frame + inet->l3, inet->version, fields);
	if (inet->payload) {
		fields->port_protocol = inet->protocol;
		memcpy(&fields->src_port, frame + inet->l4, 2);
		memcpy(&fields->dst_port, frame + inet->l4 + 2, 2);
	}
}

static bool
matches(const struct crag_flow *flow, const struct crag_flow_fields *fields)
{
	const uint8_t *have = (const uint8_t *)fields, *mask = (const uint8_t *)&flow->mask,
		      *want = (const uint8_t *)&flow->value;
	uint8_t differences = 0;

	for (size_t i = 0; i < sizeof(*fields); i++)
		differences |= (have[i] & mask[i]) ^ want[i];
	return !differences;
}

/* The Toeplitz hash of the chosen fields, in the order that NICs take them in. */
static uint32_t
hash_of(const struct crag_flow *flow, const struct crag_flow_fields *fields)
{
	bool v4 = fields->ip_version == 4, v6 = fields->ip_version == 6;
	bool tcp = fields->port_protocol == IPPROTO_TCP, udp = fields->port_protocol == IPPROTO_UDP;
	const struct {
		const void *bytes;
		unsigned int size;
		uint32_t chosen_by;
	} inputs[] = {
		{fields->src_ip, v4 ? 4 : 16,
		 v4 * IBV_RX_HASH_SRC_IPV4 | v6 * IBV_RX_HASH_SRC_IPV6},
		{fields->dst_ip, v4 ? 4 : 16,
		 v4 * IBV_RX_HASH_DST_IPV4 | v6 * IBV_RX_HASH_DST_IPV6},
		{&fields->src_port, 2,
		 tcp * IBV_RX_HASH_SRC_PORT_TCP | udp * IBV_RX_HASH_SRC_PORT_UDP},
		{&fields->dst_port, 2,
		 tcp * IBV_RX_HASH_DST_PORT_TCP | udp * IBV_RX_HASH_DST_PORT_UDP},
	};
	/* Zeros behind the last field do not change the hash. */
	uint32_t tuple[RTE_THASH_V6_L4_LEN] = {0};
	uint8_t *end = (uint8_t *)tuple;

	for (size_t i = 0; i < RTE_DIM(inputs); i++)
		if (flow->hash_fields & inputs[i].chosen_by)
			end = mempcpy(end, inputs[i].bytes, inputs[i].size);
	for (size_t i = 0; i < RTE_DIM(tuple); i++)
		tuple[i] = be32toh(tuple[i]);
	return rte_softrss(tuple, RTE_DIM(tuple), flow->hash_key);
}

static void
deliver(struct crag_qp *qp, const struct crag_packet *packet, uint8_t flags)
{
	uint32_t length = packet->size;
	struct crag_worker *worker = qp->worker;
	struct crag_responder *resp = &qp->resp;

	if (qp->state < IBV_QPS_RTR || qp->state == IBV_QPS_ERR || resp->fault.cause) {
		CRAG_COUNT(worker, drop_qp_state);
		return;
	}
	if (!crag_receive_hold(qp, qp->rq)) {
		CRAG_COUNT(worker, out_of_buffer);
		return;
	}
	crag_qp_touch(qp);
	crag_traffic_add(&qp->rx, 1, length);
	if (length > resp->receive.room) {
		CRAG_COUNT(worker, resp_local_length_error);
		return;
	}

	struct crag_recv_cqe *recv_cqe = crag_recv_cqe_prepare(qp, qp->rq, packet, length);
	struct crag_fault_target on_fault = crag_responder_on_fault(qp, CRAG_REFUSE_RECEIVE_KEY);

	recv_cqe->solicited = false;
	recv_cqe->cqe.wc_flags = flags;
	crag_sgl_store(worker, crag_receive_sgl(qp, qp->rq, 0), packet->payload, length, &on_fault);
	CRAG_COUNT(worker, rx_raw_packets);
	crag_recv_cqe_commit(qp);
	resp->psn++;
}

static void
deliver_intact(struct crag_qp *qp, const struct crag_packet *packet)
{
	deliver(qp, packet, IBV_WC_IP_CSUM_OK);
}

static void
deliver_unverified(struct crag_qp *qp, const struct crag_packet *packet)
{
	deliver(qp, packet, 0);
}

CRAG_LAYOUT(crag_flow, CRAG_LINK(crag_flow, queues), CRAG_LINK(crag_flow, next));

void
crag_raw_carry(struct crag_image *image)
{
	CRAG_CARRY_FUNCTION(image, deliver_intact);
	CRAG_CARRY_FUNCTION(image, deliver_unverified);
}

struct crag_steering
crag_raw_receive(struct crag_worker *worker, const uint8_t *frame, uint32_t length, bool checked)
{
	struct crag_inet inet = crag_inet_dissect(frame, length);
	/* The queues take the frame as a packet that is all payload. */
	const struct crag_packet packet = {.l3 = frame,
					   .bth = frame,
					   .payload = frame,
					   .length = length - CRAG_ICRC_LEN,
					   .size = length};
	struct crag_steering steering = {0};
	struct crag_flow_fields fields;
	bool multicast = frame[0] & 1;
	uint32_t rank = 0;

	read_fields(frame, &inet, &fields);
	for (const struct crag_flow *flow = worker->shared->flows; flow; flow = flow->next) {
		if (steering.trapped && (!multicast || flow->rank != rank))
			break;
		if (!matches(flow, &fields))
			continue;

		struct crag_qp *qp =
			flow->queues[flow->queue_mask ? hash_of(flow, &fields) & flow->queue_mask
						      : 0];

		if (qp->worker != worker)
			steering.workers |= 1u << qp->worker->index;
		else if (checked ? crag_inet_whole(&inet, length)
				 : crag_inet_intact(frame, &inet, length))
			crag_qp_take(qp, &packet, deliver_intact);
		else
			crag_qp_take(qp, &packet, deliver_unverified);
		steering.trapped |= flow->traps;
		rank = flow->rank;
	}
	return steering;
}
