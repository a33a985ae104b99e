/* SPDX-License-Identifier: BSD-3-Clause */
/* What posting puts into the rings, and what it refuses. */
#include <sched.h>

#include "fixture.h"

#define ROOM (FAKE_SEND_STRIDE - sizeof(struct crag_send_wqe))

static const struct ibv_send_wr plain_send = {.opcode = IBV_WR_SEND};
static uint32_t posted;

/* Posts a request on the fixture's QP and returns its ring entry. */
static const struct crag_send_wqe *
entry_for(struct ibv_send_wr wr, struct ibv_sge sge)
{
	cr_assert_eq(post(f.qp, wr, sge), 0);

	const struct crag_send_wqe *wqe = fake_send(f.qp, posted++);

	cr_assert(wqe);
	return wqe;
}

static bool
is_inlined(struct ibv_sge sge)
{
	return entry_for(plain_send, sge)->flags & IBV_SEND_INLINE;
}

SUITE(post);

Test(post, a_write_names_its_source_and_target)
{
	struct ibv_sge sge = piece(8, 500);
	const struct crag_send_wqe *wqe =
		entry_for((struct ibv_send_wr){.opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
					       .send_flags = IBV_SEND_SIGNALED,
					       .imm_data = 5,
					       .wr.rdma = {0x1000, 9}},
			  sge);

	cr_assert(wqe->opcode == IBV_WR_RDMA_WRITE_WITH_IMM && wqe->flags == IBV_SEND_SIGNALED);
	cr_assert(wqe->remote.addr == 0x1000 && wqe->remote.rkey == 9 && wqe->imm == 5);
	cr_assert_eq(wqe->num_sge, 1);
	cr_assert_arr_eq(wqe + 1, &sge, sizeof(sge));
}

Test(post, an_atomic_puts_its_operands_before_its_list)
{
	struct {
		struct crag_wqe_atomic operands;
		struct ibv_sge sge;
	} body = {{3, 4}, piece(0, 8)};
	const struct crag_send_wqe *wqe =
		entry_for((struct ibv_send_wr){.opcode = IBV_WR_ATOMIC_CMP_AND_SWP,
					       .wr.atomic = {64, 3, 4, 9}},
			  body.sge);

	cr_assert(wqe->remote.addr == 64 && wqe->remote.rkey == 9);
	cr_assert_arr_eq(wqe + 1, &body, sizeof(body));
}

Test(post, an_atomic_write_carries_exactly_eight_bytes)
{
	struct ibv_send_wr wr = {.opcode = IBV_WR_ATOMIC_WRITE};

	memcpy(f.buffer, "1234567", 8);
	cr_assert_eq(post(f.qp, wr, piece(0, 7)), EINVAL);
	cr_assert_eq(post(f.qp, wr, piece(0, 9)), EINVAL);
	cr_assert_str_eq((const char *)(entry_for(wr, piece(0, 8)) + 1), "1234567");
}

Test(post, the_doorbell_rings_only_when_armed)
{
	cr_assert_eq(post_send(f.qp, 1), 0);
	cr_assert_eq(fake.doorbell->top, 0);
	fake_qp_shared(f.qp)->armed = 1;
	cr_assert_eq(post_receive(f.qp, 2), 0);
	cr_assert_eq(fake.doorbell->top, 0);
	cr_assert_eq(post_send(f.qp, 3), 0);
	cr_assert_eq(fake.doorbell->top, f.qp->qp_num);
	cr_assert_eq(fake_qp_shared(f.qp)->armed, 0);
}

Test(post, a_receive_rings_in_the_error_state)
{
	fake_qp_shared(f.qp)->state = IBV_QPS_ERR;
	fake_qp_shared(f.qp)->armed = 1;
	cr_assert_eq(post_receive(f.qp, 1), 0);
	cr_assert_eq(fake.doorbell->top, f.qp->qp_num);
}

