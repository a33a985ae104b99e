/* SPDX-License-Identifier: BSD-3-Clause */
/* Masked atomics and fast registration, against plain models. */
#include "story.h"

#define WORDS 4
#define BATCH 64
#define PIECES SIM_MAX_SGE
#define PIECE_ROOM 8192
#define IOVA 0x7000

static void
misbehave(void)
{
	sim.network.loss = sim.network.duplication = sim.network.reordering = 0.05;
}

static uint64_t
random_mask(void)
{
	uint64_t bits = sim_random(), sparse = bits & sim_random();
	const uint64_t masks[] = {0, UINT64_MAX, bits, sparse & sim_random(),
				  1ull << sim_below(64)};

	return masks[sim_below(sizeof(masks) / sizeof(*masks))];
}

/* Bit by bit, as the manual tells it. */
static uint64_t
model(bool adds, const struct crag_wqe_masked *body, uint64_t before)
{
	uint64_t after = 0, carry = 0;

	for (int bit = 0; bit < 64; bit++) {
		uint64_t old = before >> bit & 1, given = body->operands.compare_add >> bit & 1;
		bool masked = body->mask >> bit & 1;

		if (adds) {
			after |= (old + given + carry) % 2 << bit;
			carry = masked ? 0 : (old + given + carry) / 2;
		} else if ((body->compare_mask >> bit & 1) && old != given) {
			return before;
		} else {
			after |= (masked ? body->operands.swap >> bit & 1 : old) << bit;
		}
	}
	return after;
}

static struct crag_send_wqe *
next_request(struct sim_qp *qp, uint8_t opcode, uint8_t pieces)
{
	struct crag_send_wqe *wqe = crag_ring_slot(&qp->qp.sq.ring, qp->posted);

	*wqe = (struct crag_send_wqe){
		.opcode = opcode, .flags = IBV_SEND_SIGNALED, .num_sge = pieces};
	return wqe;
}

static void
post_masked(bool adds, const struct crag_wqe_masked *body, struct crag_sge word)
{
	struct crag_send_wqe *wqe = next_request(
		story.a, adds ? CRAG_WR_MASKED_FETCH_AND_ADD : CRAG_WR_MASKED_CMP_AND_SWP, 1);

	wqe->remote.addr = word.addr;
	wqe->remote.rkey = word.lkey;
	memcpy(wqe + 1, body, sizeof(*body));
	sim_publish(story.a);
}

/* Returns whether it is a compare-and-swap that changes the word. */
static bool
post_random_masked(uint32_t slot)
{
	uint32_t index = sim_below(WORDS);
	uint64_t *word = (uint64_t *)story.remote->model + index, before = *word;
	bool adds = sim_chance(0.5);
	struct crag_wqe_masked body = {.result = sim_piece(story.local, 8 * slot, 8)};

	body.mask = random_mask();
	body.compare_mask = adds ? 0 : random_mask();
	body.operands.swap = sim_random();
	body.operands.compare_add = sim_random();
	if (!adds && sim_chance(0.6))
		body.operands.compare_add =
			before ^ (body.operands.compare_add & ~body.compare_mask);
	((uint64_t *)story.local->model)[slot] = before;
	*word = model(adds, &body, before);
	post_masked(adds, &body, sim_piece(story.remote, 8 * index, 8));
	return !adds && *word != before;
}

Test(masked, agree_with_the_model_under_loss_and_duplicates)
{
	sim_for_seeds(30) {
		unsigned int swaps = 0;

		story_begin(NULL, run % SIM_WAYS);
		crag_qp_set_extensions(&story.a->qp, CRAG_EXTENSION_MASKED_ATOMICS);
		crag_qp_set_extensions(&story.b->qp, CRAG_EXTENSION_MASKED_ATOMICS);
		misbehave();
		for (uint32_t slot = 0; slot < 8 * BATCH; slot++) {
			swaps += post_random_masked(slot);
			if ((slot + 1) % BATCH == 0)
				story_complete(BATCH);
		}
		story_check();
		sim_check(swaps && sim.tally.lost && sim.tally.duplicated);
		sim_check(sim_counter(NULL, duplicate_request));
		sim_equal(sim_counter(NULL, rx_atomic_requests), 8 * BATCH);
	}
}

Test(masked, are_refused_by_whichever_end_has_them_off)
{
	sim_for_seeds(2) {
		bool asker_has_them = run % 2;

		story_begin(NULL, SIM_MAPPED);
		crag_qp_set_extensions(asker_has_them ? &story.a->qp : &story.b->qp,
				       CRAG_EXTENSION_MASKED_ATOMICS);
		post_masked(true,
			    &(struct crag_wqe_masked){{1, 0}, sim_piece(story.local, 0, 8), 0, 0},
			    sim_piece(story.remote, 0, 8));
		sim_expect(story.a->send_cq,
			   asker_has_them ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_LOC_QP_OP_ERR);
		story_check();
	}
}

/* A key of `b`, over pieces of buffers that are reached in different ways. */
static struct {
	struct crag_window *window;
	struct sim_buffer *buffers[PIECES];
	struct crag_sge list[PIECES];
	uint32_t key;
	uint32_t length;
} fast;

static void
begin_fast(void)
{
	story_begin(NULL, SIM_MAPPED);
	fast.window = sim_window(story.remote, story.b->qp.entry.number);
	crag_window_unbind(fast.window);
	fast.window->parts = sim_alloc(PIECES * sizeof(struct crag_part), NULL);
	fast.window->max_parts = PIECES;
	fast.key = fast.window->key;
	for (int i = 0; i < PIECES; i++)
		fast.buffers[i] = sim_buffer(story.b->host, sim_below(SIM_WAYS), 2 * PIECE_ROOM);
}

