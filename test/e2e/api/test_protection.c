/* SPDX-License-Identifier: BSD-3-Clause */
/* Keys, ranges, domains and rights: a request that lacks one touches no memory. */
#include <sys/mman.h>
#include <unistd.h>

#include "api/fixture.h"

SUITE(protection);

static const struct {
	enum ibv_wr_opcode opcode;
	unsigned right;
} remote[] = {
	{IBV_WR_RDMA_WRITE, IBV_ACCESS_REMOTE_WRITE},
	{IBV_WR_RDMA_READ, IBV_ACCESS_REMOTE_READ},
	{IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_ACCESS_REMOTE_ATOMIC},
	{IBV_WR_ATOMIC_CMP_AND_SWP, IBV_ACCESS_REMOTE_ATOMIC},
};

enum flaw {
	WRONG_KEY,
	DEREGISTERED,
	OTHER_PD,
	OTHER_CONTEXT,
	STARTS_EARLY,
	ENDS_LATE,
	WRAPS_AROUND,
	LACKS_RIGHT,
	FLAWS
};

static const char *const flaw_names[FLAWS] = {
	"a wrong key",	  "a deregistered key", "another PD",	    "another context",
	"an early start", "a late end",		"a wrapping range", "a missing right",
};

/* The start of the end's buffer, described with one flaw. The key serves as lkey and rkey. */
static struct ibv_sge
flawed_piece(const struct end *end, uint32_t length, enum flaw flaw, unsigned right)
{
	struct ibv_sge piece = piece_of(end, 0, length);
	struct ibv_pd *pd = host.pd;
	unsigned access = ACCESS_ALL;

	if (flaw == OTHER_PD || flaw == OTHER_CONTEXT)
		pd = made(ibv_alloc_pd(flaw == OTHER_PD ? host.context : another_context()));
	if (flaw == LACKS_RIGHT)
		access = right == IBV_ACCESS_LOCAL_WRITE ? IBV_ACCESS_REMOTE_READ : access & ~right;

	struct ibv_mr *mr = made(ibv_reg_mr(pd, end->bytes + (flaw == STARTS_EARLY),
					    length - (flaw == ENDS_LATE), access));

	piece.lkey = mr->lkey ^ (flaw == WRONG_KEY);
	if (flaw == DEREGISTERED)
		succeeds(ibv_dereg_mr(mr));
	if (flaw == WRAPS_AROUND)
		piece.addr = UINT64_MAX - 7;
	return piece;
}

Test(protection, a_flawed_target_fails_both_sides)
{
	for (size_t i = 0; i < COUNT(remote); i++) {
		for (enum flaw flaw = 0; flaw < FLAWS; flaw++) {
			in_case("opcode %d with %s", remote[i].opcode, flaw_names[flaw]);
			pair_open(IBV_QPT_RC);

			struct work bad = work(remote[i].opcode, LONG_MESSAGE);
			struct ibv_sge target =
				flawed_piece(&b, bad.sge.length, flaw, remote[i].right);

			request_aim(&bad.wr, target.addr, target.lkey);
			require_eq(perform(bad, IBV_WC_REM_ACCESS_ERR).qp_num, a.qp->qp_num);
			expect_event(IBV_EVENT_QP_ACCESS_ERR, b.qp);
			expect_state(&a, IBV_QPS_ERR);
			expect_state(&b, IBV_QPS_ERR);
			expect_untouched(&a);
			expect_untouched(&b);
		}
	}
}

Test(protection, a_write_with_immediate_data_reports_a_flawed_target_in_its_receive)
{
	for (enum flaw flaw = 0; flaw < FLAWS; flaw++) {
		in_case("%s", flaw_names[flaw]);
		pair_open(IBV_QPT_RC);

		struct ibv_sge target = flawed_piece(&b, 64, flaw, IBV_ACCESS_REMOTE_WRITE);

		receive(&b, 0);
		receive(&b, 0);
		perform(work_at(IBV_WR_RDMA_WRITE_WITH_IMM, 64, target.addr, target.lkey),
			IBV_WC_REM_ACCESS_ERR);
		expect_receive(&b, IBV_WC_LOC_ACCESS_ERR);
		expect_receive(&b, IBV_WC_WR_FLUSH_ERR);
		expect_untouched(&b);
	}
}

