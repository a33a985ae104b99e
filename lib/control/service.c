/* SPDX-License-Identifier: BSD-3-Clause */
/* Puts a QP into a class of the QoS policy. */
#include "control/object.h"

static_assert(CRAG_QOS_CLASSES < CRAG_LANES, "every class has a lane, and lane 0 is for the rest");

struct job {
	struct crag_qp *qp;
	struct crag_service service;
};

static int
apply(void *argument)
{
	const struct job *job = argument;

	crag_qp_set_service(job->qp, job->service);
	return 0;
}

static bool
is_opened_by(const struct crag_held_qp *held, uid_t uid)
{
	const struct crag_qp_object *opener;

	LIST_FOREACH(opener, &held->openers, link)
		if (opener->object.client->uid == uid)
			return true;
	return false;
}

int
crag_qp_apply_service(struct crag_daemon *daemon, uid_t uid, uint32_t qpn,
		      const struct crag_qos_class *class)
{
	if (!class)
		return 0;

	struct crag_held_qp *held = crag_table_find(&daemon->shared.qps, qpn);

	if (!held || !is_opened_by(held, uid))
		return -ENOENT;

	struct job job = {
		&held->qp,
		{.lane = class->number, .weight = class->weight, .priority = class->vlan_priority}};

	return crag_engines_call(daemon->engines, held->qp.worker->index, apply, &job);
}
