/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/rdmacm/connection.h"

#include <sys/param.h>

#include "client/base/log.h"
#include "client/rdmacm/own.h"
#include "client/rdmacm/qp.h"

#define DEFAULT_RETRIES 7

/*
 * Fills in what the program left to the library. Without a QP of the id's, it must name its own.
 * The depths are cut to the device's, as programs pass any large number to mean "the most".
 */
static int
complete(struct rcm_id *id, const struct rdma_conn_param *given, struct rdma_conn_param *param)
{
	struct ibv_qp *qp = id->rdma.qp;
	struct ibv_device_attr device;

	*param = given ? *given
		       : (struct rdma_conn_param){.responder_resources = RDMA_MAX_RESP_RES,
						  .initiator_depth = RDMA_MAX_INIT_DEPTH,
						  .retry_count = DEFAULT_RETRIES,
						  .rnr_retry_count = DEFAULT_RETRIES};
	if (!id->rdma.verbs)
		return vb_refuse(-EINVAL, "the id has no peer: resolve its address and its route");
	if (qp) {
		param->qp_num = qp->qp_num;
		param->srq = qp->srq != NULL;
	} else if (!given && !rcm_id_is_datagram(id)) {
		return vb_refuse(-EINVAL, "the id has no QP: create one, or name yours in qp_num");
	}
	if (ibv_query_device(id->rdma.verbs, &device))
		return -ENODEV;
	param->responder_resources = MIN(param->responder_resources, device.max_qp_rd_atom);
	param->initiator_depth = MIN(param->initiator_depth, device.max_qp_init_rd_atom);
	return 0;
}

int
rcm_connect(struct rcm_id *id, const struct rdma_conn_param *given)
{
	struct rdma_conn_param param;
	int err = complete(id, given, &param) ?: id->provider->connect(id, &param);

	return err ?: rcm_event_finish(id);
}

int
rcm_accept(struct rcm_id *id, const struct rdma_conn_param *given)
{
	struct rdma_conn_param param;
	int err = complete(id, given, &param);

	if (err)
		return err;
	if (rcm_id_is_datagram(id)) {
		err = id->provider->accept(id, &param);
		if (!err)
			rcm_event_drop_kept(id);
		return err;
	}

	if (!given || given->responder_resources == RDMA_MAX_RESP_RES)
		param.responder_resources = MIN(param.responder_resources, id->responder_resources);
	if (!given || given->initiator_depth == RDMA_MAX_INIT_DEPTH)
		param.initiator_depth = MIN(param.initiator_depth, id->initiator_depth);
	err = rcm_qp_connect(id, &param);
	if (err)
		return err;
	err = id->provider->accept(id, &param);
	if (err)
		rcm_qp_stop(id);
	return err ?: rcm_event_finish(id);
}

int
rcm_connection_accepted(struct rcm_id *id)
{
	int err = rcm_qp_connect(id, NULL) ?: id->provider->establish(id);

	if (err)
		rcm_qp_stop(id);
	return err;
}

int
rcm_establish(struct rcm_id *id)
{
	if (id->rdma.qp)
		return vb_refuse(-EINVAL, "the library establishes an id that has a QP: call "
					  "rdma_establish only for a QP of your own");
	return id->provider->establish(id);
}

int
rcm_disconnect(struct rcm_id *id)
{
	/* It is a part of cleaning up, which succeeds without a daemon. */
	if (id->provider == &rcm_own && !id->handle)
		return 0;
	rcm_qp_stop(id);

	int err = id->provider->disconnect(id);

	id->disconnecting |= !err;
	return err || id->disconnected || id->failed ? err : rcm_event_finish(id);
}
