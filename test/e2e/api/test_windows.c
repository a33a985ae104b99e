/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory windows. They lie over part of the buffer of `b`, and `a` uses them. */
#include "api/fixture.h"

#define START 4096
#define LENGTH 8192

SUITE(windows);

static struct ibv_mw *window;

static struct ibv_mw_bind_info
usual_range(void)
{
	return (struct ibv_mw_bind_info){b.mr, (uintptr_t)b.bytes + START, LENGTH,
					 IBV_ACCESS_REMOTE_WRITE};
}

static int
try_bind(struct ibv_mw_bind_info range)
{
	if (window->type == IBV_MW_TYPE_1) {
		struct ibv_mw_bind bind = {b.sends_posted++, IBV_SEND_SIGNALED, range};

		return ibv_bind_mw(b.qp, window, &bind);
	}

	struct work bind = {.wr = {.opcode = IBV_WR_BIND_MW, .send_flags = IBV_SEND_SIGNALED}};

	bind.wr.bind_mw.mw = window;
	bind.wr.bind_mw.rkey = ibv_inc_rkey(window->rkey);
	bind.wr.bind_mw.bind_info = range;

	int error = try_post(&b, bind);

	if (!error)
		require_eq(window->rkey, bind.wr.bind_mw.rkey);
	return error;
}

static void
bind_to(struct ibv_mw_bind_info range)
{
	succeeds(try_bind(range));
	require_eq(expect_send(&b, IBV_WC_SUCCESS).opcode, IBV_WC_BIND_MW);
}

static void
open_unbound(enum ibv_mw_type type)
{
	in_case("type %d", type);
	pair_open(IBV_QPT_RC);
	window = made(ibv_alloc_mw(host.pd, type));
}

static void
open_bound(enum ibv_mw_type type)
{
	open_unbound(type);
	bind_to(usual_range());
}

static struct work
write_through(uint32_t rkey)
{
	return work_at(IBV_WR_RDMA_WRITE, LENGTH, (uintptr_t)b.bytes + START, rkey);
}

static void
expect_closed(uint32_t rkey)
{
	perform(write_through(rkey), IBV_WC_REM_ACCESS_ERR);
	expect_untouched(&b);
}

static struct work
invalidation(enum ibv_wr_opcode opcode)
{
	struct work request = work(opcode, 0);

	request.wr.num_sge = 0;
	request.wr.invalidate_rkey = window->rkey;
	return request;
}

Test(windows, grant_their_range_and_rights_and_no_more)
{
	for (enum ibv_mw_type type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
		open_bound(type);
		perform(write_through(window->rkey), IBV_WC_SUCCESS);
		perform(work_at(IBV_WR_RDMA_WRITE, LENGTH, usual_range().addr + 1, window->rkey),
			IBV_WC_REM_ACCESS_ERR);
		expect_copied(&a, &b, START, LENGTH);

		open_bound(type);
		perform(work_at(IBV_WR_RDMA_READ, 8, usual_range().addr, window->rkey),
			IBV_WC_REM_ACCESS_ERR);
		expect_untouched(&a);
	}
}

