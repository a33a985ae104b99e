/* SPDX-License-Identifier: BSD-3-Clause */
/* Pinned pages, and the accesses that reach them. This process stands in for the client. */
#include <criterion/criterion.h>
#include <liburing.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "roce/memory/access.h"

#define SIZE (64 << 10)
#define GIB ((uintptr_t)1 << 30)
#define ENGINES 2
#define CAUSE 7
#define ADDS 20000

static struct crag_bank_caches *caches;
static struct crag_bank bank;
static int file;
static struct crag_atomic_claims claims;
static struct crag_atomic_locks locks;
static struct crag_space space = {.claims = &claims};
static struct crag_region pinned, mapped;
static struct crag_copier copiers[ENGINES], *copier = copiers;
static struct crag_fault fault;
static const struct crag_fault_target on_fault = {&fault, 5, CAUSE};
static uint8_t *client, noise[SIZE], model[SIZE];

static int
pin(const struct crag_bank *in, uint32_t slot, void *start, size_t length)
{
	struct iovec range = {start, length};
	struct io_uring_rsrc_update2 update = {.offset = slot, .data = (uintptr_t)&range, .nr = 1};

	return io_uring_register(in->lent, IORING_REGISTER_BUFFERS_UPDATE, &update, sizeof(update));
}

/* The client's memory lies across a multiple of 1 GiB, and so in two slots. */
static void
set_up(void)
{
	uint8_t *area = mmap(NULL, 3 * GIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	caches = crag_bank_caches_open(ENGINES);
	if (!caches->count)
		cr_skip_test("this kernel cannot clone buffers");
	file = memfd_create("client", 0);
	cr_assert_eq(ftruncate(file, SIZE), 0);
	client = area + GIB + (-(uintptr_t)area & (GIB - 1)) - SIZE / 2;
	cr_assert_eq(mmap(client, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0),
		     client);
	cr_assert_eq(crag_bank_open(caches, &bank, 4), 0);
	cr_assert_eq(pin(&bank, 1, client, SIZE / 2), 1);
	cr_assert_eq(pin(&bank, 2, client + SIZE / 2, SIZE / 2), 1);
	cr_assert_eq(crag_bank_refresh(&bank), 0);
	mapped = pinned = (struct crag_region){.addr = (uintptr_t)client, .space = &space};
	pinned.bank = &bank;
	pinned.slot = 1;
	mapped.direct = crag_mapping_open(&mapped.mapping, file, 0, SIZE, true);
	for (int i = 0; i < ENGINES; i++)
		copiers[i].cache = caches->cache[i];
	for (int i = 0; i < SIZE; i++)
		noise[i] = random() | 1;
}

TestSuite(pinned, .init = set_up);

static void
store(struct crag_region *region, uint64_t offset, const char *text)
{
	crag_span_store(copier, (struct crag_span){region, offset}, (const uint8_t *)text,
			strlen(text), true, &on_fault);
}

Test(pinned, copies_take_effect_in_their_order)
{
	static uint8_t loaded[8 * CRAG_COPIER_SIZE][4096], expected[8 * CRAG_COPIER_SIZE][4096];
	struct crag_span span = {&pinned, 0};

	for (uint32_t i = 0; i < 8 * CRAG_COPIER_SIZE; i++) {
		uint32_t length = 1 + random() % (random() % 4 ? 64 : 4096);

		/* Half continue the one before, and the others often overlap or cross the slots. */
		if (random() % 2 || span.offset + length > SIZE)
			span.offset = SIZE / 2 - random() % 4096;
		if (i > 2 * CRAG_COPIER_SIZE && random() % 3 == 0) {
			crag_span_load(copier, span, loaded[i], length, &on_fault);
			memcpy(expected[i], model + span.offset, length);
		} else {
			crag_span_store(copier, span, noise + i, length, random() % 2, &on_fault);
			memcpy(model + span.offset, noise + i, length);
		}
		span.offset += length;
	}
	crag_copier_finish(copier);
	cr_expect(!memcmp(loaded, expected, sizeof(loaded)));
	cr_expect(!memcmp(client, model, SIZE));
	cr_expect_eq(fault.cause, 0);
}

Test(pinned, the_last_word_is_a_copy_of_its_own)
{
	const struct {
		uint32_t offset, length, word;
	} cases[] = {{0, 8, 8}, {3, 61, 8}, {8, 12, 4}, {4, 4, 4}, {6, 2, 2}, {0, 7, 1}, {5, 3, 2}};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		crag_span_store(copier, (struct crag_span){&pinned, cases[i].offset}, noise,
				cases[i].length, true, &on_fault);

		const struct crag_copy *last = &copier->copies[copier->count - 1];

		cr_expect(last->apart && last->length == cases[i].word, "case %zu", i);
	}
}

