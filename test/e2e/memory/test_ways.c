/* SPDX-License-Identifier: BSD-3-Clause */
/* The way that each kind of memory takes, and regions that are made of parts, many, or large. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "memory/pages.h"

#define PARTS 4
#define PART_SIZE (BUFFER_SIZE / PARTS)
#define GIB ((size_t)1 << 30)

SUITE(ways);

/* Before Linux 6.12 the daemon cannot take over pinned pages, so the client copies for it. */
static const char *
way_of_private_memory(void)
{
	return can_pin() && kernel_is_at_least(6, 12) ? "pinned" : "relayed";
}

static void
expect_way(uint8_t *bytes, unsigned access, const char *way)
{
	pair_open(IBV_QPT_RC);

	int before = regions_that_are(way);

	adopt(&b, bytes, access);
	require_eq(regions_that_are(way), before + 1);
	expect_reachable();
}

Test(ways, the_heap_is_pinned_where_it_can_be)
{
	expect_way(made(malloc(BUFFER_SIZE)), ACCESS_ALL, way_of_private_memory());
}

Test(ways, an_on_demand_region_is_relayed)
{
	expect_way(made(malloc(BUFFER_SIZE)), ON_DEMAND, "relayed");
}

/* Transfers, of both kinds, that begin and end beside each border between the parts. */
static void
expect_borders_crossed(void)
{
	for (uint32_t border = PART_SIZE; border < BUFFER_SIZE; border += PART_SIZE) {
		in_case("across byte %u", border);
		pattern_fill(b.bytes, BUFFER_SIZE, b.pattern, 0);
		perform(work_at(IBV_WR_RDMA_WRITE, 7, (uintptr_t)b.bytes + border - 3, b.mr->rkey),
			IBV_WC_SUCCESS);
		expect_copied(&a, &b, border - 3, 7);
		pattern_fill(b.bytes, BUFFER_SIZE, b.pattern, 0);
		succeeds(try_receive(&b, piece_of(&b, border - 1001, LONG_MESSAGE)));
		perform(work(IBV_WR_SEND, LONG_MESSAGE), IBV_WC_SUCCESS);
		expect_receive(&b, IBV_WC_SUCCESS);
		expect_copied(&a, &b, border - 1001, LONG_MESSAGE);
	}
}

Test(ways, a_region_across_several_shared_files_is_mapped)
{
	uint8_t *bytes = private_pages(NULL, BUFFER_SIZE + PAGE);

	for (int i = 0; i < PARTS; i++)
		memfd_pages(bytes + i * PART_SIZE, PART_SIZE);
	expect_way(bytes, ACCESS_ALL, "mapped");
	expect_borders_crossed();
}

Test(ways, a_region_may_be_partly_shared_and_partly_private)
{
	uint8_t *bytes = private_pages(NULL, BUFFER_SIZE);

	memfd_pages(bytes + PART_SIZE, PART_SIZE);
	map_pages(bytes + 2 * PART_SIZE, PART_SIZE, MAP_SHARED | MAP_ANONYMOUS, -1);
	expect_way(bytes, ACCESS_ALL, way_of_private_memory());
	expect_borders_crossed();
}

static atomic_bool enough;
static atomic_uint rounds;

static void *
keep_checking(void *unused)
{
	struct end from, to;

	OPEN(&from, .qp_type = IBV_QPT_RC);
	OPEN(&to, .qp_type = IBV_QPT_RC);
	ends_connect(&from, &to);
	for (; !enough; rounds++) {
		pattern_fill(from.bytes, BUFFER_SIZE, ++from.pattern, 0);
		post(&from, work_between(&from, &to, IBV_WR_RDMA_WRITE, BUFFER_SIZE));
		expect_send(&from, IBV_WC_SUCCESS);
		expect_copied(&from, &to, 0, BUFFER_SIZE);
	}
	return unused;
}

static pthread_t
start_traffic(void)
{
	pthread_t thread;

	succeeds(pthread_create(&thread, NULL, keep_checking, NULL));
	eventually(rounds);
	return thread;
}

static void
stop_traffic(pthread_t thread)
{
	enough = true;
	succeeds(pthread_join(thread, NULL));
}

/* Each region gets bytes that no other does. */
static void
expect_each_written(struct ibv_mr **regions, uint32_t count, uint32_t length)
{
	for (uint32_t first = 0; first < count; first += DEPTH) {
		uint32_t end = first + DEPTH < count ? first + DEPTH : count;

		pattern_fill(a.bytes, BUFFER_SIZE, ++a.pattern, 0);
		for (uint32_t i = first; i < end; i++) {
			struct work request =
				work_at(IBV_WR_RDMA_WRITE, length, (uintptr_t)regions[i]->addr,
					regions[i]->rkey);

			request.sge = piece_of(&a, i - first, length);
			post(&a, request);
		}
		for (uint32_t i = first; i < end; i++) {
			expect_send(&a, IBV_WC_SUCCESS);
			expect_bytes(regions[i]->addr, length, a.pattern, i - first);
		}
	}
}

/* Neighbours share pages. Half of the regions then give way to others, at other addresses. */
static void
come_and_go(uint32_t count)
{
	const uint32_t length = 1000;
	struct ibv_mr **regions = made(calloc(count, sizeof(struct ibv_mr *)));
	uint8_t *next = private_pages(NULL, 2 * (size_t)count * length);
	pthread_t traffic = start_traffic();

	pair_open(IBV_QPT_RC);
	for (uint32_t stride = 1; stride <= 2; stride++) {
		for (uint32_t i = 0; i < count; i += stride, next += length) {
			if (regions[i])
				succeeds(ibv_dereg_mr(regions[i]));
			regions[i] = made(ibv_reg_mr(host.pd, next, length, ACCESS_ALL));
		}
		expect_each_written(regions, count, length);
	}
	for (uint32_t i = 0; i < count; i++)
		succeeds(ibv_dereg_mr(regions[i]));
	stop_traffic(traffic);
}

Test(ways, thousands_of_regions_come_and_go_beside_traffic)
{
	come_and_go(2000);
}

/* An io_uring holds 16,384 buffers, of at most 1 GiB each. */
SUITE(large);

Test(large, more_regions_than_an_io_uring_holds)
{
	come_and_go(20000);
}

Test(large, a_region_of_over_1_gib_is_registered_beside_mmap_and_traffic)
{
	const size_t size = GIB + 4 * BUFFER_SIZE;
	uint8_t *bytes = made(malloc(size));
	pthread_t traffic = start_traffic();

	keep_mapping();
	pair_open(IBV_QPT_RC);
	b.mr = made(ibv_reg_mr(host.pd, bytes, size, ACCESS_ALL));
	stop_traffic(traffic);

	/* A device may cut it 1 GiB from its start, or where the address is a multiple of that. */
	const size_t aligned = -(uintptr_t)bytes % GIB;
	const size_t offsets[] = {0, aligned > PAGE ? aligned - PAGE - 1 : 0, GIB - PAGE - 1,
				  size - BUFFER_SIZE};

	for (size_t i = 0; i < COUNT(offsets); i++) {
		in_case("at byte %zu", offsets[i]);
		b.bytes = bytes + offsets[i];
		expect_reachable();
	}
	succeeds(ibv_dereg_mr(b.mr));
}
