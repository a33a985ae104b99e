/* SPDX-License-Identifier: BSD-3-Clause */
/* Regions: their own addresses, re-registration, and on-demand paging. */
#include <sys/mman.h>

#include "api/fixture.h"

SUITE(regions);

Test(regions, an_iova_stands_for_the_address_on_both_sides)
{
	const uint64_t iovas[] = {0, 0x7000000000000000};
	const uint32_t lengths[] = {16, LONG_MESSAGE};

	for (size_t i = 0; i < COUNT(iovas) * COUNT(lengths); i++) {
		uint32_t length = lengths[i % 2];

		in_case("%u bytes at iova %#lx", length, iovas[i / 2]);
		pair_open(IBV_QPT_RC);

		/* The kernel wants an iova at the same offset in its page as the address. */
		uint64_t from = iovas[i / 2] + (uintptr_t)a.bytes % 4096;
		uint64_t to = iovas[i / 2] + (uintptr_t)b.bytes % 4096;
		struct ibv_mr *source = made(ibv_reg_mr_iova(host.pd, a.bytes, length, from, 0));
		struct ibv_mr *inbox = made(
			ibv_reg_mr_iova(host.pd, b.bytes, BUFFER_SIZE, to, IBV_ACCESS_LOCAL_WRITE));
		struct ibv_mr *target =
			made(ibv_reg_mr_iova(host.pd, b.bytes, BUFFER_SIZE, to, ACCESS_ALL));
		struct work request = work_at(IBV_WR_RDMA_WRITE, length, to + 8, target->rkey);

		request.sge = (struct ibv_sge){from, length, source->lkey};
		perform(request, IBV_WC_SUCCESS);
		expect_copied(&a, &b, 8, length);

		pattern_fill(b.bytes, BUFFER_SIZE, b.pattern, 0);
		request.wr.opcode = IBV_WR_SEND;
		succeeds(try_receive(&b, (struct ibv_sge){to + 3, length, inbox->lkey}));
		perform(request, IBV_WC_SUCCESS);
		expect_receive(&b, IBV_WC_SUCCESS);
		expect_copied(&a, &b, 3, length);

		perform(work_at(IBV_WR_RDMA_WRITE, 8, (uintptr_t)b.bytes, target->rkey),
			IBV_WC_REM_ACCESS_ERR);
	}
}

Test(regions, a_zero_based_region_is_addressed_by_offset)
{
	pair_open(IBV_QPT_RC);

	struct ibv_mr *mr = register_again(&b, host.pd, ACCESS_ALL | IBV_ACCESS_ZERO_BASED);

	perform(work_at(IBV_WR_RDMA_WRITE, 100, 24, mr->rkey), IBV_WC_SUCCESS);
	expect_copied(&a, &b, 24, 100);
}

Test(regions, registration_checks_its_rights_and_its_range)
{
	static uint8_t bytes[16];

	refused(ibv_reg_mr(host.pd, bytes, sizeof(bytes), IBV_ACCESS_REMOTE_WRITE), EINVAL);
	refused(ibv_reg_mr(host.pd, bytes, sizeof(bytes), IBV_ACCESS_REMOTE_ATOMIC), EINVAL);
	refused(ibv_reg_mr(host.pd, bytes, sizeof(bytes), 1 << 19), EINVAL);
	refused(ibv_reg_mr(host.pd, NULL, sizeof(bytes), 0), EFAULT);
	require(!ibv_reg_mr(host.pd, bytes, SIZE_MAX - 1, 0), "a wrapping range was accepted");
	made(ibv_reg_mr(host.pd, bytes + 1, 3, ACCESS_ALL | IBV_ACCESS_RELAXED_ORDERING));
}

Test(regions, deregistering_after_the_senders_completion_keeps_the_received_bytes)
{
	pair_open(IBV_QPT_RC);
	b.mr = register_again(&b, host.pd, IBV_ACCESS_LOCAL_WRITE);
	receive(&b, 16);
	perform(work(IBV_WR_SEND, 16), IBV_WC_SUCCESS);
	succeeds(ibv_dereg_mr(b.mr));
	expect_copied(&a, &b, 0, 16);

	/* The memory is the program's again, and polling must leave it alone. */
	pattern_fill(b.bytes, BUFFER_SIZE, b.pattern, 0);
	expect_receive(&b, IBV_WC_SUCCESS);
	expect_untouched(&b);
}

Test(regions, reregistration_moves_the_range)
{
	const uint32_t half = BUFFER_SIZE / 2;

	pair_open(IBV_QPT_RC);
	succeeds(
		ibv_rereg_mr(b.mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, b.bytes + half, half, 0));
	perform(work_at(IBV_WR_RDMA_WRITE, half, (uintptr_t)b.bytes + half, b.mr->rkey),
		IBV_WC_SUCCESS);
	perform(work(IBV_WR_RDMA_WRITE, 8), IBV_WC_REM_ACCESS_ERR);
	expect_copied(&a, &b, half, half);
}

Test(regions, reregistration_changes_the_rights)
{
	pair_open(IBV_QPT_RC);
	succeeds(ibv_rereg_mr(b.mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
			      IBV_ACCESS_REMOTE_READ));
	perform(work(IBV_WR_RDMA_READ, 8), IBV_WC_SUCCESS);
	perform(work(IBV_WR_RDMA_WRITE, 100), IBV_WC_REM_ACCESS_ERR);
	expect_copied(&b, &a, 0, 8);
	expect_untouched(&b);
}