Test(windows, grant_rights_that_the_region_itself_does_not)
{
	for (enum ibv_mw_type type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
		open_unbound(type);
		b.mr = register_again(&b, host.pd, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
		bind_to(usual_range());
		perform(write_through(window->rkey), IBV_WC_SUCCESS);
		expect_copied(&a, &b, START, LENGTH);
	}
}

Test(windows, grant_nothing_before_binding_or_after_deallocation)
{
	for (enum ibv_mw_type type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
		open_unbound(type);
		expect_closed(window->rkey);

		open_bound(type);

		uint32_t rkey = window->rkey;

		succeeds(ibv_dealloc_mw(window));
		expect_closed(rkey);
	}
}

Test(windows, keep_their_region_registered)
{
	for (enum ibv_mw_type type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
		open_bound(type);
		require_eq(ibv_dereg_mr(b.mr), EBUSY);
		perform(write_through(window->rkey), IBV_WC_SUCCESS);
		succeeds(ibv_dealloc_mw(window));
		succeeds(ibv_dereg_mr(b.mr));
	}
}

Test(windows, bind_only_within_a_region_that_allows_it)
{
	const unsigned lacking[] = {ACCESS_ALL, IBV_ACCESS_MW_BIND};

	for (enum ibv_mw_type type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
		for (size_t i = 0; i <= COUNT(lacking); i++) {
			open_unbound(type);
			in_case("type %d, flaw %zu", type, i);

			struct ibv_mw_bind_info range = usual_range();

			if (i < COUNT(lacking))
				range.mr = register_again(&b, host.pd, lacking[i]);
			else
				range.length = BUFFER_SIZE - START + 1;
			succeeds(try_bind(range));
			expect_send(&b, IBV_WC_MW_BIND_ERR);
			succeeds(ibv_dereg_mr(range.mr));
		}
	}
}

Test(windows, bind_only_through_a_qp_of_their_pd)
{
	for (enum ibv_mw_type type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
		struct ibv_pd *other = made(ibv_alloc_pd(host.context));

		open_unbound(type);
		window = made(ibv_alloc_mw(other, type));
		b.mr = register_again(&b, other, ACCESS_ALL | IBV_ACCESS_MW_BIND);
		if (!try_bind(usual_range()))
			expect_send(&b, IBV_WC_MW_BIND_ERR);
		succeeds(ibv_dereg_mr(b.mr));
	}
}

Test(windows, type_1_loses_its_old_key_when_rebound_or_bound_to_nothing)
{
	open_bound(IBV_MW_TYPE_1);

	uint32_t old = window->rkey;

	bind_to(usual_range());
	require(window->rkey != old, "the key did not change");
	expect_closed(old);

	open_bound(IBV_MW_TYPE_1);
	bind_to((struct ibv_mw_bind_info){0});
	expect_closed(window->rkey);
	succeeds(ibv_dereg_mr(b.mr));
}

Test(windows, type_1_serves_the_whole_pd_and_type_2_only_its_qp)
{
	for (enum ibv_mw_type type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
		open_bound(type);

		struct work write = write_through(window->rkey);

		pair_open(IBV_QPT_RC);
		perform(write, type == IBV_MW_TYPE_1 ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR);
	}
}

Test(windows, type_2_can_be_zero_based)
{
	open_unbound(IBV_MW_TYPE_2);

	struct ibv_mw_bind_info range = usual_range();

	range.mw_access_flags |= IBV_ACCESS_ZERO_BASED;
	bind_to(range);
	perform(work_at(IBV_WR_RDMA_WRITE, 100, 24, window->rkey), IBV_WC_SUCCESS);
	expect_copied(&a, &b, START + 24, 100);
}

Test(windows, type_2_binds_again_only_after_a_local_invalidate)
{
	open_bound(IBV_MW_TYPE_2);
	post(&b, invalidation(IBV_WR_LOCAL_INV));
	require_eq(expect_send(&b, IBV_WC_SUCCESS).opcode, IBV_WC_LOCAL_INV);
	bind_to(usual_range());
	perform(write_through(window->rkey), IBV_WC_SUCCESS);
	succeeds(try_bind(usual_range()));
	expect_send(&b, IBV_WC_MW_BIND_ERR);
}

Test(windows, a_local_invalidate_closes_type_2)
{
	open_bound(IBV_MW_TYPE_2);
	post(&b, invalidation(IBV_WR_LOCAL_INV));
	expect_send(&b, IBV_WC_SUCCESS);
	expect_closed(window->rkey);
}

Test(windows, a_send_with_invalidate_closes_type_2_and_names_the_key)
{
	open_bound(IBV_MW_TYPE_2);
	receive(&b, 0);
	perform(invalidation(IBV_WR_SEND_WITH_INV), IBV_WC_SUCCESS);

	struct ibv_wc wc = expect_receive(&b, IBV_WC_SUCCESS);

	require_eq(wc.wc_flags & (IBV_WC_WITH_INV | IBV_WC_WITH_IMM), IBV_WC_WITH_INV);
	require_eq(wc.invalidated_rkey, window->rkey);
	expect_closed(window->rkey);
}

Test(windows, type_1_cannot_be_invalidated)
{
	open_bound(IBV_MW_TYPE_1);

	struct work write = write_through(window->rkey);

	receive(&b, 0);
	perform(invalidation(IBV_WR_SEND_WITH_INV), IBV_WC_REM_ACCESS_ERR);
	expect_receive(&b, IBV_WC_REM_INV_REQ_ERR);
	pair_open(IBV_QPT_RC);
	perform(write, IBV_WC_SUCCESS);
}
