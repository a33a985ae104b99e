/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks a message's form and passes it to its handler. */
#include "abi/cm.h"
#include "daemon/session/private.h"

static const struct crag_op_handler *
find_operation(const struct crag_device *device, unsigned int op)
{
	CRAG_MODULE_FOREACH(module, device)
		if (op < CRAG_OP_END && module->operations[op].handler)
			return &module->operations[op];
	return NULL;
}

static int
serve(struct crag_client_request *request, const struct crag_msg_header *header,
      const struct crag_op_handler *operation)
{
	if (header->version != CRAG_ABI_VERSION && header->op != CRAG_OP_RESTART)
		return crag_refuse(request, -EOPNOTSUPP,
				   "the library and the daemon come from different installations "
				   "(protocol %u, "
				   "but cragd " CRAG_VERSION
				   " speaks %u): install them together, then restart "
				   "cragd and the program",
				   header->version, CRAG_ABI_VERSION);
	if (!operation)
		return crag_refuse(request, -EOPNOTSUPP, "there is no operation %u", header->op);
	if (!operation->without_context && !request->client->opened)
		return crag_refuse(request, -EINVAL, "open the device first");
	return operation->handler(request);
}

void
crag_dispatch(struct crag_client *client, struct crag_msg *msg, bool resumed,
	      struct crag_msg *reply)
{
	struct crag_client_request request = {
		.device = client->device,
		.client = client,
		.op = msg->header.op,
		.body = msg->body,
		.fds = &msg->fds,
		.reply = reply->body,
		.resumed = resumed,
	};

	*reply = (struct crag_msg){.header = {.version = CRAG_ABI_VERSION, .op = msg->header.op}};

	const struct crag_op_handler *operation = find_operation(client->device, msg->header.op);
	int err = serve(&request, &msg->header, operation);

	if (!err) {
		reply->header.size = operation->reply_size;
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
