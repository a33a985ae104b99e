/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/rdmacm/endpoint.h"

#include "client/base/log.h"
#include "client/rdmacm/address.h"
#include "client/rdmacm/event.h"
#include "client/rdmacm/qp.h"

#define RESOLVE_TIMEOUT_MS 2000

static int
prepare(struct rcm_id *id, const struct rdma_addrinfo *info, struct ibv_pd *pd,
	struct ibv_qp_init_attr *attr)
{
	if (attr)
		attr->qp_type = id->rdma.qp_type;
	if (info->ai_flags & RAI_PASSIVE) {
		int err = rcm_bind(id, info->ai_src_addr);

		id->request_pd = pd;
		id->rdma.pd = pd ?: id->rdma.pd;
		if (attr)
			id->request_qp = *attr;
		return err;
	}

	int err = rcm_resolve_addr(id, info->ai_src_addr, info->ai_dst_addr, RESOLVE_TIMEOUT_MS)
			  ?: rcm_resolve_route(id, RESOLVE_TIMEOUT_MS);

	return err || !attr ? err : rcm_qp_create(id, pd, attr);
}

int
rcm_endpoint_create(const struct rdma_addrinfo *info, struct ibv_pd *pd,
		    struct ibv_qp_init_attr *attr, struct rdma_cm_id **made)
{
	enum ibv_qp_type qp_type = info->ai_qp_type ?: (int)rcm_qp_type_of(info->ai_port_space);
	struct rdma_cm_id *id;

	if (info->ai_connect_len)
		return vb_refuse(
			-EOPNOTSUPP,
			"AF_IB connection data (ai_connect) is not supported: use an IP address");

	int err = rcm_id_create(NULL, NULL, info->ai_port_space, qp_type, &id);

	if (err)
		return err;
	err = prepare(rcm_id(id), info, pd, attr);
	if (err)
		rcm_endpoint_destroy(rcm_id(id));
	else
		*made = id;
	return err;
}

int
rcm_endpoint_destroy(struct rcm_id *id)
{
	rcm_qp_destroy(id);
	rcm_srq_destroy(id);
	return rcm_id_destroy(id);
}

int
rcm_endpoint_get_request(struct rcm_id *listener, struct rdma_cm_id **request)
{
	struct ibv_qp_init_attr attr = listener->request_qp;
	struct rdma_cm_event *event;

	if (!listener->synchronous)
		return vb_refuse(-EINVAL,
				 "the listener has an event channel: use rdma_get_cm_event");
	rcm_event_drop_kept(listener);

	int err = rcm_event_get(rcm_channel(listener->rdma.channel), &event);

	if (err)
		return err;

	struct rcm_id *id = rcm_id(event->id);

	rcm_event_keep(id, event);
	if (id == listener)
		return rcm_event_error(event) ?: -EINVAL;
	err = attr.qp_type ? rcm_qp_create(id, listener->request_pd, &attr) : 0;
	if (err)
		rcm_id_destroy(id);
	else
		*request = &id->rdma;
	return err;
}