Test(post, each_state_takes_what_it_should)
{
	for (int state = IBV_QPS_RESET; state <= IBV_QPS_ERR; state++) {
		fake_qp_shared(f.qp)->state = state;
		cr_assert_eq(post_send(f.qp, 0), state < IBV_QPS_RTS ? EINVAL : 0);
		cr_assert_eq(post_receive(f.qp, 0), state == IBV_QPS_RESET ? EINVAL : 0);
	}
}

Test(post, a_list_is_posted_up_to_its_first_bad_request)
{
	struct ibv_sge list[MAX_SGE + 1] = {0};
	struct ibv_send_wr second = {
		.opcode = IBV_WR_SEND, .sg_list = list, .num_sge = MAX_SGE + 1};
	struct ibv_send_wr first = {.opcode = IBV_WR_SEND, .next = &second};
	struct ibv_send_wr *bad;

	cr_assert_eq(ibv_post_send(f.qp, &first, &bad), EINVAL);
	cr_assert_eq(bad, &second);
	cr_assert(fake_send(f.qp, 0) && !fake_send(f.qp, 1));
}

Test(post, inline_data_stops_at_the_limit)
{
	struct ibv_send_wr wr = {.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_INLINE};

	cr_assert_eq(post(f.qp, wr, piece(0, MAX_INLINE + 1)), EINVAL);
	cr_assert_eq(entry_for(wr, piece(0, MAX_INLINE))->inline_length, MAX_INLINE);
}

Test(post, a_datagram_names_its_address_handle)
{
	struct ibv_ah *ah = ibv_create_ah(f.pd, &(struct ibv_ah_attr){0});
	struct ibv_send_wr wr = {.opcode = IBV_WR_RDMA_WRITE, .wr.ud = {ah, 11, 12}};

	f.other = ready_qp(qp_attr(IBV_QPT_UD));
	cr_assert_eq(post(f.other, wr, piece(0, 8)), EINVAL);
	cr_assert_eq(post_send(f.other, 0), EINVAL);
	wr.opcode = IBV_WR_SEND;
	cr_assert_eq(post(f.other, wr, piece(0, 8)), 0);

	const struct crag_send_wqe *wqe = fake_send(f.other, 0);

	cr_assert(wqe->ud.ah == FAKE_AH_NUMBER && wqe->ud.qpn == 11 && wqe->ud.qkey == 12);
	cr_assert_eq(ibv_destroy_ah(ah), 0);
}

Test(post, a_polled_completion_frees_the_slots_before_it)
{
	for (int i = 0; i < DEPTH; i++)
		cr_assert_eq(post_send(f.qp, i), 0);
	complete_send(f.qp, 2);
	cr_assert_eq(post_send(f.qp, 0), ENOMEM);
	expect_completion(2, IBV_WC_SUCCESS);
	for (int i = 0; i < 3; i++)
		cr_assert_eq(post_send(f.qp, 0), 0);
	cr_assert_eq(post_send(f.qp, 0), ENOMEM);
}

Test(post, a_small_send_is_inlined)
{
	memcpy(f.buffer + 100, "hello", 6);

	const struct crag_send_wqe *wqe = entry_for(plain_send, piece(100, ROOM));

	cr_assert(wqe->flags & IBV_SEND_INLINE && wqe->inline_length == ROOM);
	cr_assert_str_eq((const char *)(wqe + 1), "hello");
	cr_assert_not(is_inlined(piece(0, ROOM + 1)));
}

Test(post, nothing_is_inlined_that_the_engine_would_refuse)
{
	struct ibv_pd *pd = ibv_alloc_pd(f.context);
	struct ibv_mr *mr = ibv_reg_mr(pd, f.buffer, 64, 0);
	struct ibv_sge sge = piece(0, 8);

	cr_assert_not(is_inlined(piece(sizeof(f.buffer) - 7, 8)));
	cr_assert_not(is_inlined(piece(-1, 8)));
	cr_assert_not(is_inlined((struct ibv_sge){sge.addr, 8, sge.lkey + 1}));
	cr_assert_not(is_inlined((struct ibv_sge){sge.addr, 8, mr->lkey}));
	cr_assert_eq(ibv_dereg_mr(f.mr), 0);
	f.mr = NULL;
	cr_assert_not(is_inlined(sge));
	cr_assert(!ibv_dereg_mr(mr) && !ibv_dealloc_pd(pd));
}

