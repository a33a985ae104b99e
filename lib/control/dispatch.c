/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks a message's form and passes it to its handler. */
#include <fcntl.h>

#include "abi/cm.h"
#include "abi/memory.h"
#include "abi/monitor.h"
#include "abi/raw.h"
#include "control/object.h"

struct operation {
	crag_handler *handler;
	uint16_t request_size;
	uint16_t reply_size;
};

#define SIZE(name) sizeof(struct crag_##name)

static const struct operation operations[CRAG_OP_END] = {
	[CRAG_OP_QUERY_DEVICE] = {crag_on_query_device, 0, SIZE(device_reply)},
	[CRAG_OP_QUERY_PORT] = {crag_on_query_port, 0, SIZE(port_reply)},
	[CRAG_OP_QUERY_GID] = {crag_on_query_gid, SIZE(index_request), SIZE(gid_reply)},
	[CRAG_OP_STATUS] = {crag_on_status, 0, 0},
	[CRAG_OP_STATS] = {crag_on_stats, 0, 0},
	[CRAG_OP_CENSUS] = {crag_on_census, SIZE(census_cursor), SIZE(census_reply)},
	[CRAG_OP_CAPTURE] = {crag_on_capture, SIZE(capture_request), SIZE(capture_reply)},
	[CRAG_OP_CAPTURE_END] = {crag_on_capture_end, 0, 0},
	[CRAG_OP_OPEN] = {crag_on_open, 0, SIZE(open_reply)},
	[CRAG_OP_OPEN_ALARM] = {crag_on_open_alarm, 0, 0},
	[CRAG_OP_MAP_ARENA] = {crag_on_map_arena, SIZE(index_request), SIZE(arena_reply)},
	[CRAG_OP_DESTROY] = {crag_on_destroy, SIZE(destroy_request), 0},
	[CRAG_OP_ALLOC_PD] = {crag_on_alloc_pd, 0, SIZE(handle_reply)},
	[CRAG_OP_REG_MR] = {crag_on_reg_mr, SIZE(mr_request), SIZE(key_reply)},
	[CRAG_OP_REREG_MR] = {crag_on_rereg_mr, SIZE(mr_request), SIZE(key_reply)},
	[CRAG_OP_MAP_PIECE] = {crag_on_map_piece, SIZE(piece_request), 0},
	[CRAG_OP_ASK_TO_PIN] = {crag_on_ask_to_pin, SIZE(size_request), 0},
	[CRAG_OP_LEND_BANK] = {crag_on_lend_bank, SIZE(bank_request), SIZE(bank_reply)},
	[CRAG_OP_OPEN_RELAY] = {crag_on_open_relay, 0, SIZE(relay_reply)},
	[CRAG_OP_ALLOC_MW] = {crag_on_alloc_mw, SIZE(mw_request), SIZE(key_reply)},
	[CRAG_OP_CREATE_CHANNEL] = {crag_on_create_channel, 0, SIZE(handle_reply)},
	[CRAG_OP_CREATE_CQ] = {crag_on_create_cq, SIZE(cq_request), SIZE(cq_reply)},
	[CRAG_OP_RESIZE_CQ] = {crag_on_resize_cq, SIZE(resize_request), SIZE(cq_reply)},
	[CRAG_OP_CREATE_QP] = {crag_on_create_qp, SIZE(qp_request), SIZE(qp_reply)},
	[CRAG_OP_MODIFY_QP] = {crag_on_modify_qp, SIZE(modify_request), 0},
	[CRAG_OP_QUERY_QP] = {crag_on_query_qp, SIZE(index_request), SIZE(qp_attr)},
	[CRAG_OP_EXTEND_QP] = {crag_on_extend_qp, SIZE(extend_request), 0},
	[CRAG_OP_CREATE_SRQ] = {crag_on_create_srq, SIZE(srq_request), SIZE(srq_reply)},
	[CRAG_OP_ARM_SRQ] = {crag_on_arm_srq, SIZE(srq_limit), 0},
	[CRAG_OP_QUERY_SRQ] = {crag_on_query_srq, SIZE(index_request), SIZE(srq_limit)},
	[CRAG_OP_CREATE_AH] = {crag_on_create_ah, SIZE(ah_request), SIZE(ah_reply)},
	[CRAG_OP_OPEN_XRCD] = {crag_on_open_xrcd, SIZE(xrcd_request), SIZE(handle_reply)},
	[CRAG_OP_OPEN_QP] = {crag_on_open_qp, SIZE(open_qp_request), SIZE(qp_reply)},
	[CRAG_OP_ATTACH_MCAST] = {crag_on_attach_mcast, SIZE(mcast_request), 0},
	[CRAG_OP_DETACH_MCAST] = {crag_on_detach_mcast, SIZE(mcast_request), 0},
	[CRAG_OP_CREATE_FLOW] = {crag_on_create_flow, SIZE(flow_request), SIZE(handle_reply)},
	[CRAG_OP_CM_CREATE_CHANNEL] = {crag_on_cm_create_channel, 0, SIZE(handle_reply)},
	[CRAG_OP_CM_CREATE_ID] = {crag_on_cm_create_id, SIZE(cm_create_request),
				  SIZE(handle_reply)},
	[CRAG_OP_CM_BIND] = {crag_on_cm_call, SIZE(cm_bind_request), SIZE(cm_info)},
	[CRAG_OP_CM_RESOLVE_ADDR] = {crag_on_cm_call, SIZE(cm_resolve_request), SIZE(cm_info)},
	[CRAG_OP_CM_RESOLVE_ROUTE] = {crag_on_cm_call, SIZE(index_request), 0},
	[CRAG_OP_CM_QUERY] = {crag_on_cm_call, SIZE(index_request), SIZE(cm_info)},
	[CRAG_OP_CM_LISTEN] = {crag_on_cm_call, SIZE(cm_listen_request), SIZE(cm_info)},
	[CRAG_OP_CM_CONNECT] = {crag_on_cm_call, SIZE(cm_param_request), 0},
	[CRAG_OP_CM_ACCEPT] = {crag_on_cm_call, SIZE(cm_param_request), 0},
	[CRAG_OP_CM_REJECT] = {crag_on_cm_call, SIZE(cm_param_request), 0},
	[CRAG_OP_CM_ESTABLISH] = {crag_on_cm_call, SIZE(index_request), 0},
	[CRAG_OP_CM_NOTIFY] = {crag_on_cm_call, SIZE(index_request), 0},
	[CRAG_OP_CM_DISCONNECT] = {crag_on_cm_call, SIZE(index_request), 0},
	[CRAG_OP_CM_QP_ATTR] = {crag_on_cm_call, SIZE(cm_qp_attr_request), SIZE(cm_qp_attr_reply)},
	[CRAG_OP_CM_SET_OPTION] = {crag_on_cm_call, SIZE(cm_option_request), 0},
	[CRAG_OP_CM_MIGRATE] = {crag_on_cm_migrate, SIZE(cm_migrate_request), 0},
	[CRAG_OP_CM_JOIN] = {crag_on_cm_call, SIZE(cm_group_request), 0},
	[CRAG_OP_CM_LEAVE] = {crag_on_cm_call, SIZE(cm_group_request), 0},
	[CRAG_OP_CM_GET_EVENT] = {crag_on_cm_get_event, SIZE(cm_get_event_request), SIZE(cm_event)},
};

