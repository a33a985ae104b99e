/* SPDX-License-Identifier: BSD-3-Clause */
/* The ibv_wr_* calls, and thread and parent domains. */
#include "api/fixture.h"

#define SENDS (IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM)
#define WRITES (IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM)
#define ATOMICS (IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD)

SUITE(builders);

static struct ibv_qp_ex *qp;

/* Also starts the first list of requests. */
static void
open_for(enum ibv_qp_type type, uint64_t operations)
{
	OPEN(&a, .qp_type = type, .send_ops_flags = operations);
	OPEN(&b, .qp_type = type);
	ends_connect(&a, &b);
	qp = made(ibv_qp_to_qp_ex(a.qp));
	ibv_wr_start(qp);
}

static struct ibv_qp_ex *
next_request(void)
{
	qp->wr_id = a.sends_posted++;
	qp->wr_flags = IBV_SEND_SIGNALED;
	return qp;
}

static void
set_piece(uint32_t offset, uint32_t length)
{
	ibv_wr_set_sge(qp, a.mr->lkey, (uintptr_t)a.bytes + offset, length);
}

static void
add_write(uint32_t length)
{
	ibv_wr_rdma_write(next_request(), b.mr->rkey, (uintptr_t)b.bytes);
	set_piece(0, length);
}

static void
complete_all(void)
{
	succeeds(ibv_wr_complete(qp));
	while (a.sends_seen < a.sends_posted)
		expect_send(&a, IBV_WC_SUCCESS);
}

Test(builders, every_way_to_name_the_data_moves_it)
{
	open_for(IBV_QPT_RC, SENDS | WRITES);

	const struct ibv_sge pieces[] = {piece_of(&a, 10, 1), piece_of(&a, 11, 9)};
	const struct ibv_data_buf buffers[] = {{a.bytes + 30, 3}, {a.bytes + 33, 7}};

	succeeds(try_receive(&b, piece_of(&b, 0, 10)));
	succeeds(try_receive(&b, piece_of(&b, 10, 10)));
	receive(&b, 0);
	ibv_wr_send(next_request());
	set_piece(0, 10);
	ibv_wr_send_imm(next_request(), 0x1111);
	ibv_wr_set_sge_list(qp, COUNT(pieces), pieces);
	ibv_wr_rdma_write(next_request(), b.mr->rkey, (uintptr_t)b.bytes + 20);
	ibv_wr_set_inline_data(qp, a.bytes + 20, 10);
	ibv_wr_rdma_write_imm(next_request(), b.mr->rkey, (uintptr_t)b.bytes + 30, 0x2222);
	ibv_wr_set_inline_data_list(qp, COUNT(buffers), buffers);
	complete_all();

	require_eq(expect_receive(&b, IBV_WC_SUCCESS).byte_len, 10);
	require_eq(expect_receive(&b, IBV_WC_SUCCESS).imm_data, 0x1111);
	require_eq(expect_receive(&b, IBV_WC_SUCCESS).imm_data, 0x2222);
	expect_copied(&a, &b, 0, 40);
}

Test(builders, atomics_and_reads_return_their_values)
{
	open_for(IBV_QPT_RC, ATOMICS | IBV_QP_EX_WITH_RDMA_READ);

	uint64_t *target = (uint64_t *)b.bytes, *results = (uint64_t *)a.bytes;

	*target = 5;
	ibv_wr_atomic_fetch_add(next_request(), b.mr->rkey, (uintptr_t)target, 2);
	set_piece(0, 8);
	ibv_wr_atomic_cmp_swp(next_request(), b.mr->rkey, (uintptr_t)target, 7, 11);
	set_piece(8, 8);
	ibv_wr_rdma_read(next_request(), b.mr->rkey, (uintptr_t)target);
	set_piece(16, 8);
	complete_all();
	require_eq(results[0], 5);
	require_eq(results[1], 7);
	require_eq(results[2], 11);
}

Test(builders, an_atomic_write_stores_eight_aligned_bytes)
{
	open_for(IBV_QPT_RC, IBV_QP_EX_WITH_ATOMIC_WRITE);
	ibv_wr_atomic_write(next_request(), b.mr->rkey, (uintptr_t)b.bytes + 8, a.bytes);
	ibv_wr_atomic_write(next_request(), b.mr->rkey, (uintptr_t)b.bytes + 20, a.bytes);
	succeeds(ibv_wr_complete(qp));
	require_eq(expect_send(&a, IBV_WC_SUCCESS).opcode, IBV_WC_ATOMIC_WRITE);
	expect_send(&a, IBV_WC_REM_INV_REQ_ERR);
	expect_copied(&a, &b, 8, 8);
}

Test(builders, a_datagram_takes_its_address)
{
	open_for(IBV_QPT_UD, SENDS);
	receive(&b, BUFFER_SIZE);
	ibv_wr_send(next_request());
	ibv_wr_set_ud_addr(qp, new_ah(host.pd, host.gid), b.qp->qp_num, QKEY);
	set_piece(0, 100);
	complete_all();
	expect_receive(&b, IBV_WC_SUCCESS);
	expect_bytes(b.bytes + GRH_SIZE, 100, a.pattern, 0);
}