Test(pinned, the_last_word_is_staged_where_one_move_copies_it)
{
	for (uint32_t before = 4096 - 64; before < 4096 + 64; before++) {
		for (uint32_t to = 4096 - 64; to < 4096 + 64; to += 8) {
			crag_span_store(copier, (struct crag_span){&pinned, SIZE / 4}, noise,
					before, false, &on_fault);
			store(&pinned, to, "one word");

			uint32_t from = (copier->staged - 8) % 4096, ahead = (to - from) % 4096;

			cr_assert(from <= 4096 - 8 && (!ahead || ahead >= 32), "%u to %u", from,
				  to);
			memset(client + to, 0, 8);
			crag_copier_finish(copier);
			cr_assert(!memcmp(client + to, "one word", 8));
		}
	}
}

Test(pinned, a_direct_store_does_not_overtake_a_pending_copy)
{
	store(&pinned, 0, "first of two");
	cr_expect_eq(client[0], 0);
	store(&mapped, 0, "later");
	crag_copier_finish(copier);
	cr_expect_str_eq((char *)client, "later of two");
}

Test(pinned, a_slot_that_was_emptied_fails_its_copies_and_gives_no_bytes)
{
	uint8_t bytes[8] = {0};

	store(&pinned, SIZE / 2, "a secret");
	crag_copier_finish(copier);
	crag_bank_clear(&bank, 1, 1);
	cr_assert_eq(crag_bank_refresh(&bank), 0);
	crag_span_load(copier, (struct crag_span){&pinned, 0}, bytes, sizeof(bytes), &on_fault);
	crag_copier_finish(copier);
	cr_expect(fault.cause == CAUSE && fault.psn == on_fault.psn && !bytes[0]);

	store(&pinned, SIZE / 2, "too late");
	crag_copier_finish(copier);
	cr_expect_str_eq((char *)client + SIZE / 2, "a secret");
}

Test(pinned, an_engine_serves_more_banks_than_it_caches)
{
	static struct crag_bank banks[150];

	for (int i = 0; i < 150; i++) {
		cr_assert_eq(crag_bank_open(caches, &banks[i], 1), 0);
		cr_assert_eq(pin(&banks[i], 0, client + i, 1), 1);
		cr_assert_eq(crag_bank_refresh(&banks[i]), 0);
	}
	for (int i = 0; i < 2 * 150; i++) {
		struct crag_region region = {.addr = (uintptr_t)client + i % 150,
					     .bank = &banks[i % 150]};

		store(&region, 0, i < 150 ? "a" : "b");
	}
	crag_copier_finish(copier);
	cr_expect(!fault.cause && strspn((char *)client, "b") == 150);
}

Test(pinned, a_client_can_do_nothing_else_with_its_ring_and_nothing_after_the_end)
{
	struct iovec range = {client, 1};
	struct crag_bank kept = {.lent = dup(bank.lent)};

	cr_expect_eq(io_uring_register(kept.lent, IORING_REGISTER_FILES, &file, 1), -EACCES);
	crag_bank_close(&bank);
	cr_expect_lt(pin(&kept, 0, client, 1), 0);
	cr_expect_eq(io_uring_register(kept.lent, IORING_REGISTER_BUFFERS, &range, 1), -EACCES);
}

static void *
add_often(void *argument)
{
	struct crag_copier *own = argument;
	struct crag_fault none = {0};

	for (int i = 0; i < ADDS; i++)
		crag_span_atomic(own, &locks, (struct crag_span){i % 3 ? &pinned : &mapped, 0},
				 &(struct crag_atomic){.op = CRAG_ATOMIC_ADD, .operand = 1},
				 &(struct crag_fault_target){&none, 0, 1});
	return NULL;
}

Test(pinned, atomics_exclude_each_other_across_the_ways_while_the_bank_changes)
{
	pthread_t threads[ENGINES];

	for (int i = 0; i < ENGINES; i++)
		cr_assert_eq(pthread_create(&threads[i], NULL, add_often, &copiers[i]), 0);
	for (int i = 0; i < ENGINES; i++)
		while (pthread_tryjoin_np(threads[i], NULL))
			cr_assert_eq(crag_bank_refresh(&bank), 0);
	cr_expect_eq(*(uint64_t *)client, (uint64_t)ENGINES * ADDS);
}