static void
choose_pieces(void)
{
	fast.length = 0;
	for (int i = 0; i < PIECES; i++) {
		uint32_t length = 1 + sim_below(sim_chance(0.3) ? 3 : PIECE_ROOM);

		fast.list[i] = sim_piece(fast.buffers[i], sim_below(PIECE_ROOM), length);
		fast.length += length;
	}
}

static void
register_pieces(enum ibv_wc_status status)
{
	struct crag_send_wqe *wqe = next_request(story.b, IBV_WR_BIND_MW, PIECES);
	struct crag_wqe_bind body = {.access = CRAG_ACCESS_REMOTE, .type = CRAG_BIND_LIST};

	wqe->imm = fast.key;
	wqe->remote.rkey = fast.key = ibv_inc_rkey(fast.key);
	wqe->remote.addr = IOVA;
	memcpy(mempcpy(wqe + 1, &body, sizeof(body)), fast.list, sizeof(fast.list));
	sim_publish(story.b);
	sim_expect(story.b->send_cq, status);
}

static uint8_t *
model_byte(uint32_t offset)
{
	int i = 0;

	for (; offset >= fast.list[i].length; i++)
		offset -= fast.list[i].length;
	return fast.buffers[i]->model + (fast.list[i].addr - fast.buffers[i]->region.iova) + offset;
}

static void
post_through_key(enum ibv_wr_opcode opcode, uint32_t offset, uint32_t length)
{
	struct sim_request request = story_request(opcode, offset, length);

	request.remote = (struct crag_sge){.addr = IOVA + offset, .lkey = fast.key};
	sim_post(story.a, &request);
}

static void
transfer_at_random(bool writes)
{
	uint32_t offset = sim_chance(0.5) ? 0 : sim_below(fast.length);
	uint32_t end = sim_chance(0.5) ? fast.length : offset + 1 + sim_below(fast.length - offset);

	for (uint32_t at = offset; at < end; at++)
		if (writes)
			*model_byte(at) = story.local->model[at];
		else
			story.local->model[at] = *model_byte(at);
	post_through_key(writes ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ, offset, end - offset);
	story_complete(1);
}

static void
post_invalidation(bool by_peer)
{
	if (by_peer)
		story_receive(0, 0);
	sim_post(by_peer ? story.a : story.b,
		 &(struct sim_request){.opcode = by_peer ? IBV_WR_SEND_WITH_INV : IBV_WR_LOCAL_INV,
				       .imm = fast.key});
}

static void
await_invalidation(bool by_peer)
{
	sim_expect((by_peer ? story.a : story.b)->send_cq, IBV_WC_SUCCESS);
	if (by_peer)
		sim_equal(sim_expect(story.b->receives.cq, IBV_WC_SUCCESS).imm, fast.key);
}

static void
check_pieces(int32_t holds)
{
	for (int i = 0; i < PIECES; i++) {
		sim_buffer_check(fast.buffers[i], 0, 2 * PIECE_ROOM);
		sim_equal(fast.buffers[i]->region.windows, holds);
	}
}

Test(fast_reg, a_key_joins_its_pieces_under_loss_and_duplicates)
{
	sim_for_seeds(30) {
		begin_fast();
		misbehave();
		for (int io = 0; io < 10; io++) {
			choose_pieces();
			register_pieces(IBV_WC_SUCCESS);
			transfer_at_random(true);
			transfer_at_random(false);
			check_pieces(1);
			post_invalidation(io % 2);
			await_invalidation(io % 2);
		}
		story_check();
		check_pieces(0);
	}
}

Test(fast_reg, an_invalidated_key_is_refused_at_once)
{
	sim_for_seeds(8) {
		bool by_peer = run % 2;

		begin_fast();
		choose_pieces();
		register_pieces(IBV_WC_SUCCESS);
		post_invalidation(by_peer);
		if (!by_peer)
			await_invalidation(by_peer);
		/* In the same burst as the peer's invalidation. */
		post_through_key(run / 2 % 2 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, 0,
				 fast.length);
		if (by_peer)
			await_invalidation(by_peer);
		sim_expect(story.a->send_cq, IBV_WC_REM_ACCESS_ERR);
		story_check();
		check_pieces(0);
	}
}

Test(fast_reg, a_list_with_one_bad_piece_holds_nothing)
{
	sim_for_seeds(12) {
		begin_fast();
		choose_pieces();

		struct crag_sge *bad = &fast.list[run / 3 % PIECES];

		if (run % 3 == 0)
			bad->lkey ^= 1;
		else
			bad->length = run % 3 == 1 ? 0 : 2 * PIECE_ROOM + 1;
		register_pieces(IBV_WC_MW_BIND_ERR);
		check_pieces(0);
	}
}

Test(fast_reg, an_atomic_must_lie_within_one_piece)
{
	sim_for_seeds(3) {
		begin_fast();
		for (int i = 0; i < PIECES; i++)
			fast.list[i] = sim_piece(fast.buffers[i], 0, i == 1 ? 12 : 8);
		register_pieces(IBV_WC_SUCCESS);
		memcpy(story.local->model + 8, fast.buffers[1]->model, 8);
		++*(uint64_t *)fast.buffers[1]->model;
		post_through_key(IBV_WR_ATOMIC_FETCH_AND_ADD, 8, 8);
		post_through_key(IBV_WR_ATOMIC_FETCH_AND_ADD, 16, 8);
		story_complete(1);
		sim_expect(story.a->send_cq, IBV_WC_REM_INV_REQ_ERR);
		story_check();
		check_pieces(1);
	}
}
