/* SPDX-License-Identifier: BSD-3-Clause */
/* What page protection means to a region, and what is refused where nothing can guard one. */
#include <stdlib.h>

#include "memory/pages.h"

SUITE(read_only);

static const _Alignas(PAGE) uint8_t constants[BUFFER_SIZE] = {[0 ... BUFFER_SIZE - 1] = 'c'};

static void
expect_constants(const volatile uint8_t *bytes)
{
	for (size_t i = 0; i < BUFFER_SIZE; i++)
		require_eq(bytes[i], 'c');
}

Test(read_only, mprotect_does_not_take_pinned_pages_from_a_region)
{
	pair_open(IBV_QPT_RC);
	adopt(&b, private_pages(NULL, BUFFER_SIZE), ACCESS_ALL);
	succeeds(mprotect(b.bytes, BUFFER_SIZE, PROT_READ));
	require_eq(attempt(work(IBV_WR_RDMA_WRITE, BUFFER_SIZE)) == IBV_WC_SUCCESS, can_pin());
	expect_copied(&a, &b, 0, can_pin() ? BUFFER_SIZE : 0);
}

Test(read_only, mprotect_holds_for_an_on_demand_region)
{
	const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_ATOMIC_FETCH_AND_ADD};

	for (size_t i = 0; i < COUNT(opcodes); i++) {
		in_case("opcode %d", opcodes[i]);
		pair_open(IBV_QPT_RC);
		adopt(&b, private_pages(NULL, BUFFER_SIZE), ON_DEMAND);
		succeeds(mprotect(b.bytes, BUFFER_SIZE, PROT_READ));
		require(attempt(work(opcodes[i], BUFFER_SIZE)), "the request succeeded");
		expect_untouched(&b);
	}
}

Test(read_only, an_on_demand_region_does_not_read_pages_without_access)
{
	pair_open(IBV_QPT_RC);
	adopt(&b, private_pages(NULL, BUFFER_SIZE), ON_DEMAND);
	succeeds(mprotect(b.bytes, BUFFER_SIZE, PROT_NONE));
	require(attempt(work(IBV_WR_RDMA_READ, BUFFER_SIZE)), "the READ succeeded");
	expect_untouched(&a);
}

Test(read_only, an_on_demand_region_gives_no_way_into_constants)
{
	struct ibv_mr *all = made(ibv_reg_mr(host.pd, NULL, SIZE_MAX, ON_DEMAND));

	pair_open(IBV_QPT_RC);
	require(attempt(work_at(IBV_WR_RDMA_WRITE, PAGE, (uintptr_t)constants, all->rkey)),
		"the WRITE succeeded");
	expect_constants(constants);
}

Test(read_only, constants_can_be_sent_but_not_registered_for_writing)
{
	refused(ibv_reg_mr(host.pd, (void *)constants, BUFFER_SIZE, IBV_ACCESS_LOCAL_WRITE),
		EFAULT);
	pair_open(IBV_QPT_RC);
	a.bytes = (uint8_t *)constants;
	a.mr = register_again(&a, host.pd, 0);
	perform(work(IBV_WR_RDMA_WRITE, BUFFER_SIZE), IBV_WC_SUCCESS);
	expect_constants(b.bytes);
}

/* Only for a program that is refused both io_uring and userfaultfd. */
static void
open_on_shared_memory(void)
{
	succeeds(setenv("VERBS_MEMORY", memory_names[MEMORY_MEMFD], 1));
	host_open();
	pair_open(IBV_QPT_RC);
}

TestSuite(unguarded, .init = open_on_shared_memory);

Test(unguarded, private_memory_is_refused_remote_access)
{
	const unsigned rights[] = {IBV_ACCESS_REMOTE_READ, IBV_ACCESS_REMOTE_WRITE,
				   IBV_ACCESS_REMOTE_ATOMIC, IBV_ACCESS_MW_BIND};
	uint8_t *bytes = private_pages(NULL, PAGE);

	for (size_t i = 0; i < COUNT(rights); i++) {
		in_case("access %#x", rights[i]);
		refused(ibv_reg_mr(host.pd, bytes, PAGE, IBV_ACCESS_LOCAL_WRITE | rights[i]),
			EPERM);
	}
}

Test(unguarded, reregistration_does_not_give_it)
{
	adopt(&b, private_pages(NULL, BUFFER_SIZE), IBV_ACCESS_LOCAL_WRITE);
	require(ibv_rereg_mr(b.mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, ACCESS_ALL),
		"the region has got remote access");
}

Test(unguarded, local_access_shared_memory_and_on_demand_regions_work)
{
	adopt(&a, private_pages(NULL, BUFFER_SIZE), IBV_ACCESS_LOCAL_WRITE);
	expect_reachable();
	adopt(&b, private_pages(NULL, BUFFER_SIZE), IBV_ACCESS_LOCAL_WRITE);
	expect_working(&a, &b);
	b.mr = register_again(&b, host.pd, ON_DEMAND);
	expect_reachable();
}