Test(post, riding_honours_the_iova)
{
	struct ibv_mr *mr = ibv_reg_mr_iova(f.pd, f.buffer + 10, 64, 0x5000, 0);

	memcpy(f.buffer + 14, "moved", 6);
	cr_assert_str_eq(
		(const char *)(entry_for(plain_send, (struct ibv_sge){0x5004, 6, mr->lkey}) + 1),
		"moved");
	cr_assert_eq(ibv_dereg_mr(mr), 0);
}

Test(post, nothing_is_inlined_behind_a_fence_or_a_pending_read)
{
	struct ibv_send_wr fenced = {.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_FENCE};

	cr_assert_eq(entry_for(fenced, piece(0, 8))->flags, IBV_SEND_FENCE);
	cr_assert_eq(
		entry_for((struct ibv_send_wr){.opcode = IBV_WR_RDMA_READ}, piece(0, 8))->flags, 0);
	cr_assert_not(is_inlined(piece(0, 8)));
	complete_send(f.qp, 1);
	expect_completion(0, IBV_WC_SUCCESS);
	cr_assert(is_inlined(piece(0, 8)));
}

Test(post, binding_a_type_1_window_steps_its_key)
{
	struct ibv_mw *mw = ibv_alloc_mw(f.pd, IBV_MW_TYPE_1);
	struct ibv_mw_bind bind = {.bind_info = {f.mr, 0x40, 16, IBV_ACCESS_REMOTE_READ}};
	struct crag_wqe_bind body = {16, f.mr->lkey, IBV_ACCESS_REMOTE_READ, 1};
	struct ibv_send_wr as_type_2 = {.opcode = IBV_WR_BIND_MW,
					.bind_mw = {mw, 0, bind.bind_info}};
	uint32_t old = mw->rkey;

	cr_assert_eq(post(f.qp, as_type_2, piece(0, 0)), EINVAL);
	cr_assert_eq(ibv_bind_mw(f.qp, mw, &bind), 0);
	cr_assert_eq(mw->rkey, ibv_inc_rkey(old));

	const struct crag_send_wqe *wqe = fake_send(f.qp, 0);

	cr_assert(wqe->imm == old && wqe->remote.rkey == mw->rkey && wqe->remote.addr == 0x40);
	cr_assert_arr_eq(wqe + 1, &body, sizeof(body));
	cr_assert_eq(ibv_dealloc_mw(mw), 0);
}

static struct ibv_qp_ex *
start_batch(struct ibv_qp *qp, int writes)
{
	struct ibv_qp_ex *ex = ibv_qp_to_qp_ex(qp);

	ibv_wr_start(ex);
	for (int i = 0; i < writes; i++) {
		ex->wr_id = 10 + i;
		ex->wr_flags = IBV_SEND_SIGNALED;
		ibv_wr_rdma_write(ex, 9, 0x1000);
		ibv_wr_set_sge(ex, f.mr->lkey, (uintptr_t)f.buffer, 500);
	}
	return ex;
}

Test(post, a_batch_appears_at_its_end_as_post_send_would_write_it)
{
	struct ibv_qp_ex *ex = start_batch(f.qp, 2);
	struct ibv_send_wr twin = {.opcode = IBV_WR_RDMA_WRITE,
				   .send_flags = IBV_SEND_SIGNALED,
				   .wr.rdma = {0x1000, 9}};

	cr_assert_null(fake_send(f.qp, 0));
	cr_assert_eq(ibv_wr_complete(ex), 0);
	posted = 2;
	cr_assert_arr_eq(&fake_send(f.qp, 1)->opcode, &entry_for(twin, piece(0, 500))->opcode,
			 FAKE_SEND_STRIDE - sizeof(uint32_t));
	complete_send(f.qp, 1);
	expect_completion(11, IBV_WC_SUCCESS);
}

