/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps that every verbs program takes: open a device, connect a QP. Any thread. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define PORT 1
#define QKEY 0x11111111
#define GRH_SIZE 40
#define RNR_RETRY_FOREVER 7
#define ACCESS_REMOTE (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)
#define ACCESS_ALL (IBV_ACCESS_LOCAL_WRITE | ACCESS_REMOTE)

/* The first device if `name` is NULL. Returns NULL and sets errno on failure. */
struct ibv_context *device_open(const char *name);
struct ibv_xrcd *xrcd_open(struct ibv_context *context, int fd, int oflags);
struct ibv_srq *xrc_srq_create(struct ibv_pd *pd, struct ibv_xrcd *xrcd, struct ibv_cq *cq,
			       struct ibv_srq_attr attr);

/* The attributes of all transitions at once, for a QP of any type, that patiently retries. */
struct ibv_qp_attr qp_attributes(int gid_index, union ibv_gid peer, uint32_t peer_qpn);
/* What ibv_modify_qp(3) requires to step up to INIT, RTR or RTS. */
int qp_required_mask(enum ibv_qp_type type, enum ibv_qp_state state);
/* Takes one such step. Returns 0 or an errno. */
int qp_step(struct ibv_qp *qp, struct ibv_qp_attr attr, enum ibv_qp_state state);
/* Takes every step from RESET up to `state`. Returns 0 or an errno. */
int qp_raise(struct ibv_qp *qp, struct ibv_qp_attr attr, enum ibv_qp_state state);

bool opcode_is_atomic(enum ibv_wr_opcode opcode);
/* Fills in whichever member of the union the request's opcode reads. */
void request_aim(struct ibv_send_wr *wr, uint64_t addr, uint32_t rkey);

double seconds_now(void);
