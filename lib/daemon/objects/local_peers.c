/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A connected QP's packets do not name their sender, and all of a host's users have its address. So
 * within the device, no QP may aim at another user's QP that has chosen a different peer.
 */
#include "daemon/session/object.h"

static struct crag_aimers *
aimers_at(struct crag_daemon *daemon, uint32_t qpn)
{
	return &daemon->aimers[qpn % CRAG_AIM_BUCKETS];
}

void
crag_aim_drop(struct crag_held_qp *held)
{
	if (held->aims)
		LIST_REMOVE(held, aim);
	held->aims = false;
}

void
crag_aim_note(struct crag_daemon *daemon, struct crag_held_qp *held)
{
	crag_aim_drop(held);
	held->aims = held->hop && crag_hop_state(crag_hop_load(held->hop)) == CRAG_HOP_LOCAL;
	if (held->aims)
		LIST_INSERT_HEAD(aimers_at(daemon, held->peer_qpn), held, aim);
}

static bool
is_anothers(const struct crag_request *request, const struct crag_held_qp *held)
{
	return !crag_qp_find_of_user(request->daemon, request->client->uid, held->qp.entry.number);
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
crag_aim_prepare(struct crag_request *request, const struct crag_held_qp *held,
		 const struct crag_hop *hop, uint32_t peer_qpn)
{
	struct crag_daemon *daemon = request->daemon;
	const struct crag_held_qp *peer = crag_table_find(&daemon->shared.qps, peer_qpn);
	uint32_t qpn = held->qp.entry.number;

	if (crag_hop_state(crag_hop_load(hop)) != CRAG_HOP_LOCAL)
		return 0;
	if (peer && peer->aims && peer->peer_qpn != qpn && is_anothers(request, peer))
		return crag_refuse(
			request, -EPERM,
			"QP %u belongs to another user and has a different peer: have it "
			"reset first",
			peer_qpn);
	for (struct crag_held_qp *other = LIST_FIRST(aimers_at(daemon, qpn)), *next; other;
	     other = next) {
		next = LIST_NEXT(other, aim);
		if (other->peer_qpn != qpn || other == peer || !is_anothers(request, other))
			continue;
		crag_engines_call(daemon->engines, other->qp.worker->index, fail, &other->qp);
		crag_aim_drop(other);
		/* What it has sent is on its way through the engines. */
		crag_engines_wait(daemon->engines);
	}
	return 0;
}
