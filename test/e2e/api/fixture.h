/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * verbs-api: what the verbs promise beyond moving bytes, tested with QPs of one device.
 *
 * Each test is a process of its own, whose end frees what it made. The environment may name the
 * device (VERBS_DEVICE), its GID index (VERBS_GID) and the kind of memory (VERBS_MEMORY).
 */
#pragma once

#include "support/memory.h"
#include "support/pattern.h"
#include "support/require.h"

#define BUFFER_SIZE 65536
#define DEPTH 64
/* Several packets, and more than any device carries in a queue entry. */
#define LONG_MESSAGE 5000

#define SUITE(name) TestSuite(name, .init = host_open)

struct host {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_device_attr limits;
	struct ibv_device_attr_ex extended;
	int gid_index;
	union ibv_gid gid;
};

extern struct host host;

void host_open(void);
struct ibv_context *another_context(void);
struct ibv_cq *new_cq(int entries);
struct ibv_srq *new_srq(uint32_t depth);
struct ibv_ah_attr path_to(union ibv_gid gid);
struct ibv_ah *new_ah(struct ibv_pd *pd, union ibv_gid gid);
bool host_is_ipv4(void);

/* How many such asynchronous events have come so far. */
unsigned events_seen(enum ibv_event_type type, const void *object);
#define expect_event(type, object) eventually(events_seen(type, object))

/* A QP with its own CQs and a buffer, which is filled with its own pattern. */
struct end {
	struct ibv_qp *qp;
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	struct ibv_mr *mr;
	uint8_t *bytes;
	uint64_t pattern;
	struct ibv_qp_cap cap;
	/* Requests are numbered from 0 as they are posted, and expected in that order. */
	uint64_t sends_posted, sends_seen;
	uint64_t receives_posted, receives_seen;
};

/* By custom `a` makes the requests and `b` answers. */
extern struct end a, b;

/* Whatever is 0 in `init` gets a default: RC, the host's PD, new CQs, DEPTH requests. */
void end_open(struct end *end, struct ibv_qp_init_attr_ex init);
#define OPEN(end, ...) end_open(end, (struct ibv_qp_init_attr_ex){__VA_ARGS__})
struct ibv_qp_attr attributes_toward(const struct end *peer);
void ends_connect(struct end *one, struct end *other);
/* Makes `a` and `b` anew, connected. */
void pair_open(enum ibv_qp_type type);
/* Connects `a` and `b` with the attributes that `adjust` leaves; or first makes them anew, as RC.
 */
typedef void adjust_fn(struct ibv_qp_attr *of_a, struct ibv_qp_attr *of_b);
void pair_connect_with(adjust_fn *adjust);
void pair_open_with(adjust_fn *adjust);
struct ibv_mr *register_again(const struct end *end, struct ibv_pd *pd, unsigned access);

struct ibv_qp_attr query(struct ibv_qp *qp);
int move_to(struct ibv_qp *qp, enum ibv_qp_state state);
#define expect_state(end, state) eventually(query((end)->qp).qp_state == (state))

/* A request with its one piece. */
struct work {
	struct ibv_send_wr wr;
	struct ibv_sge sge;
};

struct ibv_sge piece_of(const struct end *end, uint32_t offset, uint32_t length);
/* Signalled, between the starts of the two buffers. An atomic has 8 bytes whatever `length` is. */
struct work work_between(const struct end *from, const struct end *to, enum ibv_wr_opcode opcode,
			 uint32_t length);
struct work work(enum ibv_wr_opcode opcode, uint32_t length);
/* From `a`, to whatever the address and key name. */
struct work work_at(enum ibv_wr_opcode opcode, uint32_t length, uint64_t addr, uint32_t rkey);
int try_post(struct end *end, struct work work);
#define post(end, work) succeeds(try_post(end, work))
/* Posts to the QP's SRQ if it has one. */
int try_receive(struct end *end, struct ibv_sge sge);
#define receive(end, length) succeeds(try_receive(end, piece_of(end, 0, length)))

struct ibv_wc next_completion(struct ibv_cq *cq);
struct ibv_wc expect_completion(const char *file, int line, struct ibv_cq *cq, uint64_t wr_id,
				enum ibv_wc_status status);
#define expect_send(end, status)                                                                   \
	expect_completion(__FILE__, __LINE__, (end)->send_cq, (end)->sends_seen++, status)
#define expect_receive(end, status)                                                                \
	expect_completion(__FILE__, __LINE__, (end)->recv_cq, (end)->receives_seen++, status)
/* Posts on `a` and waits for the completion. */
#define perform(work, status) (post(&a, work), expect_send(&a, status))

/* Gives the device the chance to do what it must not: other QPs make some round trips. */
void let_device_run(void);
void expect_empty(struct ibv_cq *cq);

#define expect_bytes(bytes, length, pattern, offset)                                               \
	require_eq(pattern_mismatch(bytes, length, pattern, offset), length)
#define expect_untouched(end) expect_bytes((end)->bytes, BUFFER_SIZE, (end)->pattern, 0)
/* The start of `from`'s pattern lies at `offset` in `to`'s buffer, and nothing else has changed. */
void expect_copied(const struct end *from, const struct end *to, uint32_t offset, uint32_t length);
/* A SEND from one to the other arrives. Both buffers are then as new. */
void expect_working(struct end *from, struct end *to);
