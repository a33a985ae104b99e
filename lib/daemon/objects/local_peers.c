/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A connected QP's packets do not name their sender, and all of a host's users have its address. So
 * within the device, no QP may be connected to another user's QP that has a different peer.
 */
#include "daemon/objects/private.h"

static struct crag_qp_list *
connected_to(struct crag_device *device, uint32_t qpn)
{
	return &device->objects->local_peers[qpn % CRAG_PEER_BUCKETS];
}

void
crag_local_peer_forget(struct crag_held_qp *held)
{
	if (held->has_local_peer)
		LIST_REMOVE(held, local_peer_link);
	held->has_local_peer = false;
}

void
crag_local_peer_resume(struct crag_device *device, struct crag_held_qp *held)
{
	if (held->has_local_peer)
		LIST_INSERT_HEAD(connected_to(device, held->peer_qpn), held, local_peer_link);
}

void
crag_local_peer_track(struct crag_device *device, struct crag_held_qp *held)
{
	crag_local_peer_forget(held);
	held->has_local_peer = held->hop && crag_net_hop_is_local(device->net, held->hop);
	crag_local_peer_resume(device, held);
}

static bool
is_anothers(const struct crag_client_request *request, const struct crag_held_qp *held)
{
	return !crag_qp_find_of_user(request->device, request->client->uid, held->qp.entry.number);
}

static int
fail(void *argument)
{
	struct crag_qp *qp = argument;

	return crag_qp_modify(qp, &(struct crag_qp_change){.request = {.mask = IBV_QP_STATE,
								       .attr.state = IBV_QPS_ERR},
							   .from = qp->state});
}

int
crag_local_peer_check(struct crag_client_request *request, const struct crag_held_qp *held,
		      const struct crag_hop *hop, uint32_t peer_qpn)
{
	struct crag_device *device = request->device;
	const struct crag_held_qp *peer = crag_table_find(&device->shared.qps, peer_qpn);
	uint32_t qpn = held->qp.entry.number;

	if (!crag_net_hop_is_local(device->net, hop))
		return 0;
	if (peer && peer->has_local_peer && peer->peer_qpn != qpn && is_anothers(request, peer))
		return crag_refuse(
			request, -EPERM,
			"QP %u belongs to another user and has a different peer: have it "
			"reset first",
			peer_qpn);
	for (struct crag_held_qp *other = LIST_FIRST(connected_to(device, qpn)), *next; other;
	     other = next) {
		next = LIST_NEXT(other, local_peer_link);
		if (other->peer_qpn != qpn || other == peer || !is_anothers(request, other))
			continue;
		crag_engines_call(device->engines, other->qp.worker->index, fail, &other->qp);
		crag_local_peer_forget(other);
		/* What it has sent is on its way through the engines. */
		crag_engines_wait(device->engines);
	}
	return 0;
}
