/* SPDX-License-Identifier: BSD-3-Clause */
/* Registered memory, and the scatter lists that are cut from it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check/check.h"

#define GUARD_PATTERN 0x6775617264ull

/* Registered twice, because a device may treat memory that no peer can reach differently. */
struct region {
	struct memory memory;
	struct ibv_mr *local;
	struct ibv_mr *remote;
	size_t used;
};

static struct {
	struct region regions[MEMORY_KINDS];
	unsigned count;
	size_t size;
	uint64_t random;
	struct ibv_sge carved[2 * MAX_OPS * MAX_PIECES];
	size_t carved_count;
} pool;

static uint8_t *
piece_bytes(const struct ibv_sge *piece)
{
	return (uint8_t *)(uintptr_t)piece->addr;
}

static const char *
piece_kind(const struct ibv_sge *piece)
{
	const struct region *region = pool.regions;

	while (piece->lkey != region->local->lkey && piece->lkey != region->remote->lkey)
		region++;
	return memory_names[region->memory.kind];
}

static void
pool_add(struct ibv_pd *pd, enum memory_kind kind)
{
	struct region *region = &pool.regions[pool.count];
	int error = -memory_open(&region->memory, kind, pool.size);

	if (error && kind == MEMORY_HUGETLB) {
		if (options.memory == MEMORY_MIX)
			return;
		fprintf(stderr, "verbs-check: no free hugepages: raise vm.nr_hugepages\n");
		exit(EXIT_UNAVAILABLE);
	}
	report_subject("%zu bytes of %s memory", pool.size, memory_names[kind]);
	must(error, "allocating");
	region->local =
		must_have(ibv_reg_mr(pd, region->memory.bytes, pool.size, IBV_ACCESS_LOCAL_WRITE),
			  "ibv_reg_mr");
	region->remote = must_have(ibv_reg_mr(pd, region->memory.bytes, pool.size, ACCESS_ALL),
				   "ibv_reg_mr");
	region->used = 0;
	pool.count++;
}

void
pool_open(struct ibv_pd *pd, size_t size)
{
	pool.size = size;
	pool.random = options.plan.seed * 2ull + !options.server;
	for (enum memory_kind kind = 0; kind < MEMORY_KINDS; kind++)
		if (options.memory == kind || options.memory == MEMORY_MIX)
			pool_add(pd, kind);
	report_subject("%s", "");
}

void
pool_close(void)
{
	while (pool.count) {
		struct region *region = &pool.regions[--pool.count];

		must(ibv_dereg_mr(region->local), "ibv_dereg_mr");
		must(ibv_dereg_mr(region->remote), "ibv_dereg_mr");
		memory_close(&region->memory);
	}
}

size_t
pool_size(void)
{
	return pool.size;
}

static void
expect_guards(const struct ibv_sge *piece)
{
	const uint8_t *bytes = piece_bytes(piece);
	size_t before = pattern_mismatch(bytes - GUARD_SIZE, GUARD_SIZE, GUARD_PATTERN, 0);
	size_t after = pattern_mismatch(bytes + piece->length, GUARD_SIZE, GUARD_PATTERN, 0);

	if (before < GUARD_SIZE)
		fail("a stray store %zu bytes before a piece of %u bytes at %p (%s)",
		     GUARD_SIZE - before, piece->length, (void *)bytes, piece_kind(piece));
	if (after < GUARD_SIZE)
		fail("a stray store %zu bytes past the end of a piece of %u bytes at %p (%s)",
		     after, piece->length, (void *)bytes, piece_kind(piece));
}

void
pool_recycle(void)
{
	while (pool.carved_count)
		expect_guards(&pool.carved[--pool.carved_count]);
	for (unsigned i = 0; i < pool.count; i++)
		pool.regions[i].used = 0;
}

static struct region *
carve_piece(struct ibv_sge *piece, uint32_t length, bool aligned)
{
	struct region *region = &pool.regions[random_below(&pool.random, pool.count)];
	uint8_t *bytes = region->memory.bytes + region->used + GUARD_SIZE;

	bytes += aligned ? -(uintptr_t)bytes % 8 : random_below(&pool.random, 16);
	region->used = bytes + length + GUARD_SIZE - region->memory.bytes;
	if (region->used > pool.size)
		fail("a piece of %u bytes does not fit the pool", length);
	pattern_fill(bytes - GUARD_SIZE, GUARD_SIZE, GUARD_PATTERN, 0);
	pattern_fill(bytes + length, GUARD_SIZE, GUARD_PATTERN, 0);
	*piece = (struct ibv_sge){
		.addr = (uintptr_t)bytes,
		.length = length,
		.lkey = (random_below(&pool.random, 2) ? region->local : region->remote)->lkey,
	};
	pool.carved[pool.carved_count++] = *piece;
	return region;
}

/* A quarter of the pieces are empty and a quarter tiny. The last one takes what is left. */
static uint32_t
piece_length(uint32_t left, int pieces_left)
{
	const uint32_t fair = left / pieces_left, bounds[] = {1, 8, 2 * fair + 2, 4 * fair + 2};
	uint32_t length = random_below(&pool.random, bounds[random_below(&pool.random, 4)] | 1);

	return pieces_left == 1 || length > left ? left : length;
}

void
buffer_carve(struct buffer *buffer, uint32_t length, int pieces, bool aligned)
{
	buffer->count = pieces ? pieces : length > 0;
	buffer->length = length;
	for (int i = 0; i < buffer->count; i++) {
		struct ibv_sge *piece = &buffer->pieces[i];
		struct region *region =
			carve_piece(piece, piece_length(length, buffer->count - i), aligned);

		if (i == 0)
			buffer->rkey = region->remote->rkey;
		length -= piece->length;
	}
}

void
buffer_fill(const struct buffer *buffer, uint64_t pattern)
{
	size_t offset = 0;

	for (int i = 0; i < buffer->count; i++) {
		const struct ibv_sge *piece = &buffer->pieces[i];

		pattern_fill(piece_bytes(piece), piece->length, pattern, offset);
		offset += piece->length;
	}
}

void
buffer_copy_out(const struct buffer *buffer, void *to, uint32_t length)
{
	for (const struct ibv_sge *piece = buffer->pieces; length; piece++) {
		uint32_t count = length < piece->length ? length : piece->length;

		to = mempcpy(to, piece_bytes(piece), count);
		length -= count;
	}
}

void
buffer_expect(const struct buffer *buffer, const char *role, uint32_t from, uint32_t to,
	      uint64_t pattern, uint32_t offset)
{
	uint32_t start = 0;

	for (int i = 0; i < buffer->count && from < to; start += buffer->pieces[i++].length) {
		const struct ibv_sge *piece = &buffer->pieces[i];
		uint32_t end = start + piece->length < to ? start + piece->length : to;

		if (end <= from)
			continue;

		const uint8_t *bytes = piece_bytes(piece) + (from - start);
		size_t good = pattern_mismatch(bytes, end - from, pattern, offset);
		uint8_t expected;

		if (good < end - from) {
			pattern_fill(&expected, 1, pattern, offset + good);
			fail("byte %zu of %s was wrong: now 0x%02x, expected 0x%02x "
			     "(byte %zu of %u in piece %d of %d, %s)",
			     from + good, role, bytes[good], expected, from - start + good,
			     piece->length, i, buffer->count, piece_kind(piece));
		}
		offset += end - from;
		from = end;
	}
}
