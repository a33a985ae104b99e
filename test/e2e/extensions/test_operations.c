/* SPDX-License-Identifier: BSD-3-Clause */
/* verbs-extensions: the rules of <infiniband/cragdv.h>, tested with QPs of one device. */
#include <fcntl.h>
#include <unistd.h>

#include <infiniband/cragdv.h>

#include "api/fixture.h"

#define MOST_PIECES 32
#define PIECE 1000
#define STRIDE 2048
#define HUGE_PAGE (2 << 20)

SUITE(masked);
SUITE(fast_reg);
SUITE(alloc);

static struct cragdv_masked_atomic
masked_add(void)
{
	return (struct cragdv_masked_atomic){
		.wr_id = a.sends_posted,
		.opcode = CRAGDV_MASKED_FETCH_AND_ADD,
		.send_flags = IBV_SEND_SIGNALED,
		.remote_addr = (uintptr_t)b.bytes,
		.rkey = b.mr->rkey,
		.result = piece_of(&a, 0, 8),
		.fetch_add = {.add = 1},
	};
}

static int
try_masked(struct cragdv_masked_atomic wr)
{
	int error = cragdv_post_masked_atomic(a.qp, &wr);

	a.sends_posted += !error;
	return error;
}

static uint64_t
enabled(struct ibv_qp *qp)
{
	struct cragdv_qp_attr attr;

	succeeds(cragdv_query_qp(qp, &attr, sizeof(attr)));
	return attr.enabled;
}

static void
open_masked(void)
{
	pair_open(IBV_QPT_RC);
	succeeds(cragdv_enable_qp(a.qp, CRAGDV_CAP_MASKED_ATOMICS));
	succeeds(cragdv_enable_qp(b.qp, CRAGDV_CAP_MASKED_ATOMICS));
}

Test(masked, are_off_until_enabled_and_again_after_a_reset)
{
	pair_open(IBV_QPT_RC);
	require_eq(enabled(a.qp), 0);
	require_eq(try_masked(masked_add()), EOPNOTSUPP);
	succeeds(cragdv_enable_qp(a.qp, CRAGDV_CAP_MASKED_ATOMICS));
	require_eq(enabled(a.qp), CRAGDV_CAP_MASKED_ATOMICS);
	succeeds(try_masked(masked_add()));
	expect_send(&a, IBV_WC_REM_INV_REQ_ERR);
	expect_untouched(&b);
	succeeds(move_to(a.qp, IBV_QPS_RESET));
	require_eq(try_masked(masked_add()), EOPNOTSUPP);
}

Test(masked, each_operand_reaches_its_place)
{
	open_masked();

	struct cragdv_masked_atomic wr = masked_add();
	uint64_t *word = (uint64_t *)b.bytes;

	*word = 0x1122334455667788;
	wr.opcode = CRAGDV_MASKED_CMP_AND_SWP;
	wr.cmp_swp.compare = 0xffff3344ffffffff;
	wr.cmp_swp.compare_mask = 0x0000ffff00000000;
	wr.cmp_swp.swap = 0xaaaaaaaaaaaaaaaa;
	wr.cmp_swp.swap_mask = 0x00000000ff0000ff;
	succeeds(try_masked(wr));
	require_eq(expect_send(&a, IBV_WC_SUCCESS).opcode, IBV_WC_COMP_SWAP);
	require_eq(*(uint64_t *)a.bytes, 0x1122334455667788);
	require_eq(*word, 0x11223344aa6677aa);

	wr = masked_add();
	wr.fetch_add.add = 0x60000060;
	wr.fetch_add.field_tops = 0x80000000;
	succeeds(try_masked(wr));
	require_eq(expect_send(&a, IBV_WC_SUCCESS).opcode, IBV_WC_FETCH_ADD);
	require_eq(*word, 0x112233440a66780a);
}