Test(builders, a_window_is_bound_invalidated_and_bound_again)
{
	open_for(IBV_QPT_RC, IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_LOCAL_INV);

	struct ibv_mw *window = made(ibv_alloc_mw(host.pd, IBV_MW_TYPE_2));
	struct ibv_mw_bind_info range = {a.mr, (uintptr_t)a.bytes, 100, IBV_ACCESS_REMOTE_WRITE};
	uint32_t first = ibv_inc_rkey(window->rkey), second = ibv_inc_rkey(first);
	struct work write = work_between(&b, &a, IBV_WR_RDMA_WRITE, 100);

	ibv_wr_bind_mw(next_request(), window, first, &range);
	ibv_wr_local_inv(next_request(), first);
	ibv_wr_bind_mw(next_request(), window, second, &range);
	complete_all();
	write.wr.wr.rdma.rkey = second;
	post(&b, write);
	expect_send(&b, IBV_WC_SUCCESS);
	expect_copied(&b, &a, 0, 100);
}

static void
expect_discarded(void)
{
	a.sends_seen = a.sends_posted;
	expect_empty(a.send_cq);
	ibv_wr_start(qp);
	add_write(8);
	complete_all();
	expect_copied(&a, &b, 0, 8);
}

Test(builders, nothing_runs_before_complete_and_abort_discards_all)
{
	open_for(IBV_QPT_RC, WRITES);
	add_write(100);
	add_write(200);
	let_device_run();
	ibv_wr_abort(qp);
	expect_discarded();
}

Test(builders, one_bad_request_discards_the_whole_list)
{
	open_for(IBV_QPT_RC, WRITES);
	add_write(100);
	ibv_wr_rdma_write(next_request(), b.mr->rkey, (uintptr_t)b.bytes);
	ibv_wr_set_inline_data(qp, a.bytes, a.cap.max_inline_data + 1);
	require(ibv_wr_complete(qp), "too much inline data was accepted");
	expect_discarded();
}

Test(builders, a_list_longer_than_the_queue_is_discarded)
{
	open_for(IBV_QPT_RC, WRITES);
	for (uint32_t i = 0; i <= a.cap.max_send_wr; i++)
		add_write(100);
	require_eq(ibv_wr_complete(qp), ENOMEM);
	expect_discarded();
}

Test(builders, an_operation_that_the_transport_lacks_is_refused_at_creation)
{
	struct ibv_cq *cq = new_cq(1);
	struct ibv_qp_init_attr_ex init = {
		.qp_type = IBV_QPT_UD,
		.send_cq = cq,
		.recv_cq = cq,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = host.pd,
		.send_ops_flags = IBV_QP_EX_WITH_RDMA_READ,
	};

	refused(ibv_create_qp_ex(host.context, &init), EOPNOTSUPP);
}

Test(builders, a_parent_domain_protects_like_its_pd_and_keeps_its_parts)
{
	struct ibv_parent_domain_init_attr parts = {
		.pd = host.pd,
		.td = made(ibv_alloc_td(host.context, &(struct ibv_td_init_attr){0})),
	};
	struct ibv_pd *parent = made(ibv_alloc_parent_domain(host.context, &parts));

	OPEN(&a, .pd = parent);
	OPEN(&b, .qp_type = IBV_QPT_RC);
	ends_connect(&a, &b);
	succeeds(ibv_dereg_mr(a.mr));
	a.mr = register_again(&a, host.pd, ACCESS_ALL);
	expect_working(&a, &b);
	require_eq(ibv_dealloc_pd(parent), EBUSY);
	require_eq(ibv_dealloc_td(parts.td), EBUSY);
	succeeds(ibv_destroy_qp(a.qp));
	succeeds(ibv_dealloc_pd(parent));
	succeeds(ibv_dealloc_td(parts.td));
}

Test(builders, a_discarded_bind_leaves_the_window_its_key)
{
	open_for(IBV_QPT_RC, IBV_QP_EX_WITH_BIND_MW);

	struct ibv_mw *window = made(ibv_alloc_mw(host.pd, IBV_MW_TYPE_2));
	struct ibv_mw_bind_info range = {a.mr, (uintptr_t)a.bytes, 100, IBV_ACCESS_REMOTE_WRITE};
	uint32_t key = window->rkey;

	ibv_wr_bind_mw(next_request(), window, ibv_inc_rkey(window->rkey), &range);
	ibv_wr_bind_mw(next_request(), window, ibv_inc_rkey(window->rkey), &range);
	ibv_wr_abort(qp);
	require_eq(window->rkey, key);

	ibv_wr_start(qp);
	ibv_wr_bind_mw(next_request(), window, ibv_inc_rkey(key), &range);
	ibv_wr_bind_mw(next_request(), NULL, key, &range);
	require_eq(ibv_wr_complete(qp), EINVAL);
	require_eq(window->rkey, key);
}
