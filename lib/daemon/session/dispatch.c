/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks a message's form and passes it to its handler. */
#include <fcntl.h>

#include "abi/cm.h"
#include "abi/memory.h"
#include "abi/monitor.h"
#include "abi/raw.h"
#include "daemon/session/object.h"

struct operation {
	crag_handler *handler;
	uint16_t reply_size;
};

#define SIZE(name) sizeof(struct crag_##name)

static const struct operation operations[CRAG_OP_END] = {
	[CRAG_OP_QUERY_DEVICE] = {crag_on_query_device, SIZE(device_reply)},
	[CRAG_OP_QUERY_PORT] = {crag_on_query_port, SIZE(port_reply)},
	[CRAG_OP_QUERY_GID] = {crag_on_query_gid, SIZE(gid_reply)},
	[CRAG_OP_STATUS] = {crag_on_status, 0},
	[CRAG_OP_STATS] = {crag_on_stats, 0},
	[CRAG_OP_LISTING] = {crag_on_listing, SIZE(listing_reply)},
	[CRAG_OP_CAPTURE] = {crag_on_capture, SIZE(capture_reply)},
	[CRAG_OP_CAPTURE_END] = {crag_on_capture_end, 0},
	[CRAG_OP_OPEN] = {crag_on_open, SIZE(open_reply)},
	[CRAG_OP_OPEN_ALARM] = {crag_on_open_alarm, 0},
	[CRAG_OP_MAP_ARENA] = {crag_on_map_arena, SIZE(arena_reply)},
	[CRAG_OP_DESTROY] = {crag_on_destroy, 0},
	[CRAG_OP_ALLOC_PD] = {crag_on_alloc_pd, SIZE(handle_reply)},
	[CRAG_OP_REG_MR] = {crag_on_reg_mr, SIZE(key_reply)},
	[CRAG_OP_REREG_MR] = {crag_on_rereg_mr, SIZE(key_reply)},
	[CRAG_OP_MAP_PIECE] = {crag_on_map_piece, 0},
	[CRAG_OP_ASK_TO_PIN] = {crag_on_ask_to_pin, 0},
	[CRAG_OP_LEND_BANK] = {crag_on_lend_bank, SIZE(bank_reply)},
	[CRAG_OP_OPEN_RELAY] = {crag_on_open_relay, SIZE(relay_reply)},
	[CRAG_OP_ALLOC_MW] = {crag_on_alloc_mw, SIZE(key_reply)},
	[CRAG_OP_CREATE_CHANNEL] = {crag_on_create_channel, SIZE(handle_reply)},
	[CRAG_OP_CREATE_CQ] = {crag_on_create_cq, SIZE(cq_reply)},
	[CRAG_OP_RESIZE_CQ] = {crag_on_resize_cq, SIZE(cq_reply)},
	[CRAG_OP_CREATE_QP] = {crag_on_create_qp, SIZE(qp_reply)},
	[CRAG_OP_MODIFY_QP] = {crag_on_modify_qp, 0},
	[CRAG_OP_QUERY_QP] = {crag_on_query_qp, SIZE(qp_attr)},
	[CRAG_OP_EXTEND_QP] = {crag_on_extend_qp, 0},
	[CRAG_OP_CREATE_SRQ] = {crag_on_create_srq, SIZE(srq_reply)},
	[CRAG_OP_ARM_SRQ] = {crag_on_arm_srq, 0},
	[CRAG_OP_QUERY_SRQ] = {crag_on_query_srq, SIZE(srq_limit)},
	[CRAG_OP_CREATE_AH] = {crag_on_create_ah, SIZE(ah_reply)},
	[CRAG_OP_OPEN_XRCD] = {crag_on_open_xrcd, SIZE(handle_reply)},
	[CRAG_OP_OPEN_QP] = {crag_on_open_qp, SIZE(qp_reply)},
	[CRAG_OP_ATTACH_MCAST] = {crag_on_attach_mcast, 0},
	[CRAG_OP_DETACH_MCAST] = {crag_on_detach_mcast, 0},
	[CRAG_OP_CREATE_FLOW] = {crag_on_create_flow, SIZE(handle_reply)},
	[CRAG_OP_CM_CREATE_CHANNEL] = {crag_on_cm_create_channel, SIZE(handle_reply)},
	[CRAG_OP_CM_CREATE_ID] = {crag_on_cm_create_id, SIZE(handle_reply)},
	[CRAG_OP_CM_BIND] = {crag_on_cm_call, SIZE(cm_info)},
	[CRAG_OP_CM_RESOLVE_ADDR] = {crag_on_cm_call, SIZE(cm_info)},
	[CRAG_OP_CM_RESOLVE_ROUTE] = {crag_on_cm_call, 0},
	[CRAG_OP_CM_QUERY] = {crag_on_cm_call, SIZE(cm_info)},
	[CRAG_OP_CM_LISTEN] = {crag_on_cm_call, SIZE(cm_info)},
	[CRAG_OP_CM_CONNECT] = {crag_on_cm_call, 0},
	[CRAG_OP_CM_ACCEPT] = {crag_on_cm_call, 0},
	[CRAG_OP_CM_REJECT] = {crag_on_cm_call, 0},
	[CRAG_OP_CM_ESTABLISH] = {crag_on_cm_call, 0},
	[CRAG_OP_CM_NOTIFY] = {crag_on_cm_call, 0},
	[CRAG_OP_CM_DISCONNECT] = {crag_on_cm_call, 0},
	[CRAG_OP_CM_QP_ATTR] = {crag_on_cm_call, SIZE(cm_qp_attr_reply)},
	[CRAG_OP_CM_SET_OPTION] = {crag_on_cm_call, 0},
	[CRAG_OP_CM_MIGRATE] = {crag_on_cm_migrate, 0},
	[CRAG_OP_CM_JOIN] = {crag_on_cm_call, 0},
	[CRAG_OP_CM_LEAVE] = {crag_on_cm_call, 0},
	[CRAG_OP_CM_GET_EVENT] = {crag_on_cm_get_event, SIZE(cm_event)},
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
	if (request->op >= CRAG_OP_LISTING && request->op <= CRAG_OP_CAPTURE_END)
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

	if (header->version != CRAG_ABI_VERSION)
		return crag_refuse(request, -EOPNOTSUPP,
				   "the library and the daemon come from different installations "
				   "(protocol %u, "
				   "but cragd " CRAG_VERSION
				   " speaks %u): install them together, then restart "
				   "cragd and the program",
				   header->version, CRAG_ABI_VERSION);
	if (header->op >= CRAG_OP_END || !operations[header->op].handler)
		return crag_refuse(request, -EOPNOTSUPP, "there is no operation %u", header->op);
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
