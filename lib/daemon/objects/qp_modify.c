/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks a QP's transitions and attributes, and has its engine apply them. */
#include <linux/capability.h>
#include <stdlib.h>

#include "daemon/objects/private.h"
#include "daemon/session/process.h"

#define PRIVILEGED_QKEY 0x80000000u

enum column {
	UD,
	UC,
	RC,
	XRC_SEND,
	XRC_RECV,
	RAW,
	COLUMNS
};

struct transition {
	bool exists;
	uint32_t required[COLUMNS];
	uint32_t optional[COLUMNS];
};

#define PKEY IBV_QP_PKEY_INDEX
#define ACCESS IBV_QP_ACCESS_FLAGS
#define PORT (IBV_QP_PORT | PKEY)
#define PEER (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)
#define RESPONDER (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define RETRIES (IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC)
#define REQUESTER (IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | RETRIES)
#define LIVE (IBV_QP_CUR_STATE | ACCESS)
#define PAUSED (PORT | ACCESS | IBV_QP_AV | IBV_QP_TIMEOUT | RETRIES | RESPONDER)

#define CONNECTED(ud, others)                                                                      \
	{                                                                                          \
		ud, others, others, others, others                                                 \
	}
#define BINDING                                                                                    \
	{                                                                                          \
		PORT | IBV_QP_QKEY, PORT | ACCESS, PORT | ACCESS, PORT | ACCESS, PORT | ACCESS,    \
			IBV_QP_PORT                                                                \
	}
#define RUNNING                                                                                    \
	{                                                                                          \
		IBV_QP_CUR_STATE | IBV_QP_QKEY, LIVE, LIVE | IBV_QP_MIN_RNR_TIMER, LIVE,           \
			LIVE | IBV_QP_MIN_RNR_TIMER                                                \
	}

/* Any state may also go to RESET, and any but RESET to ERR, with no attributes. */
static const struct transition transitions[IBV_QPS_ERR + 1][IBV_QPS_ERR + 1] = {
	[IBV_QPS_RESET][IBV_QPS_INIT] = {true, .required = BINDING},
	[IBV_QPS_INIT][IBV_QPS_INIT] = {true, .optional = BINDING},
	[IBV_QPS_INIT][IBV_QPS_RTR] = {true,
				       {0, PEER, PEER | RESPONDER, PEER, PEER | RESPONDER},
				       CONNECTED(PKEY | IBV_QP_QKEY, PKEY | ACCESS)},
	[IBV_QPS_RTR][IBV_QPS_RTS] = {true,
				      {IBV_QP_SQ_PSN, IBV_QP_SQ_PSN, REQUESTER, REQUESTER,
				       REQUESTER & ~RETRIES},
				      RUNNING},
	[IBV_QPS_RTS][IBV_QPS_RTS] = {true, .optional = RUNNING},
	[IBV_QPS_RTS][IBV_QPS_SQD] = {true, .optional = CONNECTED(IBV_QP_EN_SQD_ASYNC_NOTIFY,
								  IBV_QP_EN_SQD_ASYNC_NOTIFY)},
	[IBV_QPS_SQD][IBV_QPS_RTS] = {true, .optional = RUNNING},
	[IBV_QPS_SQD][IBV_QPS_SQD] = {true,
				      .optional = {PKEY | IBV_QP_QKEY, PKEY | ACCESS | IBV_QP_AV,
						   PAUSED, PAUSED, PAUSED}},
	[IBV_QPS_SQE][IBV_QPS_RTS] = {true, .optional = {IBV_QP_CUR_STATE | IBV_QP_QKEY, LIVE}},
};

/* As in Linux, one half of an XRC connection ignores the attributes of the other. */
static const uint32_t ignored[COLUMNS] = {[XRC_SEND] = RESPONDER, [XRC_RECV] = RETRIES};

static enum column
column_of(uint8_t type)
{
	return type == IBV_QPT_UD	    ? UD
	       : type == IBV_QPT_UC	    ? UC
	       : type == IBV_QPT_RC	    ? RC
	       : type == IBV_QPT_XRC_SEND   ? XRC_SEND
	       : type == IBV_QPT_RAW_PACKET ? RAW
					    : XRC_RECV;
}

