/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The way to pinned pages. A client pins them as the fixed buffers of a bank: an io_uring that the
 * daemon has lent it. A client can hold that ring's lock for as long as it likes, so only its
 * user's helper touches it, to clone the buffers into a private ring, the holder. Each engine
 * clones the holders that it needs into a cache of rings, through which it copies between the pages
 * and its staging area.
 *
 * A holder never changes while engines can find it, and lets go of a buffer after every cache has.
 * So no engine waits for a lock that a client holds, or has to unpin pages.
 *
 * Linux clones buffers only between rings that one process has made. So a bank that comes from an
 * earlier daemon brings caches of that daemon's rings along.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

#include "abi/memory.h"
#include "roce/image/image.h"

#define CRAG_STAGING_SIZE (256u << 10)

struct crag_bank {
	int lent;
	_Atomic int holder; /* -1 where buffers are not cloned */
	int spare;	    /* an empty holder, or -1 */
	uint32_t slots;
	struct crag_bank_caches *caches;
	struct io_uring_params params; /* of the lent ring */
};

struct crag_bank_cache;

/* The caches of one device's engines. */
struct crag_bank_caches {
	enum crag_pinning pinning;
	unsigned int count; /* 0 unless buffers are cloned */
	unsigned int holds;
	struct io_uring_params params; /* of their rings */
	struct crag_bank_cache *cache[];
};

/* For the control thread. The first finds out what the kernel can do, and gives one hold. */
struct crag_bank_caches *crag_bank_caches_open(unsigned int engines);
void crag_bank_caches_release(struct crag_bank_caches *caches);
/* The caches must last until the bank is closed. */
int crag_bank_open(struct crag_bank_caches *caches, struct crag_bank *bank, uint32_t slots);
/* For a bank from malloc, which has a hold of its caches. `own` are those of the device. */
void crag_bank_carry(struct crag_image *image, const struct crag_bank *bank,
		     const struct crag_bank_caches *own);

/* These three can wait for the client. */
void crag_bank_clear(const struct crag_bank *bank, uint32_t slot, uint32_t count);
/* Shows the engines what the client's ring holds now. The old holder becomes the spare. */
int crag_bank_refresh(struct crag_bank *bank);
/* Unpins everything. The client can never pin through its ring again. */
void crag_bank_close(struct crag_bank *bank);

/* Ranges of one slot, whose bytes lie back to back in the staging area. They move in order. */
struct crag_transfer {
	const struct iovec *ranges;
	uint32_t count;
	uint32_t slot;
	uint32_t offset; /* in the staging area */
	uint32_t length;
	bool failed;
};

/* For the cache's engine. Neither waits for anybody. */
uint8_t *crag_bank_staging(const struct crag_bank_cache *cache);
void crag_bank_transfer(struct crag_bank_cache *cache, const struct crag_bank *bank, bool store,
			struct crag_transfer *transfers, unsigned int count);
/* Whether a transfer may have more than one range. */
bool crag_bank_takes_lists(const struct crag_bank_cache *cache);