int
crag_reply_share(struct crag_request *request, int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (copy < 0)
		return -errno;
	request->reply_fds.fd[request->reply_fds.count++] = copy;
	return 0;
}

/* The connection manager's objects need none, nor does the operator. */
static bool
needs_context(const struct crag_request *request)
{
	if (request->op >= CRAG_OP_CENSUS && request->op <= CRAG_OP_CAPTURE_END)
		return false;
	if (request->op == CRAG_OP_DESTROY)
		return ((const struct crag_destroy_request *)request->body)->kind <
		       CRAG_KIND_CM_CHANNEL;
	return request->op > CRAG_OP_OPEN &&
	       (request->op < CRAG_OP_CM_CREATE_CHANNEL || request->op > CRAG_OP_CM_GET_EVENT);
}

static int
serve(struct crag_request *request, const struct crag_msg *msg)
{
	const struct crag_msg_header *header = &msg->header;
	bool known = header->op < CRAG_OP_END && operations[header->op].handler;

	if (header->version != CRAG_ABI_VERSION)
		return crag_refuse(
			request, -EOPNOTSUPP,
			"the library is %s than the daemon: it speaks version %u of the protocol, "
			"and cragd " CRAG_VERSION " version %u: take both from the same "
			"installation, and restart them",
			header->version > CRAG_ABI_VERSION ? "newer" : "older", header->version,
			CRAG_ABI_VERSION);
	for (uint32_t i = known ? operations[header->op].request_size : 0;
	     known && i < header->size; i++)
		known = !msg->body[i];
	if (!known)
		return crag_refuse(request, -EOPNOTSUPP,
				   "the library is newer than the daemon (" CRAG_VERSION
				   "): restart cragd from the same installation");
	if (needs_context(request) && !request->client->opened)
		return crag_refuse(request, -EINVAL, "open the device first");
	return operations[header->op].handler(request);
}

void
crag_dispatch(struct crag_client *client, struct crag_msg *msg, bool resumed,
	      struct crag_msg *reply)
{
	struct crag_request request = {
		.daemon = client->daemon,
		.client = client,
		.op = msg->header.op,
		.body = msg->body,
		.fds = &msg->fds,
		.reply = reply->body,
		.resumed = resumed,
	};

	*reply = (struct crag_msg){.header = {.version = CRAG_ABI_VERSION, .op = msg->header.op}};

	int err = serve(&request, msg);

	if (!err) {
		reply->header.size = operations[msg->header.op].reply_size;
		reply->fds = request.reply_fds;
		return;
	}
	crag_fds_close(&request.reply_fds);
	reply->header.status = err;
	reply->header.size = snprintf((char *)reply->body, sizeof(reply->body), "%s",
				      request.why[0] ? request.why : strerror(-err));
	/* These are answers, not faults: an unused GID, no event, and so on. */
	if (err != -ENODATA && err != -EAGAIN && err != -EISCONN && err != CRAG_CM_FOREIGN &&
	    err != CRAG_DEFER && !request.over_quota)
		crag_log_within(&client->account->log, "refused %s (pid %d): %s", client->name,
				client->pid, reply->body);
}
