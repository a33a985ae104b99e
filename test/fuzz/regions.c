/* SPDX-License-Identifier: BSD-3-Clause */
#include "regions.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "input.h"

/* Not whole pages, so that a guard shares its page with a region. */
#define GUARD 1000
#define STRIDE (GUARD + REGION_SIZE)
#define SIZE (REGIONS * STRIDE + GUARD)
#define SECRET 0x9d2c5680e3779b4full

/* The fuzzer learns the operands of the comparisons that it sees. */
#define UNSEEN __attribute__((no_sanitize("coverage", "address", "undefined"), noinline))

bool guards_exposed;

UNSEEN static bool
is_all(const uint8_t *bytes, size_t length, uint64_t word)
{
	uint64_t differences = 0;

	for (size_t at = 0; at + 8 <= length; at += 8)
		differences |= *(const uint64_t *)(bytes + at) ^ word;
	return !differences;
}

UNSEEN void
secret_fill(uint8_t *bytes, size_t length)
{
	for (size_t at = 0; at + 8 <= length; at += 8)
		memcpy(bytes + at, &(uint64_t){SECRET}, 8);
}

bool
secret_intact(const uint8_t *bytes, size_t length)
{
	return is_all(bytes, length, SECRET);
}

UNSEEN void
secret_forbid(const uint8_t *bytes, size_t length, const char *where)
{
	for (size_t at = 0; at + 8 <= length && !guards_exposed; at += 8) {
		uint64_t word = *(const uint64_t *)(bytes + at);

		for (int turn = 0; word && turn < 8; turn++, word = word << 8 | word >> 56)
			require(word != SECRET, "%s holds bytes that no key reaches", where);
	}
}

void
memory_open(struct memory *memory)
{
	struct stat file;

	memory->file = memfd_create("fuzz", MFD_CLOEXEC);
	require(!fstat(memory->file, &file), "cannot make a client's memory");
	memory->id = (struct crag_file_id){file.st_dev, file.st_ino};
	memory->bytes = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, memory->file, 0);
	require(memory->bytes != MAP_FAILED, "cannot map a client's memory");
	memory_reset(memory);
}

uint8_t *
memory_region(const struct memory *memory, enum region region)
{
	return memory->bytes + (size_t)region * STRIDE + GUARD;
}

static bool
within(const uint8_t *start, size_t size, uint64_t addr, uint64_t length)
{
	return length <= size && addr - (uintptr_t)start <= size - length;
}

bool
memory_holds(const struct memory *memory, uint64_t addr, uint64_t length)
{
	return within(memory->bytes, SIZE, addr, length);
}

bool
memory_writable(const struct memory *memory, uint64_t addr, uint64_t length)
{
	for (int region = 0; region < REGION_READ_ONLY; region++)
		if (within(memory_region(memory, region), REGION_SIZE, addr, length))
			return true;
	return guards_exposed;
}

void
memory_cut(struct memory *memory, unsigned int page)
{
	size_t size = (size_t)page * getpagesize();

	if (size >= memory->size)
		return;
	memory_check(memory);
	memory->size = size;
	require(!ftruncate(memory->file, (off_t)size), "cannot cut a client's memory");
}

void
memory_check(const struct memory *memory)
{
	for (int region = 0; region <= REGIONS && !guards_exposed; region++) {
		const uint8_t *start = memory_region(memory, region);
		size_t offset = start - memory->bytes;

		require(offset > memory->size || secret_intact(start - GUARD, GUARD),
			"the guard before region %d has changed", region);
		if (offset + REGION_SIZE > memory->size)
			break;
		if (region == REGION_READ_ONLY)
			require(is_all(start, REGION_SIZE, 0), "the read-only region has changed");
		else
			secret_forbid(start, REGION_SIZE, "a region");
	}
}

void
memory_reset(struct memory *memory)
{
	require(memory->size == SIZE || !ftruncate(memory->file, SIZE), "cannot size the memory");
	memory->size = SIZE;
	for (int region = 0; region <= REGIONS; region++) {
		secret_fill(memory_region(memory, region) - GUARD, GUARD);
		if (region < REGIONS)
			memset(memory_region(memory, region), 0, REGION_SIZE);
	}
}
