/* SPDX-License-Identifier: BSD-3-Clause */
/* QPs with their buffers: making them, posting to them, and checking what came of it. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "api/fixture.h"

#define ROUND_TRIPS 20

struct end a, b;

static uint8_t *
new_buffer(void)
{
	const char *name = getenv("VERBS_MEMORY");
	enum memory_kind kind = MEMORY_HEAP;
	struct memory memory;

	while (name && strcmp(name, memory_names[kind]) != 0)
		require(++kind < MEMORY_KINDS, "no kind of memory is called %s", name);
	require(kind != MEMORY_STACK && kind != MEMORY_BSS, "%s gives only one buffer", name);
	succeeds(memory_open(&memory, kind, BUFFER_SIZE));
	return memory.bytes;
}

struct ibv_mr *
register_again(const struct end *end, struct ibv_pd *pd, unsigned access)
{
	return made(ibv_reg_mr(pd, end->bytes, BUFFER_SIZE, access));
}

static void
default_to(uint32_t *value, uint32_t fallback)
{
	if (!*value)
		*value = fallback;
}

void
end_open(struct end *end, struct ibv_qp_init_attr_ex init)
{
	static atomic_uint patterns;

	init.comp_mask |= IBV_QP_INIT_ATTR_PD;
	if (init.send_ops_flags)
		init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	init.qp_type = init.qp_type ? init.qp_type : IBV_QPT_RC;
	init.pd = init.pd ? init.pd : host.pd;
	init.send_cq = init.send_cq ? init.send_cq : new_cq(4 * DEPTH);
	default_to(&init.cap.max_send_wr, DEPTH);
	default_to(&init.cap.max_send_sge, 2);
	default_to(&init.cap.max_inline_data, 64);
	if (init.qp_type != IBV_QPT_XRC_SEND) {
		init.recv_cq = init.recv_cq ? init.recv_cq : new_cq(4 * DEPTH);
		default_to(&init.cap.max_recv_wr, init.srq ? 0 : DEPTH);
		default_to(&init.cap.max_recv_sge, init.srq ? 0 : 2);
	}
	*end = (struct end){.send_cq = init.send_cq, .recv_cq = init.recv_cq};
	end->qp = made(ibv_create_qp_ex(host.context, &init));
	end->cap = init.cap;
	end->bytes = new_buffer();
	end->pattern = ++patterns;
	pattern_fill(end->bytes, BUFFER_SIZE, end->pattern, 0);
	end->mr = register_again(end, init.pd, ACCESS_ALL | IBV_ACCESS_MW_BIND);
}

struct ibv_qp_attr
attributes_toward(const struct end *peer)
{
	return qp_attributes(host.gid_index, host.gid, peer->qp->qp_num);
}

void
ends_connect(struct end *one, struct end *other)
{
	succeeds(qp_raise(one->qp, attributes_toward(other), IBV_QPS_RTS));
	if (other != one)
		succeeds(qp_raise(other->qp, attributes_toward(one), IBV_QPS_RTS));
}

void
pair_open(enum ibv_qp_type type)
{
	OPEN(&a, .qp_type = type);
	OPEN(&b, .qp_type = type);
	ends_connect(&a, &b);
}

void
pair_open_with(adjust_fn *adjust)
{
	OPEN(&a, .qp_type = IBV_QPT_RC);
	OPEN(&b, .qp_type = IBV_QPT_RC);
	pair_connect_with(adjust);
}

void
pair_connect_with(adjust_fn *adjust)
{
	struct ibv_qp_attr of_a = attributes_toward(&b), of_b = attributes_toward(&a);

	adjust(&of_a, &of_b);
	succeeds(qp_raise(a.qp, of_a, IBV_QPS_RTS));
	succeeds(qp_raise(b.qp, of_b, IBV_QPS_RTS));
}

struct ibv_qp_attr
query(struct ibv_qp *qp)
{
	const int everything = (IBV_QP_DEST_QPN << 1) - 1;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr = {0};

	succeeds(ibv_query_qp(qp, &attr, everything, &init));
	return attr;
}

int
move_to(struct ibv_qp *qp, enum ibv_qp_state state)
{
	return ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = state}, IBV_QP_STATE);
}

struct ibv_sge
piece_of(const struct end *end, uint32_t offset, uint32_t length)
{
	return (struct ibv_sge){(uintptr_t)end->bytes + offset, length, end->mr->lkey};
}

struct work
work_between(const struct end *from, const struct end *to, enum ibv_wr_opcode opcode,
	     uint32_t length)
{
	struct work request = {
		.wr = {.opcode = opcode, .send_flags = IBV_SEND_SIGNALED, .num_sge = 1},
		.sge = piece_of(from, 0, opcode_is_atomic(opcode) ? sizeof(uint64_t) : length),
	};

	if (from->qp->qp_type == IBV_QPT_UD) {
		request.wr.wr.ud.ah = new_ah(from->qp->pd, host.gid);
		request.wr.wr.ud.remote_qpn = to->qp->qp_num;
		request.wr.wr.ud.remote_qkey = QKEY;
		return request;
	}
	request_aim(&request.wr, (uintptr_t)to->bytes, to->mr->rkey);
	if (opcode_is_atomic(opcode))
		request.wr.wr.atomic.compare_add = 1;
	return request;
}

struct work
work(enum ibv_wr_opcode opcode, uint32_t length)
{
	return work_between(&a, &b, opcode, length);
}

struct work
work_at(enum ibv_wr_opcode opcode, uint32_t length, uint64_t addr, uint32_t rkey)
{
	struct work aimed = work(opcode, length);

	request_aim(&aimed.wr, addr, rkey);
	return aimed;
}

int
try_post(struct end *end, struct work work)
{
	struct ibv_send_wr *bad = NULL;

	work.wr.wr_id = end->sends_posted;
	if (!work.wr.sg_list)
		work.wr.sg_list = &work.sge;

	int error = ibv_post_send(end->qp, &work.wr, &bad);

	require(!error || bad == &work.wr, "bad_wr does not name the refused request");
	end->sends_posted += !error;
	return error;
}

int
try_receive(struct end *end, struct ibv_sge sge)
{
	struct ibv_recv_wr wr = {.wr_id = end->receives_posted, .sg_list = &sge, .num_sge = 1};
	struct ibv_recv_wr *bad = NULL;
	int error = end->qp->srq ? ibv_post_srq_recv(end->qp->srq, &wr, &bad)
				 : ibv_post_recv(end->qp, &wr, &bad);

	require(!error || bad == &wr, "bad_wr does not name the refused receive");
	end->receives_posted += !error;
	return error;
}

struct ibv_wc
next_completion(struct ibv_cq *cq)
{
	struct ibv_wc wc;
	int count;

	eventually((count = ibv_poll_cq(cq, 1, &wc)));
	require_eq(count, 1);
	return wc;
}

struct ibv_wc
expect_completion(const char *file, int line, struct ibv_cq *cq, uint64_t wr_id,
		  enum ibv_wc_status status)
{
	double deadline = seconds_now() + PATIENCE_SECONDS;
	struct ibv_wc wc;

	for (; ibv_poll_cq(cq, 1, &wc) != 1; be_patient())
		if (seconds_now() > deadline)
			give_up(file, line, "request %lu did not complete, expected \"%s\"", wr_id,
				ibv_wc_status_str(status));
	if (wc.wr_id != wr_id || wc.status != status)
		give_up(file, line, "request %lu completed with \"%s\", expected %lu with \"%s\"",
			wc.wr_id, ibv_wc_status_str(wc.status), wr_id, ibv_wc_status_str(status));
	return wc;
}

void
let_device_run(void)
{
	static struct end looped;

	if (!looped.qp) {
		OPEN(&looped, .qp_type = IBV_QPT_RC);
		ends_connect(&looped, &looped);
	}
	for (int i = 0; i < ROUND_TRIPS; i++) {
		post(&looped, work_between(&looped, &looped, IBV_WR_RDMA_WRITE, 0));
		expect_send(&looped, IBV_WC_SUCCESS);
	}
}

void
expect_empty(struct ibv_cq *cq)
{
	struct ibv_wc wc = {0};

	let_device_run();
	require(ibv_poll_cq(cq, 1, &wc) == 0, "request %lu should not have completed (\"%s\")",
		wc.wr_id, ibv_wc_status_str(wc.status));
}

void
expect_copied(const struct end *from, const struct end *to, uint32_t offset, uint32_t length)
{
	uint32_t end = offset + length;

	expect_bytes(to->bytes, offset, to->pattern, 0);
	expect_bytes(to->bytes + offset, length, from->pattern, 0);
	expect_bytes(to->bytes + end, BUFFER_SIZE - end, to->pattern, end);
}

void
expect_working(struct end *from, struct end *to)
{
	const uint32_t header = to->qp->qp_type == IBV_QPT_UD ? GRH_SIZE : 0, length = 100;

	pattern_fill(from->bytes, BUFFER_SIZE, from->pattern, 0);
	receive(to, header + length);
	post(from, work_between(from, to, IBV_WR_SEND, length));
	expect_send(from, IBV_WC_SUCCESS);
	require_eq(expect_receive(to, IBV_WC_SUCCESS).byte_len, header + length);
	expect_bytes(to->bytes + header, length, from->pattern, 0);
	pattern_fill(to->bytes, BUFFER_SIZE, to->pattern, 0);
}
