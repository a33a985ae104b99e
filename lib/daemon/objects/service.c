/* SPDX-License-Identifier: BSD-3-Clause */
/* Puts a QP into a class of the QoS policy. */
#include "daemon/objects/private.h"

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

struct crag_held_qp *
crag_qp_find_of_user(struct crag_device *device, uid_t uid, uint32_t qpn)
{
	struct crag_held_qp *held = crag_table_find(&device->shared.qps, qpn);
	const struct crag_qp_object *opener;

	if (held)
		LIST_FOREACH(opener, &held->openers, link)
			if (opener->object.client->uid == uid)
				return held;
	return NULL;
}

int
crag_qp_apply_service(struct crag_device *device, uid_t uid, uint32_t qpn,
		      const struct crag_qos_class *class)
{
	if (!class)
		return 0;

	struct crag_held_qp *held = crag_qp_find_of_user(device, uid, qpn);

	if (!held)
		return -ENOENT;

	struct job job = {
		&held->qp,
		{.lane = class->number, .weight = class->weight, .priority = class->vlan_priority}};

	return crag_engines_call(device->engines, held->qp.worker->index, apply, &job);
}