Test(regions, reregistration_changes_the_pd)
{
	struct ibv_pd *other = made(ibv_alloc_pd(host.context));

	pair_open(IBV_QPT_RC);
	succeeds(ibv_rereg_mr(b.mr, IBV_REREG_MR_CHANGE_PD, other, NULL, 0, 0));
	perform(work(IBV_WR_RDMA_WRITE, 8), IBV_WC_REM_ACCESS_ERR);
	require_eq(ibv_dealloc_pd(other), EBUSY);
	succeeds(ibv_dereg_mr(b.mr));
	succeeds(ibv_dealloc_pd(other));
}

Test(regions, a_reregistration_with_bad_input_leaves_the_region_valid)
{
	pair_open(IBV_QPT_RC);
	require_eq(ibv_rereg_mr(b.mr, 1 << 10, NULL, NULL, 0, 0), IBV_REREG_MR_ERR_INPUT);
	require_eq(ibv_rereg_mr(b.mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, b.bytes, 0, 0),
		   IBV_REREG_MR_ERR_INPUT);
	expect_working(&a, &b);
}

SUITE(on_demand);

#define ON_DEMAND (ACCESS_ALL | IBV_ACCESS_ON_DEMAND)

static uint8_t *
fresh_pages(void *where)
{
	void *bytes = mmap(where, BUFFER_SIZE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | (where ? MAP_FIXED : 0), -1, 0);

	require(bytes != MAP_FAILED, "mmap: errno %d", errno);
	return bytes;
}

static void
expect_writable(uint8_t *bytes, const struct ibv_mr *mr)
{
	perform(work_at(IBV_WR_RDMA_WRITE, BUFFER_SIZE, (uintptr_t)bytes, mr->rkey),
		IBV_WC_SUCCESS);
	expect_bytes(bytes, BUFFER_SIZE, a.pattern, 0);
}

Test(on_demand, is_advertised)
{
	const uint32_t rc = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_WRITE |
			    IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC;

	require_eq(host.extended.odp_caps.general_caps, IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT);
	require_eq(host.extended.odp_caps.per_transport_caps.rc_odp_caps & rc, rc);
}

Test(on_demand, a_region_follows_its_address_to_new_pages)
{
	struct memory shared;

	pair_open(IBV_QPT_RC);
	succeeds(memory_open(&shared, MEMORY_MEMFD, BUFFER_SIZE));

	struct ibv_mr *mr = made(ibv_reg_mr(host.pd, shared.bytes, BUFFER_SIZE, ON_DEMAND));

	expect_writable(shared.bytes, mr);
	expect_writable(fresh_pages(shared.bytes), mr);
}

Test(on_demand, a_region_may_be_registered_before_it_is_mapped)
{
	pair_open(IBV_QPT_RC);

	uint8_t *bytes = fresh_pages(NULL);

	succeeds(munmap(bytes + 4096, 4096));

	struct ibv_mr *mr = made(ibv_reg_mr(host.pd, bytes, BUFFER_SIZE, ON_DEMAND));

	expect_writable(fresh_pages(bytes), mr);
}

Test(on_demand, an_implicit_region_covers_all_that_is_mapped)
{
	struct ibv_mr *all = made(ibv_reg_mr(host.pd, NULL, SIZE_MAX, ON_DEMAND));

	pair_open(IBV_QPT_RC);
	a.mr = all;
	b.mr = all;
	expect_working(&a, &b);
	expect_writable(fresh_pages(NULL), all);
	post(&a, work_at(IBV_WR_RDMA_WRITE, 8, 0, all->rkey));
	require(next_completion(a.send_cq).status != IBV_WC_SUCCESS, "address 0 was written");
}

static int
prefetch(const struct ibv_mr *mr, enum ibv_advise_mr_advice advice, uint32_t length)
{
	struct ibv_sge range = {(uintptr_t)mr->addr, length, mr->lkey};

	return ibv_advise_mr(host.pd, advice, IBV_ADVISE_MR_FLAG_FLUSH, &range, 1);
}

Test(on_demand, a_prefetch_brings_the_pages_in)
{
	uint8_t *bytes = fresh_pages(NULL), present[BUFFER_SIZE / 4096];
	struct ibv_mr *mr = made(ibv_reg_mr(host.pd, bytes, BUFFER_SIZE, ON_DEMAND));

	succeeds(prefetch(mr, IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, BUFFER_SIZE));
	succeeds(mincore(bytes, BUFFER_SIZE, present));
	require_eq(present[0] & 1, 0);
	succeeds(prefetch(mr, IBV_ADVISE_MR_ADVICE_PREFETCH, BUFFER_SIZE));
	succeeds(prefetch(mr, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, BUFFER_SIZE));
	succeeds(mincore(bytes, BUFFER_SIZE, present));
	require_eq(present[0] & 1, 1);
}

Test(on_demand, a_prefetch_stays_within_the_range_and_rights_of_such_a_region)
{
	uint8_t *bytes = fresh_pages(NULL);
	struct ibv_mr *read_only = made(ibv_reg_mr(host.pd, bytes, 4096, IBV_ACCESS_ON_DEMAND));
	struct ibv_mr *ordinary = made(ibv_reg_mr(host.pd, bytes, 4096, ACCESS_ALL));
	int unwritable = prefetch(read_only, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, 4096);

	/* ibv_advise_mr(3) lists both for this. */
	require(unwritable == EPERM || unwritable == EFAULT, "errno %d", unwritable);
	require_eq(prefetch(read_only, IBV_ADVISE_MR_ADVICE_PREFETCH, 4097), EFAULT);
	require(prefetch(ordinary, IBV_ADVISE_MR_ADVICE_PREFETCH, 4096), "an ordinary region");
}
