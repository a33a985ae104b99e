/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection, parent, thread and XRC domains. Any thread may call these. */
#pragma once

#include "client/verbs/context.h"

struct vb_td {
	struct ibv_td ibv;
	atomic_uint users;
};

/* A parent domain exists only in the library, and bears the handle of its `base`. */
struct vb_pd {
	struct ibv_pd ibv;
	struct ibv_pd *base;
	struct vb_td *td;
	atomic_uint users;
};

struct vb_xrcd {
	struct ibv_xrcd ibv;
	uint32_t handle;
};

static inline struct vb_pd *
vb_pd(struct ibv_pd *pd)
{
	return (struct vb_pd *)pd;
}

static inline uint32_t
vb_xrcd_handle(struct ibv_xrcd *xrcd)
{
	return xrcd ? ((struct vb_xrcd *)xrcd)->handle : 0;
}

/* Every object that points to a domain holds it. These accept NULL. */
struct ibv_pd *vb_pd_hold(struct ibv_pd *pd);
void vb_pd_release(struct ibv_pd *pd);
bool vb_pd_single_threaded(struct ibv_pd *pd);

int vb_pd_alloc(struct vb_context *ctx, struct ibv_pd **pd);
int vb_pd_alloc_parent(struct vb_context *ctx, const struct ibv_parent_domain_init_attr *attr,
		       struct ibv_pd **pd);
int vb_pd_free(struct ibv_pd *pd);
int vb_td_alloc(struct vb_context *ctx, const struct ibv_td_init_attr *attr, struct ibv_td **td);
int vb_td_free(struct ibv_td *td);
int vb_xrcd_open(struct vb_context *ctx, const struct ibv_xrcd_init_attr *attr,
		 struct ibv_xrcd **xrcd);
int vb_xrcd_close(struct ibv_xrcd *xrcd);
