/* SPDX-License-Identifier: BSD-3-Clause */
/* A program that polls on the last aligned word of a WRITE sees it whole, and after the rest. */
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "memory/pages.h"

/* A run ends at whichever comes first. Where the engine shares the CPU, few changes are seen. */
#define ENOUGH_CHANGES 5000
#define MOST_BATCHES 150
#define LOOKS_PER_POLL 2000
#define EVERY_BYTE 0x0101010101010101

SUITE(words);

/* The lab's first host has its engine on the first CPU. */
static void
move_to_the_last_cpu(void)
{
	cpu_set_t cpus;

	succeeds(sched_getaffinity(0, sizeof(cpus), &cpus));
	for (int cpu = 0; CPU_COUNT(&cpus) > 1; cpu++)
		CPU_CLR(cpu, &cpus);
	succeeds(sched_setaffinity(0, sizeof(cpus), &cpus));
}

/* Every byte of the nth WRITE is n. Only the last is signalled. */
static void
post_batch(uint32_t offset, uint32_t length)
{
	uint32_t count = BUFFER_SIZE / length < DEPTH ? BUFFER_SIZE / length : DEPTH;
	struct work batch[DEPTH];
	struct ibv_send_wr *bad;

	memset(b.bytes + offset, 0, length);
	for (uint32_t i = 0; i < count; i++) {
		bool last = i == count - 1;

		memset(a.bytes + i * length, (int)i + 1, length);
		batch[i] = work(IBV_WR_RDMA_WRITE, length);
		batch[i].sge = piece_of(&a, i * length, length);
		batch[i].wr.wr.rdma.remote_addr += offset;
		batch[i].wr.sg_list = &batch[i].sge;
		batch[i].wr.send_flags = last ? IBV_SEND_SIGNALED : 0;
		batch[i].wr.next = last ? NULL : &batch[i + 1].wr;
	}
	succeeds(ibv_post_send(a.qp, &batch[0].wr, &bad));
}

/* Returns how many changes of the word it saw before the batch had completed. */
static int
watch_batch(uint32_t offset, uint32_t length)
{
	const volatile uint8_t *bytes = b.bytes + offset;
	_Atomic uint64_t *word = (_Atomic uint64_t *)(b.bytes + offset + length) - 1;
	double limit = seconds_now() + PATIENCE_SECONDS;
	uint64_t last = 0;
	struct ibv_wc wc;
	int changes = 0;

	for (int looks = 1; looks % LOOKS_PER_POLL || !ibv_poll_cq(a.send_cq, 1, &wc); looks++) {
		uint64_t seen = *word;
		uint8_t number = seen;

		if (looks % LOOKS_PER_POLL == 0)
			require(seconds_now() < limit, "the WRITEs did not complete");
		if (seen == last)
			continue;
		require(seen == number * EVERY_BYTE, "the word was torn: %#018lx", seen);
		for (uint32_t back = sizeof(seen) + 1; back <= length; back += back / 2)
			require(bytes[length - back] >= number, "the word came before byte %u",
				length - back);
		last = seen;
		changes++;
	}
	require_eq(wc.status, IBV_WC_SUCCESS);
	return changes;
}

static void
expect_whole_words(uint8_t *bytes)
{
	/* Some CPUs copy bytewise if the source lies just below the target within a page. */
	const struct {
		uint32_t offset, length;
	} cases[] = {{0, 8}, {24, 8}, {88, 8}, {0, 64}, {0, 1000}, {0, LONG_MESSAGE}};

	pair_open(IBV_QPT_RC);
	adopt(&a, memfd_pages(NULL, BUFFER_SIZE), ACCESS_ALL);
	adopt(&b, bytes, ACCESS_ALL);
	move_to_the_last_cpu();
	for (size_t i = 0; i < COUNT(cases); i++) {
		in_case("WRITEs of %u bytes at %u", cases[i].length, cases[i].offset);
		for (int batch = 0, changes = 0; batch < MOST_BATCHES && changes < ENOUGH_CHANGES;
		     batch++) {
			post_batch(cases[i].offset, cases[i].length);
			changes += watch_batch(cases[i].offset, cases[i].length);
		}
	}
}

Test(words, in_shared_memory)
{
	expect_whole_words(memfd_pages(NULL, BUFFER_SIZE));
}

Test(words, in_private_memory)
{
	expect_whole_words(private_pages(NULL, BUFFER_SIZE));
}
