/* SPDX-License-Identifier: BSD-3-Clause */
/* Regions of each way, windows, and copies that wait for a page. */
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "memory/pages.h"
#include "restart/meeting.h"

#define PARTS 4

SUITE(memory);

static void
expect_kept(uint8_t *(*new_pages)(void), unsigned access, const char *way)
{
	pair_open(IBV_QPT_RC);
	adopt(&b, new_pages(), access);
	expect_reachable();

	struct end old = b;
	int count = regions_that_are(way);

	require(count, "no region is %s", way);
	await_restarts();
	expect_reachable();
	adopt(&b, new_pages(), access);
	expect_reachable();
	require_eq(regions_that_are(way), count + 1);
	succeeds(ibv_dereg_mr(b.mr));
	b = old;
	expect_reachable();

	struct work stale = work(IBV_WR_RDMA_WRITE, 8);

	succeeds(ibv_dereg_mr(b.mr));
	perform(stale, IBV_WC_REM_ACCESS_ERR);
}

static uint8_t *
heap(void)
{
	return private_pages(NULL, BUFFER_SIZE);
}

static uint8_t *
one_file(void)
{
	return memfd_pages(NULL, BUFFER_SIZE + PAGE) + 100;
}

static uint8_t *
several_files(void)
{
	uint8_t *bytes = heap();

	for (int i = 0; i < PARTS; i++)
		memfd_pages(bytes + i * BUFFER_SIZE / PARTS, BUFFER_SIZE / PARTS);
	return bytes;
}

Test(memory, the_heap)
{
	expect_kept(heap, ACCESS_ALL,
		    can_pin() && kernel_is_at_least(6, 12) ? "pinned" : "relayed");
}

Test(memory, a_shared_file)
{
	expect_kept(one_file, ACCESS_ALL, "mapped");
}

Test(memory, several_shared_files)
{
	expect_kept(several_files, ACCESS_ALL, "mapped");
}

Test(memory, an_on_demand_region)
{
	expect_kept(heap, ON_DEMAND, "relayed");
}

Test(memory, a_context_that_had_no_region_gets_one_of_each_way)
{
	await_restarts();
	pair_open(IBV_QPT_RC);
	expect_reachable();
	adopt(&b, one_file(), ACCESS_ALL);
	expect_reachable();
	adopt(&b, heap(), ON_DEMAND);
	expect_reachable();
}

/* Only the daemon still has these pages. */
Test(memory, a_region_keeps_pages_that_its_program_has_replaced)
{
	int file = memfd_create("verbs-restart", 0);

	succeeds(ftruncate(file, BUFFER_SIZE));
	pair_open(IBV_QPT_RC);
	adopt(&b, map_pages(NULL, BUFFER_SIZE, MAP_SHARED, file), ACCESS_ALL);
	close(file);
	pattern_fill(private_pages(b.bytes, BUFFER_SIZE), BUFFER_SIZE, NEW, 0);
	await_restarts();
	perform(work(IBV_WR_RDMA_READ, BUFFER_SIZE), IBV_WC_SUCCESS);
	expect_bytes(a.bytes, BUFFER_SIZE, b.pattern, 0);
}

Test(memory, a_file_that_was_cut_short_fails_only_its_region)
{
	int file = memfd_create("verbs-restart", 0);

	succeeds(ftruncate(file, BUFFER_SIZE));
	pair_open(IBV_QPT_RC);
	adopt(&b, map_pages(NULL, BUFFER_SIZE, MAP_SHARED, file), ACCESS_ALL);
	succeeds(ftruncate(file, 0));
	await_restarts();
	require(attempt(work(IBV_WR_RDMA_WRITE, BUFFER_SIZE)) != IBV_WC_SUCCESS, "it succeeded");
	succeeds(ibv_dereg_mr(b.mr));
	pair_open(IBV_QPT_RC);
	expect_reachable();
}