static const char *
first_attribute(uint32_t mask)
{
	static const char *const names[] = {
		"STATE",
		"CUR_STATE",
		"EN_SQD_ASYNC_NOTIFY",
		"ACCESS_FLAGS",
		"PKEY_INDEX",
		"PORT",
		"QKEY",
		"AV",
		"PATH_MTU",
		"TIMEOUT",
		"RETRY_CNT",
		"RNR_RETRY",
		"RQ_PSN",
		"MAX_QP_RD_ATOMIC",
		"ALT_PATH",
		"MIN_RNR_TIMER",
		"SQ_PSN",
		"MAX_DEST_RD_ATOMIC",
		"PATH_MIG_STATE",
		"CAP",
		"DEST_QPN",
	};
	unsigned int bit = __builtin_ctz(mask);

	return bit < sizeof(names) / sizeof(*names) ? names[bit] : "bits that Crag does not know";
}

static int
check_transition(struct crag_client_request *request, const struct crag_qp_change *change,
		 enum column column)
{
	static const struct transition plain = {.exists = true};
	uint32_t mask = change->request.mask & ~IBV_QP_STATE;
	uint32_t from = change->from,
		 to = change->request.mask & IBV_QP_STATE ? change->request.attr.state : from;
	const char *from_name = crag_qp_state_name(from), *to_name = crag_qp_state_name(to);
	const struct transition *transition = to <= IBV_QPS_ERR ? &transitions[from][to] : NULL;

	if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET))
		transition = &plain;
	if (!transition || !transition->exists)
		return crag_refuse(request, -EINVAL,
				   "a QP cannot go from %s to %s: the way is RESET, INIT, RTR, RTS",
				   from_name, to_name);
	if (mask & (IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE))
		return crag_refuse(request, -EOPNOTSUPP,
				   "Crag has no alternate paths: leave out IBV_QP_ALT_PATH and "
				   "IBV_QP_PATH_MIG_STATE");

	uint32_t missing = transition->required[column] & ~mask;
	uint32_t extra = mask & ~(transition->required[column] | transition->optional[column]);

	if (missing || extra)
		return crag_refuse(request, -EINVAL,
				   "going from %s to %s, this type of QP %s IBV_QP_%s", from_name,
				   to_name, missing ? "needs" : "does not take",
				   first_attribute(missing ? missing : extra));
	if ((mask & IBV_QP_CUR_STATE) && change->request.attr.cur_state != from)
		return crag_refuse(request, -EINVAL, "the QP is in %s, not in %s", from_name,
				   crag_qp_state_name(change->request.attr.cur_state));
	return 0;
}

static int
check_values(struct crag_client_request *request, uint32_t mask, const struct crag_qp_attr *attr)
{
	const struct {
		uint32_t bit, value, least, most;
	} ranges[] = {
		{IBV_QP_PORT, attr->port_num, 1, 1},
		{IBV_QP_PKEY_INDEX, attr->pkey_index, 0, 0},
		{IBV_QP_PATH_MTU, attr->path_mtu, IBV_MTU_256, IBV_MTU_4096},
		{IBV_QP_DEST_QPN, attr->dest_qpn, 0, CRAG_24_BITS},
		{IBV_QP_MAX_QP_RD_ATOMIC, attr->max_rd_atomic, 0, CRAG_MAX_RD_ATOMIC},
		{IBV_QP_MAX_DEST_RD_ATOMIC, attr->max_dest_rd_atomic, 0, CRAG_MAX_RD_ATOMIC},
		{IBV_QP_MIN_RNR_TIMER, attr->min_rnr_timer, 0, 31},
		{IBV_QP_TIMEOUT, attr->timeout, 0, 31},
		{IBV_QP_RETRY_CNT, attr->retry_cnt, 0, 7},
		{IBV_QP_RNR_RETRY, attr->rnr_retry, 0, 7},
	};
	uint32_t mtu = request->device->shared.mtu;

	for (size_t i = 0; i < sizeof(ranges) / sizeof(*ranges); i++)
		if ((mask & ranges[i].bit) &&
		    (ranges[i].value < ranges[i].least || ranges[i].value > ranges[i].most))
			return crag_refuse(request, -EINVAL,
					   "IBV_QP_%s is %u: it must be from %u to %u",
					   first_attribute(ranges[i].bit), ranges[i].value,
					   ranges[i].least, ranges[i].most);
	if ((mask & IBV_QP_QKEY) && (attr->qkey & PRIVILEGED_QKEY) &&
	    !crag_process_capable(request->client, CAP_NET_RAW))
		return crag_refuse(request, -EPERM,
				   "Q_Key %#x needs CAP_NET_RAW: choose one without the top bit",
				   attr->qkey);
	if ((mask & IBV_QP_PATH_MTU) && 128u << attr->path_mtu > mtu)
		return crag_refuse(request, -EINVAL,
				   "path MTU %u does not fit %s (link MTU %u): use %u, or raise "
				   "the link MTU to %u",
				   128u << attr->path_mtu, request->device->name,
				   crag_link_mtu(request->device), mtu,
				   ((128u << attr->path_mtu) + CRAG_MAX_OVERHEAD + 99) / 100 * 100);
	return 0;
}