/* ibv_post_send has a tuned path for these, which the ibv_wr_* calls do not take. */
Test(post, both_ways_of_posting_write_the_same_entry_for_any_piece)
{
	struct ibv_qp_ex *ex = ibv_qp_to_qp_ex(f.qp);
	unsigned int seed = 1;

	for (int i = 0; i < 200; i++) {
		struct ibv_sge sge = piece(rand_r(&seed) % 512, rand_r(&seed) % (2 * ROOM));
		struct ibv_send_wr twin = {.opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
					   .send_flags = rand_r(&seed) % IBV_SEND_INLINE,
					   .imm_data = rand_r(&seed),
					   .wr.rdma = {rand_r(&seed), rand_r(&seed)}};

		sge.lkey += i % 5 == 0;
		ibv_wr_start(ex);
		ex->wr_flags = twin.send_flags;
		ibv_wr_rdma_write_imm(ex, twin.wr.rdma.rkey, twin.wr.rdma.remote_addr,
				      twin.imm_data);
		ibv_wr_set_sge(ex, sge.lkey, sge.addr, sge.length);
		cr_assert_eq(ibv_wr_complete(ex), 0);

		const struct crag_send_wqe *plain = fake_send(f.qp, posted++);
		size_t body = plain->num_sge ? sizeof(sge) : plain->inline_length;

		cr_assert_arr_eq(&plain->opcode, &entry_for(twin, sge)->opcode,
				 sizeof(*plain) - sizeof(plain->seq) + body);
		complete_send(f.qp, posted - 1);
		expect_completion(0, IBV_WC_SUCCESS);
	}
}

Test(post, an_aborted_or_failed_batch_posts_nothing)
{
	ibv_wr_abort(start_batch(f.qp, 2));
	cr_assert_eq(ibv_wr_complete(start_batch(f.qp, DEPTH + 1)), ENOMEM);
	cr_assert_null(fake_send(f.qp, 0));
	cr_assert_eq(entry_for(plain_send, piece(0, 8))->opcode, IBV_WR_SEND);
	cr_assert_null(fake_send(f.qp, 1));
}

Test(post, a_datagram_in_a_batch_needs_an_address)
{
	f.other = ready_qp(qp_attr(IBV_QPT_UD));

	struct ibv_qp_ex *ex = start_batch(f.other, 0);

	ibv_wr_send(ex);
	cr_assert_eq(ibv_wr_complete(ex), EINVAL);
}

#define PER_THREAD 1000

static void *
send_many(void *first)
{
	for (uint64_t i = 0; i < PER_THREAD; i++)
		while (post_send(f.qp, (uintptr_t)first + 2 * i))
			sched_yield();
	return NULL;
}

Test(post, two_threads_share_a_qp_and_lose_nothing)
{
	uint64_t expected[2] = {0, 1};
	pthread_t threads[2];
	uint32_t wrong = 0;

	for (uintptr_t i = 0; i < 2; i++)
		cr_assert_eq(pthread_create(&threads[i], NULL, send_many, (void *)i), 0);
	for (uint32_t position = 0; position < 2 * PER_THREAD; position++) {
		struct ibv_wc wc = {0};

		while (!fake_send(f.qp, position))
			sched_yield();
		complete_send(f.qp, position);
		wrong += ibv_poll_cq(f.cq, 1, &wc) != 1 || wc.wr_id != expected[wc.wr_id % 2];
		expected[wc.wr_id % 2] += 2;
	}
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	cr_assert_eq(wrong, 0);
}

Test(post, positions_outgrow_the_16_bits_of_a_tag)
{
	uint32_t wrong = 0;

	for (uint32_t position = 0; position < 70000; position += DEPTH) {
		struct ibv_wc wc;

		for (int i = 0; i < DEPTH; i++)
			wrong += post_send(f.qp, position + i) != 0;
		complete_send(f.qp, position + DEPTH - 1);
		wrong += ibv_poll_cq(f.cq, 1, &wc) != 1 || wc.wr_id != position + DEPTH - 1;
	}
	cr_assert_eq(wrong, 0);
}