Test(masked, what_is_not_known_is_refused)
{
	open_masked();

	struct cragdv_masked_atomic later = masked_add(), unknown = later, short_result = later;

	later.comp_mask = 1;
	unknown.opcode = 2;
	short_result.result.length = 4;
	require_eq(try_masked(later), EOPNOTSUPP);
	require_eq(try_masked(unknown), EOPNOTSUPP);
	require_eq(try_masked(short_result), EINVAL);
	require_eq(cragdv_enable_qp(a.qp, 1ull << 40), EOPNOTSUPP);
	expect_working(&a, &b);
	OPEN(&a, .qp_type = IBV_QPT_UC);
	require_eq(cragdv_enable_qp(a.qp, CRAGDV_CAP_MASKED_ATOMICS), EOPNOTSUPP);
}

static struct ibv_sge pieces[MOST_PIECES];

/* The pieces lie backwards in the buffer of `b`. */
static struct cragdv_fast_reg
open_fast(uint32_t room)
{
	OPEN(&a, .qp_type = IBV_QPT_RC);
	OPEN(&b, .cap.max_send_sge = MOST_PIECES);
	ends_connect(&a, &b);
	for (int i = 0; i < MOST_PIECES; i++)
		pieces[i] = piece_of(&b, (MOST_PIECES - 1 - i) * STRIDE + 1, PIECE);
	return (struct cragdv_fast_reg){
		.send_flags = IBV_SEND_SIGNALED,
		.access = IBV_ACCESS_REMOTE_WRITE,
		.key = made(cragdv_alloc_fast_key(host.pd, room)),
		.iova = 5,
		.pieces = pieces,
		.num_pieces = MOST_PIECES,
	};
}

static void
register_fast(struct cragdv_fast_reg *wr, enum ibv_wc_status status)
{
	wr->wr_id = b.sends_posted++;
	succeeds(cragdv_post_fast_reg(b.qp, wr));
	expect_send(&b, status);
}

static void
invalidate(const struct ibv_mw *key)
{
	post(&b, ((struct work){.wr = {.opcode = IBV_WR_LOCAL_INV,
				       .send_flags = IBV_SEND_SIGNALED,
				       .invalidate_rkey = key->rkey}}));
	expect_send(&b, IBV_WC_SUCCESS);
}

Test(fast_reg, the_longest_list_takes_a_write_and_holds_its_region)
{
	struct cragdv_fast_reg wr = open_fast(MOST_PIECES);

	register_fast(&wr, IBV_WC_SUCCESS);
	perform(work_at(IBV_WR_RDMA_WRITE, MOST_PIECES * PIECE, wr.iova, wr.key->rkey),
		IBV_WC_SUCCESS);
	for (int i = 0; i < MOST_PIECES; i++) {
		uint32_t end = (MOST_PIECES - 1 - i) * STRIDE + 1 + PIECE;

		expect_bytes(b.bytes + end - PIECE, PIECE, a.pattern, i * PIECE);
		expect_bytes(b.bytes + end, STRIDE - 1 - PIECE, b.pattern, end);
	}
	require_eq(ibv_dereg_mr(b.mr), EBUSY);
	succeeds(ibv_dealloc_mw(wr.key));
	succeeds(ibv_dereg_mr(b.mr));
}

Test(fast_reg, a_key_allows_only_what_it_was_last_given)
{
	static const char *const cases[] = {"invalidated", "earlier key", "beyond the end", "READ"};

	for (int i = 0; i < 4; i++) {
		struct cragdv_fast_reg wr = open_fast(MOST_PIECES);

		in_case("%s", cases[i]);
		register_fast(&wr, IBV_WC_SUCCESS);

		uint32_t rkey = wr.key->rkey;

		if (i < 2)
			invalidate(wr.key);
		if (i == 1)
			register_fast(&wr, IBV_WC_SUCCESS);
		perform(work_at(i == 3 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, MOST_PIECES * PIECE,
				wr.iova + (i == 2), rkey),
			IBV_WC_REM_ACCESS_ERR);
		expect_untouched(&b);
	}
}