struct job {
	struct crag_qp *qp;
	struct crag_qp_change change;
	struct crag_hop *hop;
};

static int
prepare(struct crag_client_request *request, const struct crag_held_qp *held, struct job *job)
{
	const struct crag_qp_attr *attr = &job->change.request.attr;
	uint32_t mask = job->change.request.mask;
	int err = check_transition(request, &job->change, column_of(job->qp->type));

	if (!err)
		err = check_values(request, mask, attr);
	if (!err && (mask & IBV_QP_AV)) {
		/* The same at both ends, so that both directions take one path. */
		uint32_t entropy = job->qp->entry.number ^
				   (mask & IBV_QP_DEST_QPN ? attr->dest_qpn : held->peer_qpn);

		err = crag_address_resolve(request, &attr->ah, entropy * 2654435761u >> 12,
					   &job->change.route, &job->hop);
		if (err == -ENETUNREACH) {
			struct crag_gid peer;

			memcpy(peer.raw, attr->ah.dgid, sizeof(peer.raw));
			crag_failure_record(request->client, held, &peer, CRAG_HOP_NO_ROUTE);
		}
		if (!err && job->change.route.multicast)
			err = crag_refuse(
				request, -EINVAL,
				"a connected QP cannot have a multicast peer: use a UD QP");
	}
	if (!err && (mask & IBV_QP_MAX_DEST_RD_ATOMIC) &&
	    !(job->change.responses = crag_qp_alloc_responses(attr->max_dest_rd_atomic)))
		err = -ENOMEM;
	if (!err && job->hop)
		err = crag_local_peer_check(request, held, job->hop,
					    mask & IBV_QP_DEST_QPN ? attr->dest_qpn
								   : held->peer_qpn);
	return err;
}

static int
apply(void *argument)
{
	struct job *job = argument;

	return crag_qp_modify(job->qp, &job->change);
}

/* Leaves in the job the hop that is no longer needed. */
static void
remember_peer(struct crag_device *device, struct crag_held_qp *held, struct job *job)
{
	const struct crag_modify_request *done = &job->change.request;

	if (done->mask & IBV_QP_DEST_QPN)
		held->peer_qpn = done->attr.dest_qpn;
	if ((done->mask & IBV_QP_AV) ||
	    ((done->mask & IBV_QP_STATE) && done->attr.state == IBV_QPS_RESET)) {
		struct crag_hop *old = held->hop;

		held->hop = job->hop;
		job->hop = old;
		memcpy(held->peer.raw, done->attr.ah.dgid, sizeof(held->peer.raw));
		crag_local_peer_track(device, held);
	}
}

int
crag_on_modify_qp(struct crag_client_request *request)
{
	const struct crag_modify_request *body = request->body;
	struct crag_qp_object *opener = crag_object_find(request, CRAG_KIND_QP, body->handle);
	struct crag_device *device = request->device;
	int err;

	if (!opener)
		return -EINVAL;
	/* The engine changes a state only towards ERR, so this repeats twice at most. */
	do {
		struct crag_held_qp *held = opener->held;
		struct job job = {.qp = &held->qp,
				  .change = {.request = *body, .from = held->qp.state}};

		job.change.request.mask &= ~ignored[column_of(job.qp->type)];
		err = prepare(request, held, &job);
		if (!err)
			err = crag_engines_call(device->engines, job.qp->worker->index, apply,
						&job);
		crag_events_deliver(device);
		if (!err) {
			remember_peer(device, held, &job);
			CRAG_NOTIFY(device, qp_modified, device, held);
		}
		if (job.hop)
			crag_net_hop_put(device->net, job.hop);
		free(job.change.responses);
	} while (err == -ESTALE);
	return err;
}

struct query {
	const struct crag_qp *qp;
	struct crag_qp_attr *attr;
};

static int
read_attributes(void *argument)
{
	struct query *query = argument;

	crag_qp_query(query->qp, query->attr);
	return 0;
}

int
crag_on_query_qp(struct crag_client_request *request)
{
	const struct crag_index_request *body = request->body;
	struct crag_qp_object *opener = crag_object_find(request, CRAG_KIND_QP, body->index);

	if (!opener)
		return -EINVAL;
	return crag_engines_call(request->device->engines, opener->held->qp.worker->index,
				 read_attributes,
				 &(struct query){&opener->held->qp, request->reply});
}
