/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/ah.h"

#include <stdlib.h>

#include "client/base/attr.h"
#include "client/base/log.h"
#include "client/verbs/domain.h"
#include "client/verbs/grh.h"

#define REPLY_HOP_LIMIT 255

/* The completion's `sl` is the network type, so the service level stays 0. */
int
vb_ah_attr_from_wc(struct vb_context *ctx, uint8_t port, const struct ibv_wc *wc,
		   const struct ibv_grh *grh, struct ibv_ah_attr *attr)
{
	struct vb_grh parsed;
	struct ibv_gid_entry entry;
	int err = vb_grh_parse(wc, grh, &parsed);

	if (!err)
		err = vb_grh_reply_gid(ctx, port, &parsed, &entry);
	if (err == -ENOENT)
		return vb_refuse(err, "the datagram went to an address that the device no longer "
				      "has: reply from another GID, with ibv_create_ah");
	if (err)
		return err;
	*attr = (struct ibv_ah_attr){.grh = {.dgid = parsed.source,
					     .flow_label = parsed.flow_label,
					     .sgid_index = entry.gid_index,
					     .hop_limit = REPLY_HOP_LIMIT,
					     .traffic_class = parsed.traffic_class},
				     .is_global = 1,
				     .port_num = port};
	return 0;
}

int
vb_ah_create(struct ibv_pd *pd, const struct ibv_ah_attr *attr, struct ibv_ah **made)
{
	struct crag_ah_request request = {.pd = pd->handle, .attr = vb_ah_attr_encode(attr)};
	struct crag_ah_reply reply;
	struct crag_call call = {.op = CRAG_OP_CREATE_AH, VB_REQUEST(request), VB_REPLY(reply)};
	struct vb_ah *ah = malloc(sizeof(*ah));
	int err = ah ? vb_call(vb_context(pd->context), &call) : -ENOMEM;

	if (err) {
		free(ah);
		return err;
	}
	ah->ibv = (struct ibv_ah){pd->context, vb_pd_hold(pd), reply.handle};
	ah->number = reply.number;
	*made = &ah->ibv;
	return 0;
}

int
vb_ah_create_from_wc(struct ibv_pd *pd, const struct ibv_wc *wc, const struct ibv_grh *grh,
		     uint8_t port, struct ibv_ah **ah)
{
	struct ibv_ah_attr attr;

	return vb_ah_attr_from_wc(vb_context(pd->context), port, wc, grh, &attr)
		       ?: vb_ah_create(pd, &attr, ah);
}

int
vb_ah_destroy(struct ibv_ah *ah)
{
	int err = vb_destroy(vb_context(ah->context), CRAG_KIND_AH, ah->handle);

	if (!err) {
		vb_pd_release(ah->pd);
		free(ah);
	}
	return err;
}