Test(protection, without_a_receive_or_immediate_data_an_event_reports_it)
{
	pair_open(IBV_QPT_RC);
	perform(work_at(IBV_WR_RDMA_WRITE_WITH_IMM, 64, 0, b.mr->rkey), IBV_WC_REM_ACCESS_ERR);
	expect_event(IBV_EVENT_QP_ACCESS_ERR, b.qp);

	pair_open(IBV_QPT_RC);
	receive(&b, 0);
	perform(work_at(IBV_WR_RDMA_WRITE, 64, 0, b.mr->rkey), IBV_WC_REM_ACCESS_ERR);
	expect_receive(&b, IBV_WC_WR_FLUSH_ERR);
	expect_event(IBV_EVENT_QP_ACCESS_ERR, b.qp);
}

Test(protection, a_flawed_source_completes_with_an_error_even_if_unsignalled)
{
	const uint32_t lengths[] = {16, LONG_MESSAGE};

	for (size_t i = 0; i < 2 * COUNT(lengths); i++) {
		for (enum flaw flaw = 0; flaw < LACKS_RIGHT; flaw++) {
			pair_open(IBV_QPT_RC);

			struct work bad = work(i % 2 ? IBV_WR_SEND : IBV_WR_RDMA_WRITE, 0);

			in_case("opcode %d of %u bytes with %s", bad.wr.opcode, lengths[i / 2],
				flaw_names[flaw]);
			bad.sge = flawed_piece(&a, lengths[i / 2], flaw, 0);
			bad.wr.send_flags = 0;
			receive(&b, BUFFER_SIZE);
			perform(bad, IBV_WC_LOC_PROT_ERR);
			expect_state(&a, IBV_QPS_ERR);
			expect_empty(b.recv_cq);
			expect_untouched(&b);
		}
	}
}

Test(protection, a_flawed_result_buffer_is_not_written)
{
	for (size_t i = 1; i < COUNT(remote); i++) {
		for (enum flaw flaw = 0; flaw < FLAWS; flaw++) {
			in_case("opcode %d with %s", remote[i].opcode, flaw_names[flaw]);
			pair_open(IBV_QPT_RC);

			struct work bad = work(remote[i].opcode, 64);

			bad.sge = flawed_piece(&a, bad.sge.length, flaw, IBV_ACCESS_LOCAL_WRITE);
			perform(bad, IBV_WC_LOC_PROT_ERR);
			expect_untouched(&a);
		}
	}
}

Test(protection, a_flawed_receive_fails_both_sides)
{
	for (enum flaw flaw = 0; flaw < FLAWS; flaw++) {
		in_case("%s", flaw_names[flaw]);
		pair_open(IBV_QPT_RC);
		succeeds(try_receive(&b, flawed_piece(&b, 64, flaw, IBV_ACCESS_LOCAL_WRITE)));
		perform(work(IBV_WR_SEND, 64), IBV_WC_REM_OP_ERR);
		expect_receive(&b, IBV_WC_LOC_PROT_ERR);
		expect_state(&b, IBV_QPS_ERR);
		expect_untouched(&b);
	}
}

Test(protection, the_qp_must_grant_the_right_too)
{
	for (size_t i = 0; i < COUNT(remote); i++) {
		struct ibv_qp_attr attr = {.qp_access_flags = ACCESS_REMOTE & ~remote[i].right};

		in_case("opcode %d", remote[i].opcode);
		pair_open(IBV_QPT_RC);
		succeeds(ibv_modify_qp(b.qp, &attr, IBV_QP_ACCESS_FLAGS));
		post(&a, work(remote[i].opcode, 64));

		/* NICs differ on which of the two NAKs this is. */
		enum ibv_wc_status status = next_completion(a.send_cq).status;

		require(status == IBV_WC_REM_ACCESS_ERR || status == IBV_WC_REM_INV_REQ_ERR,
			"completed with \"%s\"", ibv_wc_status_str(status));
		expect_untouched(&a);
		expect_untouched(&b);
	}
}

Test(protection, an_empty_request_needs_no_key)
{
	pair_open(IBV_QPT_RC);
	perform(work_at(IBV_WR_RDMA_WRITE, 0, 1, 0xbad), IBV_WC_SUCCESS);
	perform(work_at(IBV_WR_RDMA_READ, 0, 1, 0xbad), IBV_WC_SUCCESS);
}

Test(protection, uc_drops_a_write_with_a_wrong_key_and_goes_on)
{
	pair_open(IBV_QPT_UC);
	perform(work_at(IBV_WR_RDMA_WRITE, LONG_MESSAGE, (uintptr_t)b.bytes, b.mr->rkey ^ 1),
		IBV_WC_SUCCESS);
	receive(&b, 0);
	perform(work(IBV_WR_SEND, 0), IBV_WC_SUCCESS);
	expect_receive(&b, IBV_WC_SUCCESS);
	expect_untouched(&b);
}

