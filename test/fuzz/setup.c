/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes and connects objects by valid requests. */
#include <fcntl.h>

#include "client.h"

#define FIRST_PSN 0xfffff8 /* soon wraps */

static void
must(int status)
{
	require(!status, "valid request %u was refused: %s", reply.header.op, reply.body);
}

static uint32_t
handle_of(struct client *client, enum crag_kind kind)
{
	return newest(client, kind)->handle;
}

struct crag_mr_request
region_request(struct client *client, enum region region)
{
	static const uint32_t access[REGIONS] = {
		[REGION_MAPPED] = IBV_ACCESS_LOCAL_WRITE | CRAG_ACCESS_REMOTE | IBV_ACCESS_MW_BIND,
		[REGION_RELAYED] = IBV_ACCESS_LOCAL_WRITE | CRAG_ACCESS_REMOTE | IBV_ACCESS_MW_BIND,
		[REGION_LOCAL] = IBV_ACCESS_LOCAL_WRITE,
		[REGION_READ_ONLY] = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_MW_BIND,
	};
	const uint8_t *start = memory_region(&client->memory, region);

	return (struct crag_mr_request){
		.addr = (uintptr_t)start,
		.length = REGION_SIZE,
		.iova = (uintptr_t)start,
		.file_offset = start - client->memory.bytes,
		.pd = handle_of(client, CRAG_KIND_PD),
		.access = access[region],
		.flags = region == REGION_MAPPED ? CRAG_MR_MAPPED : CRAG_MR_RELAYED,
		.file = client->memory.id,
	};
}

void
setup_basics(struct client *client, uid_t user)
{
	client_connect(client, user);
	must(client_call(client, CRAG_OP_OPEN, NULL, 0, -1));
	must(client_call(client, CRAG_OP_OPEN_RELAY, NULL, 0, -1));
	must(client_call(client, CRAG_OP_ALLOC_PD, NULL, 0, -1));
	for (int region = 0; region < REGIONS; region++) {
		struct crag_mr_request request = region_request(client, region);

		must(client_call(client, CRAG_OP_REG_MR, &request, sizeof(request),
				 region == REGION_MAPPED ? client->memory.file : -1));
	}
	if (below(4) == 3)
		must(client_call(client, CRAG_OP_CREATE_CHANNEL, NULL, 0, -1));

	uint32_t entries = ONE_OF(64, 64, 64, 256, 4);

	must(CALL(client, CREATE_CQ, cq_request, entries, handle_of(client, CRAG_KIND_CHANNEL),
		  rarely() ? CRAG_CQ_TIMESTAMPS : 0));
}

void
setup_windows(struct client *client)
{
	uint32_t pd = handle_of(client, CRAG_KIND_PD);

	must(CALL(client, ALLOC_MW, mw_request, pd, IBV_MW_TYPE_2, 4));
	must(CALL(client, ALLOC_MW, mw_request, pd, IBV_MW_TYPE_1, 0));
}

struct crag_ah_attr
address_of(enum network network, const struct crag_gid *destination)
{
	struct crag_ah_attr attr = {
		.sgid_index = paths[network].gid_index, .is_global = 1, .port_num = 1};

	memcpy(attr.dgid, destination->raw, sizeof(attr.dgid));
	return attr;
}

struct crag_flow_request
flow_request(struct client *client, const struct thing *qp)
{
	struct crag_flow_request flow = {.qp = qp->handle, .queue_count = 2};

	flow.type = ONE_OF(IBV_FLOW_ATTR_NORMAL, IBV_FLOW_ATTR_SNIFFER);
	flow.flags = ONE_OF(0, IBV_FLOW_ATTR_FLAGS_DONT_TRAP);
	flow.hash_fields = take(1);
	flow.queues[0] = qp->handle;
	flow.queues[1] = client->things[CRAG_KIND_QP][0].type == IBV_QPT_RAW_PACKET
				 ? client->things[CRAG_KIND_QP][0].handle
				 : qp->handle;
	memset(flow.hash_key, 0x6d, sizeof(flow.hash_key));
	if (rarely())
		spoil(&flow.mask, sizeof(flow.mask));
	return flow;
}

static void
add_datagram_needs(struct client *client, const struct thing *qp)
{
	const struct course *path = &paths[qp->network];
	const struct crag_gid *destinations[] = {&path->own, &path->peer, &path->group};
	struct crag_mcast_request member = {.qp = qp->handle};
	/* Joining a group is slow. */
	bool joins = below(4) == 3;

	for (unsigned int i = 0; i < 2u + joins; i++)
		must(CALL(client, CREATE_AH, ah_request, handle_of(client, CRAG_KIND_PD),
			  address_of(qp->network, destinations[i])));
	memcpy(member.gid, path->group.raw, sizeof(member.gid));
	if (joins)
		must(client_call(client, CRAG_OP_ATTACH_MCAST, &member, sizeof(member), -1));
}

