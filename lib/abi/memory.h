/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The messages and rings of registered memory. A region takes one of three ways.
 *
 * Mapped: the client passes the files of shared memory, and the daemon maps them.
 *
 * Pinned: the client registers the range as fixed buffers of a bank, which is an io_uring that the
 * daemon has lent it. The engines copy to and from those pages.
 *
 * Relayed: the engines ask a thread of the client to copy, through a relay ring. Where the kernel
 * cannot clone buffers, pinned regions are relayed too.
 */
#pragma once

#include <linux/io_uring.h>

#include "abi/control.h"
#include "abi/rings.h"

enum crag_mr_flags {
	/*
	 * With a descriptor, `file_offset` is where `addr` lies in it. Without, the region lies in
	 * the pieces that were mapped last. ENODATA says that it must take another way.
	 */
	CRAG_MR_MAPPED = 1 << 0,
	/* The daemon empties the slots when the region ends. They are empty once a later
	 * registration with this flag has succeeded. */
	CRAG_MR_PINNED = 1 << 1,
	CRAG_MR_RELAYED = 1 << 2,
};

/* Another thread may have given a descriptor's number to another file before it was sent. */
struct crag_file_id {
	uint64_t device;
	uint64_t inode;
};

struct crag_mr_request {
	uint64_t addr;
	uint64_t length; /* UINT64_MAX at address 0 for an implicit on-demand region */
	uint64_t iova;
	uint64_t file_offset;
	uint32_t pd;
	uint32_t access;
	uint32_t flags;
	uint32_t handle;
	uint64_t tag;  /* the library's own name for a relayed region */
	uint32_t bank; /* of a pinned region, and its first slot there */
	uint32_t slot;
	struct crag_file_id file;
};

/*
 * One file's part of a range of addresses. The pieces come in order, and the first has an `offset`
 * of 0. Its numbers are multiples of the file's page size. One without a file drops those before
 * it.
 */
struct crag_piece_request {
	uint64_t addr; /* and `length`: the whole range */
	uint64_t length;
	uint64_t offset; /* in the range */
	uint64_t size;
	uint64_t file_offset;
	uint32_t writable;
	uint32_t reserved;
	struct crag_file_id file;
};

/* A slot holds at most 1 GiB, so a region goes on in the next slot at each multiple of that. */
#define CRAG_SLOT_SHIFT 30
#define CRAG_MAX_BANK_SLOTS 16384u
/* An engine clones a whole bank at a time, so it is larger only if one region needs that. */
#define CRAG_CLONED_SLOTS 256u

static inline uint64_t
crag_slot_index(uint64_t region_addr, uint64_t addr)
{
	return (addr >> CRAG_SLOT_SHIFT) - (region_addr >> CRAG_SLOT_SHIFT);
}

/* `length` is not 0. */
static inline uint64_t
crag_slot_count(uint64_t addr, uint64_t length)
{
	return crag_slot_index(addr, addr + length - 1) + 1;
}

/* How much of a range lies in its first slot. */
static inline uint64_t
crag_slot_part(uint64_t addr, uint64_t length)
{
	uint64_t room = (1ull << CRAG_SLOT_SHIFT) - (addr & ((1ull << CRAG_SLOT_SHIFT) - 1));

	return length < room ? length : room;
}

enum crag_pinning {
	CRAG_PINNING_NONE, /* the daemon has no io_uring */
	CRAG_PINNING_RELAYED,
	CRAG_PINNING_CLONED,
};

/*
 * A context's banks count from 0. The next number makes a new one, of `slots`. Linux passes no
 * io_uring over a socket, so the request comes with a seccomp listener, and the daemon answers the
 * notification that it names with the descriptor.
 */
struct crag_bank_request {
	uint64_t notification;
	uint32_t index;
	uint32_t slots;
};

struct crag_bank_reply {
	struct io_uring_params params;
	uint32_t slots;
};

struct crag_size_request {
	uint64_t size;
};

#define CRAG_RELAY_COPIES 512u
#define CRAG_RELAY_BYTES (512u << 10)

enum crag_relay_flags {
	CRAG_RELAY_STORE = 1 << 0,
	CRAG_RELAY_CHAINED = 1 << 1, /* it is left out if the copy before it fell short */
};

/*
 * The kernel copies a word with `rep movsb`. AMD's Zen 3 does that a byte at a time if, within
 * their pages, the source lies less than this far below the target. A reader then sees it torn.
 */
#define CRAG_TEARING_DISTANCE 32

struct crag_relay_copy {
	uint64_t tag;
	uint64_t addr;
	uint32_t offset; /* in the ring's bytes */
	uint32_t length;
	uint8_t flags;
	uint8_t tail; /* that many bytes at the end are stored last, and at once */
	uint16_t reserved;
	uint32_t done; /* the client's answer, in bytes */
};

/*
 * Between one engine and the client's thread, which does the copies in order. Each side stores its
 * position and then looks at the other's flag for sleep: `asleep`, or that of the doorbell.
 */
struct crag_relay_ring {
	_Alignas(CRAG_CACHE_LINE) _Atomic uint32_t produced;
	_Alignas(CRAG_CACHE_LINE) _Atomic uint32_t consumed;
	_Atomic uint32_t asleep; /* whoever clears this must write to the relay's socket */
	_Alignas(CRAG_TEARING_DISTANCE)
		uint8_t last_word[CRAG_TEARING_DISTANCE]; /* for the client's own use */
	_Alignas(CRAG_CACHE_LINE) struct crag_relay_copy copies[CRAG_RELAY_COPIES];
	uint8_t bytes[CRAG_RELAY_BYTES];
};

struct crag_relay_reply {
	struct crag_place rings; /* one for each engine */
};
