/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Raw packet QPs, and what only they have: flows, receive work queues and RSS. Any thread may call
 * these.
 *
 * To the daemon a work queue is a raw packet QP that never sends, and an RSS QP is one without
 * queues. An indirection table is the library's own: each flow takes a copy to the daemon.
 */
#pragma once

#include "abi/raw.h"
#include "client/verbs/context.h"

struct vb_rwq {
	struct ibv_wq ibv;
	struct ibv_qp *qp;
	atomic_uint users; /* entries of tables */
};

struct vb_rss_table {
	struct ibv_rwq_ind_table ibv;
	atomic_uint users; /* QPs */
	uint32_t count;
	struct vb_rwq *queues[];
};

/* A QP's share of all this. It is zero for the other types. */
struct vb_raw {
	struct vb_rwq *rwq; /* that the QP stands behind */
	struct vb_rss_table *table;
	uint32_t hash_fields;
	uint8_t hash_key[CRAG_RSS_KEY_LEN];
	uint16_t max_tso_header;
};

/* Checks what the attributes of a new QP ask for, and takes it. The table is not yet held. */
int vb_raw_parse(struct vb_context *ctx, const struct ibv_qp_init_attr_ex *attr,
		 struct vb_raw *raw);
/* Opens the socket that shows the daemon that the caller has CAP_NET_RAW. */
int vb_raw_open_proof(struct crag_fds *fds);

void vb_raw_advertise(struct ibv_device_attr_ex *attr);
void vb_rwq_install(struct verbs_context *verbs);
void vb_flow_install(struct verbs_context *verbs);