struct thing *
setup_qp(struct client *client, enum ibv_qp_type type, enum network network)
{
	bool is_raw = type == IBV_QPT_RAW_PACKET, is_target = type == IBV_QPT_XRC_RECV;
	uint32_t depth = ONE_OF(16, 16, 64, 2), pieces = ONE_OF(4, 4, 1, CRAG_MAX_SGE);
	struct crag_qp_request request = {
		.type = type,
		.pd = handle_of(client, CRAG_KIND_PD),
		.send_cq = handle_of(client, CRAG_KIND_CQ),
		.recv_cq = handle_of(client, CRAG_KIND_CQ),
		.caps = {depth, depth, pieces, pieces, 0},
		.max_tso_header = is_raw ? 128 : 0,
	};

	if (is_target) {
		must(CALL(client, OPEN_XRCD, xrcd_request, O_CREAT));
		request.xrcd = handle_of(client, CRAG_KIND_XRCD);
	}
	if (is_target || (!is_raw && below(4) == 3)) {
		must(CALL(client, CREATE_SRQ, srq_request, request.pd, request.xrcd,
			  request.recv_cq, depth, pieces));
		request.srq = handle_of(client, CRAG_KIND_SRQ);
	}
	must(client_call(client, CRAG_OP_CREATE_QP, &request, sizeof(request),
			 is_raw ? packet_socket : -1));

	struct thing *qp = newest(client, CRAG_KIND_QP);

	qp->network = network;
	/* As if the port were a NIC that sums and segments. */
	if (is_raw && below(2)) {
		crag0->shared.link.checksums = true;
		crag0->shared.link.tso_buffers = 8;
	}
	if (type == IBV_QPT_UD)
		add_datagram_needs(client, qp);
	if (is_raw) {
		struct crag_flow_request flow = flow_request(client, qp);

		must(client_call(client, CRAG_OP_CREATE_FLOW, &flow, sizeof(flow), -1));
	}
	return qp;
}

static uint32_t
needed(uint32_t type, enum ibv_qp_state state)
{
	const uint32_t peer = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	bool connected = type != IBV_QPT_UD, reliable = connected && type != IBV_QPT_UC;

	if (type == IBV_QPT_RAW_PACKET)
		return state == IBV_QPS_INIT ? IBV_QP_PORT : 0;
	if (state == IBV_QPS_INIT)
		return IBV_QP_PORT | IBV_QP_PKEY_INDEX |
		       (connected ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY);
	if (state == IBV_QPS_RTR && connected)
		return peer | (reliable ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0);
	if (state == IBV_QPS_RTS)
		return IBV_QP_SQ_PSN |
		       (reliable ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
					   IBV_QP_MAX_QP_RD_ATOMIC
				 : 0);
	return state == IBV_QPS_SQD ? IBV_QP_EN_SQD_ASYNC_NOTIFY : 0;
}

struct crag_modify_request
transition(const struct thing *qp, enum ibv_qp_state state, const struct thing *peer)
{
	const struct course *path = &paths[qp->network];
	struct crag_modify_request request = {
		.handle = qp->handle,
		.mask = IBV_QP_STATE | needed(qp->type, state),
		.sq_position = qp->sends.position,
		.rq_position = qp->receives.position,
		.attr = {.ah = address_of(qp->network, peer ? &path->own : &path->peer),
			 .state = state,
			 .path_mtu = IBV_MTU_256,
			 .qkey = QKEY,
			 .rq_psn = FIRST_PSN,
			 .sq_psn = FIRST_PSN,
			 .dest_qpn = peer ? peer->number : PEER_QPN,
			 .access = CRAG_ACCESS_REMOTE,
			 .port_num = 1,
			 .notify_drained = 1,
			 .max_rd_atomic = 4,
			 .max_dest_rd_atomic = 4,
			 .min_rnr_timer = 1,
			 .timeout = 8,
			 .retry_cnt = 7,
			 .rnr_retry = 7},
	};

	if (rarely()) {
		request.attr.path_mtu += below(5);
		request.attr.access &= take(1);
		request.attr.max_rd_atomic = request.attr.max_dest_rd_atomic = ONE_OF(0, 1, 3, 128);
		request.attr.timeout = below(32);
		request.attr.retry_cnt = request.attr.rnr_retry = below(8);
	}
	return request;
}

void
setup_connection(struct client *client, struct thing *qp, const struct thing *peer)
{
	for (int state = IBV_QPS_RESET; state <= IBV_QPS_RTS && qp->alive; state++) {
		struct crag_modify_request request = transition(qp, state, peer);

		must(client_call(client, CRAG_OP_MODIFY_QP, &request, sizeof(request), -1));
	}
	if (qp->alive && qp->type == IBV_QPT_RC && below(2))
		must(CALL(client, EXTEND_QP, extend_request, qp->handle, CRAG_QP_EXTENSIONS));
}