Test(fast_reg, a_key_must_be_invalid_and_have_room)
{
	struct cragdv_fast_reg wr = open_fast(MOST_PIECES);

	register_fast(&wr, IBV_WC_SUCCESS);
	register_fast(&wr, IBV_WC_MW_BIND_ERR);
	wr = open_fast(MOST_PIECES - 1);
	register_fast(&wr, IBV_WC_MW_BIND_ERR);
	succeeds(ibv_dereg_mr(b.mr));
}

Test(fast_reg, what_cannot_be_posted_is_refused)
{
	struct cragdv_fast_reg good = open_fast(MOST_PIECES), later = good, empty = good,
			       local = good;
	uint32_t rkey = good.key->rkey;

	later.comp_mask = 1;
	empty.num_pieces = 0;
	local.access |= IBV_ACCESS_LOCAL_WRITE;
	require_eq(cragdv_post_fast_reg(b.qp, &later), EOPNOTSUPP);
	require_eq(cragdv_post_fast_reg(b.qp, &empty), EINVAL);
	require_eq(cragdv_post_fast_reg(b.qp, &local), EINVAL);
	require_eq(cragdv_post_fast_reg(a.qp, &good), EINVAL);
	require_eq(good.key->rkey, rkey);
	refused(cragdv_alloc_fast_key(host.pd, 0), EINVAL);
	refused(cragdv_alloc_fast_key(host.pd, MOST_PIECES + 1), EINVAL);
	expect_working(&b, &a);
}

/* A copied region follows its address, so only a mapped one outlives cragdv_free. */
static void
expect_mapped(uint8_t *bytes)
{
	pair_open(IBV_QPT_RC);

	struct ibv_mr *mr = made(ibv_reg_mr(host.pd, bytes + 1, LONG_MESSAGE, ACCESS_ALL));

	pattern_fill(mr->addr, LONG_MESSAGE, b.pattern, 0);
	succeeds(cragdv_free(bytes));
	perform(work_at(IBV_WR_RDMA_READ, LONG_MESSAGE, (uintptr_t)mr->addr, mr->rkey),
		IBV_WC_SUCCESS);
	expect_bytes(a.bytes, LONG_MESSAGE, b.pattern, 0);
}

Test(alloc, hugepages_are_mapped)
{
	uint8_t *bytes = made(cragdv_alloc(LONG_MESSAGE + 1, CRAGDV_ALLOC_HUGE_ONLY));

	require_eq((uintptr_t)bytes % HUGE_PAGE, 0);
	require_eq(bytes[HUGE_PAGE - 1], 0);
	expect_mapped(bytes);
}

Test(alloc, ordinary_pages_stand_in_and_are_mapped)
{
	/* More than there are hugepages. Only the pages that are registered come to exist. */
	size_t size = (size_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);

	refused(cragdv_alloc(size, CRAGDV_ALLOC_HUGE_ONLY), ENOMEM);
	expect_mapped(made(cragdv_alloc(size, 0)));
}

static int
lowest_free_descriptor(void)
{
	int fd = open("/dev/null", O_RDONLY);

	succeeds(close(fd));
	return fd;
}

Test(alloc, mistakes_are_refused_and_nothing_leaks)
{
	int before = lowest_free_descriptor();
	uint8_t *bytes = made(cragdv_alloc(1, 0));

	refused(cragdv_alloc(0, 0), EINVAL);
	refused(cragdv_alloc(1, 1u << 31), EOPNOTSUPP);
	refused(cragdv_alloc(SIZE_MAX, 0), ENOMEM);
	refused(cragdv_alloc(1ull << 62, 0), ENOMEM);
	require_eq(cragdv_free(bytes + 1), EINVAL);
	succeeds(cragdv_free(bytes));
	require_eq(cragdv_free(bytes), EINVAL);
	succeeds(cragdv_free(NULL));
	require_eq(lowest_free_descriptor(), before);
}
