/* SPDX-License-Identifier: BSD-3-Clause */
/* Address handles, and the way back to a datagram's sender. Any thread may call these. */
#pragma once

#include "client/verbs/context.h"

struct vb_ah {
	struct ibv_ah ibv;
	uint32_t number;
};

int vb_ah_attr_from_wc(struct vb_context *ctx, uint8_t port, const struct ibv_wc *wc,
		       const struct ibv_grh *grh, struct ibv_ah_attr *attr);

int vb_ah_create(struct ibv_pd *pd, const struct ibv_ah_attr *attr, struct ibv_ah **ah);
int vb_ah_create_from_wc(struct ibv_pd *pd, const struct ibv_wc *wc, const struct ibv_grh *grh,
			 uint8_t port, struct ibv_ah **ah);
int vb_ah_destroy(struct ibv_ah *ah);
