/* SPDX-License-Identifier: BSD-3-Clause */
#include "pcapng.h"

#include <string.h>
#include <time.h>

enum {
	SECTION_BLOCK = 0x0a0d0d0a,
	INTERFACE_BLOCK = 1,
	STATISTICS_BLOCK = 5,
	PACKET_BLOCK = 6,

	SECTION_APPLICATION = 4,
	INTERFACE_NAME = 2,
	INTERFACE_RESOLUTION = 9,
	PACKET_FLAGS = 2,
	STATISTICS_RECEIVED = 4,
	STATISTICS_DROPPED = 5,

	BYTE_ORDER_MARK = 0x1a2b3c4d,
	ETHERNET = 1,
	NANOSECONDS = 9,
};

/* All numbers are in the host's order. */
static struct {
	size_t size;
	uint8_t bytes[CRAG_CAPTURE_MAX_SNAP + 128];
} block;

static void
put(const void *bytes, size_t size)
{
	memcpy(block.bytes + block.size, bytes, size);
	for (block.size += size; block.size % 4; block.size++)
		block.bytes[block.size] = 0;
}

static void
put32(uint32_t value)
{
	put(&value, sizeof(value));
}

static void
put16s(uint16_t first, uint16_t second)
{
	put((uint16_t[]){first, second}, 2 * sizeof(first));
}

static void
put_option(uint16_t code, const void *value, size_t size)
{
	put16s(code, size);
	put(value, size);
}

static void
open_block(uint32_t type)
{
	block.size = 0;
	put32(type);
	put32(0);
}

static void
open_timed_block(uint32_t type, uint64_t ns)
{
	open_block(type);
	put32(0); /* the interface */
	put32(ns >> 32);
	put32(ns);
}

static void
write_block(FILE *file)
{
	put16s(0, 0); /* the end of the options */

	uint32_t size = block.size + sizeof(size);

	put32(size);
	memcpy(block.bytes + sizeof(size), &size, sizeof(size));
	fwrite(block.bytes, size, 1, file);
}

void
pcapng_begin(FILE *file, const char *interface, uint32_t snap_length)
{
	static const char application[] = "crag " CRAG_VERSION;

	open_block(SECTION_BLOCK);
	put32(BYTE_ORDER_MARK);
	put16s(1, 0);			      /* the version */
	put(&(int64_t){-1}, sizeof(int64_t)); /* a length that is not known */
	put_option(SECTION_APPLICATION, application, strlen(application));
	write_block(file);

	open_block(INTERFACE_BLOCK);
	put16s(ETHERNET, 0);
	put32(snap_length);
	put_option(INTERFACE_NAME, interface, strlen(interface));
	put_option(INTERFACE_RESOLUTION, &(uint8_t){NANOSECONDS}, 1);
	write_block(file);
}

void
pcapng_frame(FILE *file, const struct crag_capture_record *record)
{
	open_timed_block(PACKET_BLOCK, record->time);
	put32(record->kept);
	put32(record->length);
	put(record + 1, record->kept);
	put_option(PACKET_FLAGS, &(uint32_t){record->way}, sizeof(uint32_t));
	write_block(file);
}

void
pcapng_end(FILE *file, uint64_t written, uint64_t dropped)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	open_timed_block(STATISTICS_BLOCK, (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec);
	put_option(STATISTICS_RECEIVED, &(uint64_t){written + dropped}, sizeof(uint64_t));
	put_option(STATISTICS_DROPPED, &dropped, sizeof(dropped));
	write_block(file);
}
