/* SPDX-License-Identifier: BSD-3-Clause */
/* An open device on the fake daemon, with an RC QP that is ready to send, and the common moves. */
#pragma once

#include <criterion/criterion.h>

#include "fake.h"

#define DEPTH 6 /* fewer than the ring's slots */
#define MAX_SGE 2
#define MAX_INLINE 32

/* Each object is destroyed at the end, unless the test has set it to NULL. */
extern struct fixture {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_mr *mr; /* of `buffer`, for local writes */
	struct ibv_srq *srq;
	struct ibv_qp *qp;
	struct ibv_qp *other; /* NULL at first */
	char buffer[1024];
} f;

void set_up(void);
void tear_down(void);

#define SUITE(name) TestSuite(name, .init = set_up, .fini = tear_down, .timeout = 30)

struct ibv_context *open_device(void);
struct ibv_qp_init_attr_ex qp_attr(enum ibv_qp_type type);
struct ibv_qp *ready_qp(struct ibv_qp_init_attr_ex attr);
struct ibv_qp *ready_srq_qp(void);
void move_to(struct ibv_qp *qp, enum ibv_qp_state state);

struct ibv_sge piece(size_t offset, uint32_t length);
/* These post one request with one piece and return the verb's result. */
int post(struct ibv_qp *qp, struct ibv_send_wr wr, struct ibv_sge sge);
int post_send(struct ibv_qp *qp, uint64_t wr_id);
int post_receive(struct ibv_qp *qp, uint64_t wr_id);

void complete_send(struct ibv_qp *qp, uint32_t position);
void complete_receive(struct ibv_qp *qp, uint32_t position);
struct ibv_wc expect_completion(uint64_t wr_id, enum ibv_wc_status status);
void expect_no_completion(void);
