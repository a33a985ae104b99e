/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/base/attr.h"

#include <string.h>

struct crag_ah_attr
vb_ah_attr_encode(const struct ibv_ah_attr *attr)
{
	struct crag_ah_attr out = {.flow_label = attr->grh.flow_label,
				   .sgid_index = attr->grh.sgid_index,
				   .hop_limit = attr->grh.hop_limit,
				   .traffic_class = attr->grh.traffic_class,
				   .sl = attr->sl,
				   .is_global = attr->is_global,
				   .port_num = attr->port_num,
				   .static_rate = attr->static_rate};

	memcpy(out.dgid, attr->grh.dgid.raw, sizeof(out.dgid));
	return out;
}

struct ibv_ah_attr
vb_ah_attr_decode(const struct crag_ah_attr *attr)
{
	struct ibv_ah_attr out = {.grh = {.flow_label = attr->flow_label,
					  .sgid_index = attr->sgid_index,
					  .hop_limit = attr->hop_limit,
					  .traffic_class = attr->traffic_class},
				  .sl = attr->sl,
				  .static_rate = attr->static_rate,
				  .is_global = attr->is_global,
				  .port_num = attr->port_num};

	memcpy(out.grh.dgid.raw, attr->dgid, sizeof(attr->dgid));
	return out;
}

struct crag_qp_attr
vb_qp_attr_encode(const struct ibv_qp_attr *attr)
{
	return (struct crag_qp_attr){.ah = vb_ah_attr_encode(&attr->ah_attr),
				     .state = attr->qp_state,
				     .cur_state = attr->cur_qp_state,
				     .path_mtu = attr->path_mtu,
				     .qkey = attr->qkey,
				     .rq_psn = attr->rq_psn,
				     .sq_psn = attr->sq_psn,
				     .dest_qpn = attr->dest_qp_num,
				     .access = attr->qp_access_flags,
				     .pkey_index = attr->pkey_index,
				     .port_num = attr->port_num,
				     .notify_drained = attr->en_sqd_async_notify,
				     .max_rd_atomic = attr->max_rd_atomic,
				     .max_dest_rd_atomic = attr->max_dest_rd_atomic,
				     .min_rnr_timer = attr->min_rnr_timer,
				     .timeout = attr->timeout,
				     .retry_cnt = attr->retry_cnt,
				     .rnr_retry = attr->rnr_retry};
}

struct ibv_qp_attr
vb_qp_attr_decode(const struct crag_qp_attr *attr)
{
	return (struct ibv_qp_attr){.qp_state = attr->state,
				    .cur_qp_state = attr->state,
				    .path_mtu = attr->path_mtu,
				    .qkey = attr->qkey,
				    .rq_psn = attr->rq_psn,
				    .sq_psn = attr->sq_psn,
				    .dest_qp_num = attr->dest_qpn,
				    .qp_access_flags = attr->access,
				    .ah_attr = vb_ah_attr_decode(&attr->ah),
				    .pkey_index = attr->pkey_index,
				    .en_sqd_async_notify = attr->notify_drained,
				    .sq_draining = attr->sq_draining,
				    .max_rd_atomic = attr->max_rd_atomic,
				    .max_dest_rd_atomic = attr->max_dest_rd_atomic,
				    .min_rnr_timer = attr->min_rnr_timer,
				    .port_num = attr->port_num,
				    .timeout = attr->timeout,
				    .retry_cnt = attr->retry_cnt,
				    .rnr_retry = attr->rnr_retry};
}
