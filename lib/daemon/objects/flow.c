/* SPDX-License-Identifier: BSD-3-Clause */
/* Who may have a raw packet QP, and the flows that steer frames to one. */
#include <sys/socket.h>

#include "daemon/objects/private.h"
#include "datapath/raw/raw.h"

#define MAC_LEN 6

struct flow_object {
	struct crag_object object;
	struct crag_object *queues[CRAG_MAX_RSS_TABLE];
	bool needs_promiscuous;
	struct crag_flow flow;
};

static int
read_namespace(int sock, uint64_t *cookie)
{
	return getsockopt(sock, SOL_SOCKET, SO_NETNS_COOKIE, cookie, &(socklen_t){sizeof(*cookie)});
}

/* Anyone can make a packet socket in a namespace of their own, so only the daemon's counts. */
int
crag_raw_admit(struct crag_client_request *request)
{
	const struct crag_qp_request *body = request->body;
	int sock = request->fds->count == 1 ? request->fds->fd[0] : -1, domain;
	uint64_t own, theirs;

	if (request->device->port.shared)
		return crag_refuse(request, -EOPNOTSUPP,
				   "a port that is shared with the kernel has no raw packet QPs: "
				   "give Crag a NIC of its own");
	if (read_namespace(request->device->sessions->listener.fd, &own))
		return crag_refuse(
			request, -EOPNOTSUPP,
			"this kernel cannot prove CAP_NET_RAW: raw packet QPs need Linux "
			"5.14 or later");
	if (getsockopt(sock, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof(domain)}) ||
	    domain != AF_PACKET || read_namespace(sock, &theirs) || theirs != own)
		return crag_refuse(request, -EPERM,
				   "a raw packet QP needs CAP_NET_RAW in the daemon's network "
				   "namespace: run the program there, with that capability");
	if (body->max_tso_header > CRAG_MAX_TSO_HEADER)
		return crag_refuse(request, -EINVAL, "max_tso_header is %u: the limit is %u",
				   body->max_tso_header, CRAG_MAX_TSO_HEADER);
	return 0;
}

static struct crag_qp_object *
find_raw_qp(struct crag_client_request *request, uint32_t handle)
{
	struct crag_qp_object *qp = crag_object_find(request, CRAG_KIND_QP, handle);

	if (qp && qp->held->qp.type != IBV_QPT_RAW_PACKET)
		return crag_refuse(request, NULL, "a flow needs a raw packet QP");
	return qp;
}

static int
check_flow(struct crag_client_request *request, const struct crag_flow_request *body)
{
	uint32_t count = body->queue_count;

	if ((body->type != IBV_FLOW_ATTR_NORMAL && body->type != IBV_FLOW_ATTR_SNIFFER) ||
	    (body->flags & ~IBV_FLOW_ATTR_FLAGS_DONT_TRAP))
		return crag_refuse(request, -EOPNOTSUPP,
				   "a flow is NORMAL or SNIFFER, and its one flag is DONT_TRAP");
	if (!count || count > CRAG_MAX_RSS_TABLE || (count & (count - 1)) ||
	    body->priority > UINT16_MAX || (body->hash_fields & ~CRAG_RSS_FIELDS))
		return crag_refuse(request, -EINVAL, "the flow's priority, table or hash is wrong");
	return 0;
}

static int
use_queues(struct crag_client_request *request, const struct crag_flow_request *body,
	   struct flow_object *made)
{
	for (uint32_t i = 0; i < body->queue_count; i++) {
		struct crag_qp_object *queue = find_raw_qp(request, body->queues[i]);

		if (!queue)
			return -EINVAL;
		if (!queue->held->qp.rq)
			return crag_refuse(request, -EINVAL, "a flow must end at a receive queue");
		queue->object.users++;
		made->queues[i] = &queue->object;
		made->flow.queues[i] = &queue->held->qp;
	}
	return 0;
}