static uint8_t *
map(size_t size, int protection, int flags, int fd)
{
	void *bytes = mmap(NULL, size, protection, flags, fd, 0);

	require(bytes != MAP_FAILED, "mmap: errno %d", errno);
	return bytes;
}

Test(protection, read_only_memory_registers_for_reading_alone)
{
	const int kinds[] = {MAP_PRIVATE, MAP_SHARED};

	for (size_t i = 0; i < COUNT(kinds); i++) {
		uint8_t *bytes =
			map(BUFFER_SIZE, PROT_READ | PROT_WRITE, kinds[i] | MAP_ANONYMOUS, -1);

		in_case("mapping flags %#x", kinds[i]);
		pair_open(IBV_QPT_RC);
		pattern_fill(bytes, BUFFER_SIZE, b.pattern, 0);
		succeeds(mprotect(bytes + BUFFER_SIZE / 2, BUFFER_SIZE / 2, PROT_READ));
		refused(ibv_reg_mr(host.pd, bytes, BUFFER_SIZE, IBV_ACCESS_LOCAL_WRITE), EFAULT);
		succeeds(mprotect(bytes, BUFFER_SIZE, PROT_READ));
		refused(ibv_reg_mr(host.pd, bytes, BUFFER_SIZE, ACCESS_ALL), EFAULT);

		struct ibv_mr *mr =
			made(ibv_reg_mr(host.pd, bytes, BUFFER_SIZE, IBV_ACCESS_REMOTE_READ));

		perform(work_at(IBV_WR_RDMA_READ, BUFFER_SIZE, (uintptr_t)bytes, mr->rkey),
			IBV_WC_SUCCESS);
		expect_copied(&b, &a, 0, BUFFER_SIZE);
	}
}

/* Memory that is not pinned can go away under its region. */
SUITE(vanishing);

/* The hole is small, so that no later mapping is likely to take it. */
static struct ibv_mr *
unmapped_region(void)
{
	size_t page = getpagesize();
	uint8_t *bytes = map(4 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	struct ibv_mr *mr = made(
		ibv_reg_mr(host.pd, bytes + page, 2 * page, ACCESS_ALL | IBV_ACCESS_ON_DEMAND));

	succeeds(munmap(bytes + page, 2 * page));
	return mr;
}

static struct ibv_mr *
truncated_region(void)
{
	struct memory file;

	succeeds(memory_open(&file, MEMORY_MEMFD, BUFFER_SIZE));

	struct ibv_mr *mr = made(ibv_reg_mr(host.pd, file.bytes, BUFFER_SIZE, ACCESS_ALL));

	succeeds(ftruncate(file.fd, 0));
	return mr;
}

static void
expect_remote_failure(void)
{
	enum ibv_wc_status status = next_completion(a.send_cq).status;

	require(status == IBV_WC_REM_ACCESS_ERR || status == IBV_WC_REM_OP_ERR,
		"completed with \"%s\"", ibv_wc_status_str(status));
}

static void
expect_requests_fail(struct ibv_mr *(*vanished)(void))
{
	for (size_t i = 0; i < COUNT(remote); i++) {
		in_case("the target of opcode %d", remote[i].opcode);
		pair_open(IBV_QPT_RC);

		struct ibv_mr *mr = vanished();

		post(&a, work_at(remote[i].opcode, LONG_MESSAGE, (uintptr_t)mr->addr, mr->rkey));
		expect_remote_failure();

		in_case("the local buffer of opcode %d", remote[i].opcode);
		pair_open(IBV_QPT_RC);
		mr = vanished();

		struct work local = work(remote[i].opcode, LONG_MESSAGE);

		local.sge.addr = (uintptr_t)mr->addr;
		local.sge.lkey = mr->lkey;
		perform(local, IBV_WC_LOC_PROT_ERR);
	}
	in_case("a receive");
	pair_open(IBV_QPT_RC);

	struct ibv_mr *mr = vanished();

	succeeds(try_receive(&b, (struct ibv_sge){(uintptr_t)mr->addr, LONG_MESSAGE, mr->lkey}));
	post(&a, work(IBV_WR_SEND, LONG_MESSAGE));
	expect_receive(&b, IBV_WC_LOC_PROT_ERR);
	expect_remote_failure();

	in_case("afterwards");
	pair_open(IBV_QPT_RC);
	expect_working(&a, &b);
}

Test(vanishing, unmapped_on_demand_memory_fails_the_request)
{
	expect_requests_fail(unmapped_region);
}

Test(vanishing, a_truncated_file_fails_the_request)
{
	expect_requests_fail(truncated_region);
}
