/* SPDX-License-Identifier: BSD-3-Clause */
/* Each test runs on both ways to this process's own memory. */
#include "memory/copier.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define SIZE (64 << 10)
#define CAUSE 7

static struct crag_copier copier;
static struct crag_space space;
static struct crag_fault faults[2];
/* The client's memory has SIZE bytes, and then as many that are mapped past its file's end. */
static uint8_t *client, noise[SIZE], model[SIZE];

static void
set_up(void)
{
	int file = memfd_create("client", 0);

	cr_assert_eq(ftruncate(file, SIZE), 0);
	client = mmap(NULL, 2 * SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	cr_assert_neq(client, MAP_FAILED);
	for (int i = 0; i < SIZE; i++)
		noise[i] = random() | 1;
}

TestSuite(copier, .init = set_up);

static void
on_both_ways(void (*story)(void))
{
	for (int by_pid = 0; by_pid < 2; by_pid++) {
		space = (struct crag_space){getpid(), by_pid ? -1 : open("/proc/self/mem", O_RDWR),
					    by_pid};
		memset(client, 0, SIZE);
		memset(model, 0, SIZE);
		memset(faults, 0, sizeof(faults));
		story();
		cr_expect(!memcmp(client, model, SIZE), "by_pid is %d", by_pid);
	}
}

static void
add(enum crag_copy_kind kind, void *local, uint32_t offset, uint32_t length, int owner,
    uint32_t psn)
{
	crag_copier_add(&copier, &space,
			&(struct crag_copy){local,
					    (uintptr_t)client + offset,
					    length,
					    kind,
					    {&faults[owner], psn, CAUSE}});
}

static void
store(uint32_t offset, uint32_t length, int owner, uint32_t psn, uint32_t arriving)
{
	add(CRAG_COPY_STORE, noise + psn % 256, offset, length, owner, psn);
	if (arriving)
		memcpy(model + offset, noise + psn % 256, arriving);
}

static void
mix_loads_and_stores(void)
{
	static uint8_t loaded[4 * CRAG_COPIER_SIZE][64], expected[4 * CRAG_COPIER_SIZE][64];
	uint32_t offset = 0;

	for (uint32_t i = 0; i < 4 * CRAG_COPIER_SIZE; i++) {
		uint32_t length = 1 + random() % 64;

		/* Half of the copies continue the one before, and the others often overlap. */
		offset = random() % 2 ? offset : random() % 1024;
		if (i > CRAG_COPIER_SIZE + 50 && random() % 3 == 0) {
			add(CRAG_COPY_LOAD, loaded[i], offset, length, 0, i);
			memcpy(expected[i], model + offset, length);
		} else {
			add(random() % 4 ? CRAG_COPY_STORE : CRAG_COPY_STORE_LAST, noise + i,
			    offset, length, 0, i);
			memcpy(model + offset, noise + i, length);
		}
		offset += length;
	}
	crag_copier_finish(&copier);
	cr_expect(!memcmp(loaded, expected, sizeof(loaded)));
	cr_expect_eq(faults[0].cause, 0);
}

Test(copier, copies_take_effect_in_their_order)
{
	on_both_ways(mix_loads_and_stores);
}

static void
store_across_the_end(void)
{
	store(0, 100, 0, UINT32_MAX - 1, 100);
	store(SIZE - 150, 100, 0, UINT32_MAX, 100);
	store(SIZE - 50, 100, 0, 0, 50);
	store(200, 100, 1, 5, 100);
	store(400, 100, 0, 1, 0);
	crag_copier_finish(&copier);
	cr_expect(faults[0].cause == CAUSE && faults[0].psn == 0);
	cr_expect_eq(faults[1].cause, 0);

	store(600, 100, 0, 2, 0);
	crag_copier_finish(&copier);
}

Test(copier, a_short_copy_fails_itself_and_voids_its_owners_later_ones)
{
	on_both_ways(store_across_the_end);
}

static void
load_from_nowhere(void)
{
	uint8_t bytes[8];

	add(CRAG_COPY_LOAD, bytes, SIZE, sizeof(bytes), 0, 9);
	add(CRAG_COPY_LOAD, bytes, SIZE, sizeof(bytes), 0, 3);
	crag_copier_add(&copier, &space,
			&(struct crag_copy){
				bytes, UINT64_MAX - 3, 8, CRAG_COPY_LOAD, {&faults[1], 4, CAUSE}});
	crag_copier_finish(&copier);
	cr_expect(faults[0].cause == CAUSE && faults[0].psn == 3);
	cr_expect(faults[1].cause == CAUSE && faults[1].psn == 4);
}

Test(copier, a_fault_keeps_the_earliest_psn)
{
	on_both_ways(load_from_nowhere);
}

static void
store_with_a_pid_that_is_gone(void)
{
	bool has_file = space.mem >= 0;

	space.pid = INT_MAX;
	space.by_pid = true;
	store(0, 100, 0, 1, has_file ? 100 : 0);
	crag_copier_finish(&copier);
	cr_expect(!space.by_pid);
	cr_expect_eq(faults[0].cause, has_file ? 0 : CAUSE);
}

Test(copier, falls_back_to_the_memory_file_if_there_is_one)
{
	on_both_ways(store_with_a_pid_that_is_gone);
}