/* The port takes its own address and all multicast anyway, though perhaps not on a VLAN. */
static int
open_filter(struct crag_client_request *request, struct flow_object *made, bool sniffs)
{
	static const uint8_t any[MAC_LEN];
	struct crag_device *device = request->device;
	const uint8_t *mac = made->flow.value.dst_mac;

	if (!sniffs && !made->flow.value.vlan_tag &&
	    (!memcmp(made->flow.mask.dst_mac, any, MAC_LEN) || (mac[0] & 1) ||
	     !memcmp(mac, device->port.mac, MAC_LEN)))
		return 0;
	if (!device->objects->promiscuous_flows && crag_port_set_promiscuous(&device->port, true))
		return crag_refuse(request, -EOPNOTSUPP,
				   "the port cannot turn promiscuous: match its own MAC, or trust "
				   "this virtual function on its host");
	device->objects->promiscuous_flows++;
	made->needs_promiscuous = true;
	return 0;
}

static void
describe(struct crag_flow *flow, const struct crag_flow_request *body, bool sniffs)
{
	flow->value = body->value;
	flow->mask = body->mask;
	for (size_t i = 0; i < sizeof(flow->value); i++)
		((uint8_t *)&flow->value)[i] &= ((const uint8_t *)&body->mask)[i];
	flow->traps = !sniffs && !(body->flags & IBV_FLOW_ATTR_FLAGS_DONT_TRAP);
	/* Sniffers lead; and within a priority, those that let a frame go on. */
	flow->rank = sniffs ? 0 : 1 + 2 * body->priority + flow->traps;
	flow->hash_fields = body->hash_fields;
	memcpy(flow->hash_key, body->hash_key, sizeof(flow->hash_key));
	flow->queue_mask = body->queue_count - 1;
}

int
crag_on_create_flow(struct crag_client_request *request)
{
	const struct crag_flow_request *body = request->body;
	struct crag_qp_object *qp = find_raw_qp(request, body->qp);
	bool sniffs = body->type == IBV_FLOW_ATTR_SNIFFER;
	int err = qp ? check_flow(request, body) : -EINVAL;

	if (err)
		return err;

	struct flow_object *made = crag_object_create(request, CRAG_KIND_FLOW);

	if (!made)
		return -ENOMEM;
	crag_object_use(&made->object, &qp->object);
	describe(&made->flow, body, sniffs);
	err = use_queues(request, body, made) ?: open_filter(request, made, sniffs);
	if (err)
		return crag_object_free(&made->object, err);

	struct crag_flow *_Atomic *link = &request->device->shared.flows;
	struct crag_flow *next;

	while ((next = *link) && next->rank <= made->flow.rank)
		link = &next->next;
	made->flow.next = next;
	*link = &made->flow;
	((struct crag_handle_reply *)request->reply)->handle = made->object.handle;
	return 0;
}

/* The flow keeps its link, for an engine that is standing on it. */
static int
withdraw_flow(struct crag_object *object)
{
	struct crag_flow *flow = &((struct flow_object *)object)->flow;
	struct crag_flow *_Atomic *link = &object->client->device->shared.flows;

	for (struct crag_flow *at; (at = *link) != flow;)
		link = &at->next;
	atomic_store(link, atomic_load(&flow->next));
	return 0;
}

static void
release_flow(struct crag_object *object)
{
	struct flow_object *flow = (struct flow_object *)object;
	struct crag_device *device = object->client->device;

	for (uint32_t i = 0; i < CRAG_MAX_RSS_TABLE && flow->queues[i]; i++)
		flow->queues[i]->users--;
	if (flow->needs_promiscuous && !--device->objects->promiscuous_flows)
		crag_port_set_promiscuous(&device->port, false);
}

static CRAG_LAYOUT(flow_object, CRAG_PART(flow_object, object, crag_object),
		   CRAG_LINK(flow_object, queues), CRAG_PART(flow_object, flow, crag_flow));

const struct crag_object_type crag_flow_type = {
	.name = "flow",
	.key = "flow",
	.limit = CRAG_MAX_FLOWS,
	.layout = &flow_object_layout,
	.withdraw = withdraw_flow,
	.release = release_flow,
};