Test(memory, a_window_stays_bound_and_holds_its_region)
{
	struct ibv_mw *window = made(ibv_alloc_mw(host.pd, IBV_MW_TYPE_2));
	struct work bind = {.wr = {.opcode = IBV_WR_BIND_MW, .send_flags = IBV_SEND_SIGNALED}};
	struct work end = {.wr = {.opcode = IBV_WR_LOCAL_INV, .send_flags = IBV_SEND_SIGNALED}};

	pair_open(IBV_QPT_RC);
	bind.wr.bind_mw.mw = window;
	bind.wr.bind_mw.rkey = end.wr.invalidate_rkey = ibv_inc_rkey(window->rkey);
	bind.wr.bind_mw.bind_info = (struct ibv_mw_bind_info){b.mr, (uintptr_t)b.bytes + PAGE, PAGE,
							      IBV_ACCESS_REMOTE_WRITE};
	post(&b, bind);
	expect_send(&b, IBV_WC_SUCCESS);

	struct work write =
		work_at(IBV_WR_RDMA_WRITE, PAGE, (uintptr_t)b.bytes + PAGE, window->rkey);

	await_restarts();
	perform(write, IBV_WC_SUCCESS);
	expect_copied(&a, &b, PAGE, PAGE);
	require_eq(ibv_dereg_mr(b.mr), EBUSY);
	post(&b, end);
	expect_send(&b, IBV_WC_SUCCESS);
	perform(write, IBV_WC_REM_ACCESS_ERR);
	succeeds(ibv_dereg_mr(b.mr));
}

static int faults;

static void
wait_for_ever(struct ibv_qp_attr *of_a, struct ibv_qp_attr *of_b)
{
	of_a->timeout = of_b->timeout = 0;
}

/* Returns once the relay of `end` waits for its buffer's first page. */
static void
stall(struct end *end, enum ibv_wr_opcode opcode)
{
	struct uffd_msg fault;

	pair_open_with(wait_for_ever);
	end->bytes = heap();
	faults = handle_faults(end->bytes, BUFFER_SIZE, 0);
	end->mr = register_again(end, host.pd, ON_DEMAND);
	receive(&b, BUFFER_SIZE);
	post(&a, work(opcode, BUFFER_SIZE));
	require_eq(read(faults, &fault, sizeof(fault)), sizeof(fault));
}

static void
supply_pages(const struct end *end)
{
	uint8_t *content = heap();
	struct uffdio_copy copy = {(uintptr_t)end->bytes, (uintptr_t)content, .len = BUFFER_SIZE};

	pattern_fill(content, BUFFER_SIZE, end->pattern, 0);
	succeeds(ioctl(faults, UFFDIO_COPY, &copy));
}

static void
expect_send_ends_after_stall(struct end *end)
{
	stall(end, IBV_WR_SEND);
	await_restarts();
	supply_pages(end);
	expect_send(&a, IBV_WC_SUCCESS);
	require_eq(expect_receive(&b, IBV_WC_SUCCESS).byte_len, BUFFER_SIZE);
	expect_copied(&a, &b, 0, BUFFER_SIZE);
	expect_reachable();
}

Test(memory, a_send_that_waits_for_its_source)
{
	expect_send_ends_after_stall(&a);
}

Test(memory, a_send_that_waits_for_its_destination)
{
	expect_send_ends_after_stall(&b);
}

Test(memory, an_atomic_that_waits_for_its_word)
{
	uint64_t word;

	stall(&b, IBV_WR_ATOMIC_FETCH_AND_ADD);
	pattern_fill(&word, sizeof(word), b.pattern, 0);
	await_restarts();
	supply_pages(&b);
	expect_send(&a, IBV_WC_SUCCESS);
	require_eq(*(uint64_t *)a.bytes, word);
	require_eq(*(uint64_t *)b.bytes, word + 1);
}

/* The library then waits for the copy. */
static void *
destroy_qp(void *qp)
{
	succeeds(ibv_destroy_qp(qp));
	return NULL;
}

static bool
daemon_has(uint32_t qpn)
{
	char command[64];

	snprintf(command, sizeof(command), "crag qps --json | grep -qw '.qpn.: *%u'", qpn);
	return !system(command); /* NOLINT(cert-env33-c) */
}

Test(memory, a_copy_that_has_outlasted_its_qp)
{
	pthread_t thread;

	stall(&a, IBV_WR_RDMA_WRITE);

	const uint32_t qpn = a.qp->qp_num;

	require(daemon_has(qpn), "crag qps does not list the stalled one");
	succeeds(pthread_create(&thread, NULL, destroy_qp, a.qp));
	eventually(!daemon_has(qpn));
	await_restarts();
	supply_pages(&a);
	succeeds(pthread_join(thread, NULL));
	expect_untouched(&b);
	pair_open(IBV_QPT_RC);
	adopt(&b, heap(), ON_DEMAND);
	expect_reachable();
}
