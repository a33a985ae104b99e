/* SPDX-License-Identifier: BSD-3-Clause */
/* Switches on the extensions that both ends of a connection must know. */
#include "daemon/objects/private.h"

struct extension {
	struct crag_qp *qp;
	uint32_t extensions;
};

static int
apply(void *argument)
{
	const struct extension *extension = argument;

	crag_qp_set_extensions(extension->qp, extension->qp->extensions | extension->extensions);
	return 0;
}

int
crag_extend(struct crag_device *device, struct crag_qp *qp, uint32_t extensions)
{
	if (qp->type != IBV_QPT_RC || (extensions & ~CRAG_QP_EXTENSIONS))
		return -EOPNOTSUPP;
	return crag_engines_call(device->engines, qp->worker->index, apply,
				 &(struct extension){qp, extensions});
}

int
crag_on_extend_qp(struct crag_client_request *request)
{
	const struct crag_extend_request *body = request->body;
	struct crag_qp_object *opener = crag_object_find(request, CRAG_KIND_QP, body->handle);

	if (!opener)
		return -EINVAL;

	int err = crag_extend(request->device, &opener->held->qp, body->extensions);

	if (err == -EOPNOTSUPP)
		return crag_refuse(request, err,
				   "this QP cannot have extensions %#x: this daemon offers masked "
				   "atomics, on RC QPs",
				   body->extensions);
	return err;
}
