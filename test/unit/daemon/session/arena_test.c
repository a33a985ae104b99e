/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/session/arena.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/rings.h"

#define BLOCKS 300

static struct crag_arenas arenas;

static void
tear_down(void)
{
	crag_arenas_close(&arenas);
}

TestSuite(arena, .fini = tear_down);

static struct crag_block
take(size_t size)
{
	struct crag_block block;

	cr_assert_eq(crag_block_alloc(&arenas, size, &block), 0);
	cr_assert_eq((uintptr_t)block.memory % CRAG_CACHE_LINE, 0);
	return block;
}

static bool
is_all(const uint8_t *bytes, size_t size, uint8_t value)
{
	return bytes[0] == value && !memcmp(bytes, bytes + 1, size - 1);
}

Test(arena, blocks_come_zeroed_and_never_overlap)
{
	struct crag_block blocks[BLOCKS] = {0};
	size_t sizes[BLOCKS];

	for (int step = 0; step < 10 * BLOCKS; step++) {
		int i = random() % BLOCKS;

		if (blocks[i].memory)
			cr_assert(is_all(blocks[i].memory, sizes[i], i | 1));
		crag_block_free(&arenas, &blocks[i]);
		sizes[i] = 1 + random() % (64 << random() % 13);
		blocks[i] = take(sizes[i]);
		cr_assert(is_all(blocks[i].memory, sizes[i], 0));
		memset(blocks[i].memory, i | 1, sizes[i]);
	}
	cr_expect_gt(arenas.count, 1);
}

Test(arena, a_client_finds_a_block_by_its_place_and_cannot_resize_the_file)
{
	take(3 << 20);
	take(3 << 20);

	struct crag_block block = take(100);
	int fd = arenas.arena[block.place.arena].fd;

	cr_assert_eq(pwrite(fd, "ring", 4, block.place.offset), 4);
	cr_expect_str_eq((char *)block.memory, "ring");
	cr_expect(ftruncate(fd, 0) && ftruncate(fd, 1 << 30));
	cr_expect(fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE));
}

Test(arena, a_large_block_gives_its_pages_back_and_its_place_is_used_again)
{
	struct crag_block block = take(1 << 20);
	uint8_t *memory = memset(block.memory, 1, 1 << 20);
	struct stat full, freed;

	cr_assert_eq(fstat(arenas.arena[0].fd, &full), 0);
	crag_block_free(&arenas, &block);
	cr_assert_eq(fstat(arenas.arena[0].fd, &freed), 0);
	cr_expect_geq((full.st_blocks - freed.st_blocks) * 512, 1 << 20);
	cr_expect_eq(take(1 << 20).memory, memory);
}

Test(arena, a_trim_frees_the_private_pages_that_hold_no_block_and_keeps_the_others)
{
	const size_t size = 3 << 19;
	struct crag_block blocks[20];
	unsigned char resident;

	for (int i = 0; i < 20; i++) {
		cr_assert_eq(crag_block_alloc_private(&arenas, size, &blocks[i]), 0);
		memset(blocks[i].memory, 1, size);
	}

	uint8_t *freed = blocks[12].memory;

	for (int i = 0; i < 20; i++)
		if (i % 8)
			crag_block_free(&arenas, &blocks[i]);
	crag_arenas_trim(&arenas);

	cr_expect(!mincore(freed, 1, &resident) && !(resident & 1));
	for (int i = 0; i < 20; i += 8)
		cr_expect(is_all(blocks[i].memory, size, 1));
}

Test(arena, the_largest_block_is_a_gibibyte)
{
	struct crag_block block = take(1 << 30);

	block.memory[(1 << 30) - 1] = 1;
	cr_expect_eq(crag_block_alloc(&arenas, (1 << 30) + 1, &block), -ENOMEM);
	cr_expect_eq(crag_block_alloc(&arenas, SIZE_MAX, &block), -ENOMEM);
}
