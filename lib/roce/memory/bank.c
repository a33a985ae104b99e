/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/memory/bank.h"

#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "roce/memory/private.h"

/* Of Linux 6.1, 6.12 and 6.15, which older headers lack. */
#define ADVICE_COLLAPSE 25
#define REGISTER_CLONE_BUFFERS 30
#define OP_READV_FIXED 60
#define OP_WRITEV_FIXED 61

#define RING_ENTRIES 64
#define HUGE_PAGE ((size_t)2 << 20)

/* A tag is the address of the bank that a ring holds, or 0, and these. */
#define IN_USE ((uintptr_t)1)
#define STALE ((uintptr_t)2) /* a helper is emptying the ring */

static int
clone_buffers(int to, int from)
{
	uint32_t arguments[8] = {from};

	return io_uring_register(to, REGISTER_CLONE_BUFFERS, arguments, 1);
}

static void
drop_buffers(int ring)
{
	while (io_uring_register(ring, IORING_UNREGISTER_BUFFERS, NULL, 0) == -EINTR)
		;
}

static int
set_slot(int ring, uint32_t slot, struct iovec range)
{
	struct io_uring_rsrc_update2 update = {.offset = slot, .data = (uintptr_t)&range, .nr = 1};

	return io_uring_register(ring, IORING_REGISTER_BUFFERS_UPDATE, &update, sizeof(update));
}

static int
make_holder(void)
{
	return io_uring_setup(1, &(struct io_uring_params){0});
}

/* A table that is unregistered cannot be made again, which is how the ring is taken back. */
static int
restrict_ring(int ring, uint32_t slots, bool copies)
{
	struct io_uring_rsrc_register table = {.nr = slots, .flags = IORING_RSRC_REGISTER_SPARSE};
	struct io_uring_restriction allowed[] = {
		{IORING_RESTRICTION_REGISTER_OP, .register_op = IORING_REGISTER_BUFFERS_UPDATE},
		{IORING_RESTRICTION_REGISTER_OP, .register_op = IORING_UNREGISTER_BUFFERS},
		{IORING_RESTRICTION_SQE_OP,
		 .sqe_op = copies ? IORING_OP_READ_FIXED : IORING_OP_NOP},
		{IORING_RESTRICTION_SQE_OP,
		 .sqe_op = copies ? IORING_OP_WRITE_FIXED : IORING_OP_NOP},
	};
	int err = io_uring_register(ring, IORING_REGISTER_BUFFERS2, &table, sizeof(table));

	if (!err)
		err = io_uring_register(ring, IORING_REGISTER_RESTRICTIONS, allowed,
					sizeof(allowed) / sizeof(*allowed));
	return err ?: io_uring_register(ring, IORING_REGISTER_ENABLE_RINGS, NULL, 0);
}

static void
close_rings(const struct crag_bank *bank)
{
	if (bank->holder >= 0)
		close(bank->holder);
	if (bank->spare >= 0)
		close(bank->spare);
	close(bank->lent);
}

int
crag_bank_open(struct crag_bank_caches *caches, struct crag_bank *bank, uint32_t slots)
{
	bool cloned = caches->pinning == CRAG_PINNING_CLONED;

	*bank = (struct crag_bank){.holder = -1,
				   .spare = -1,
				   .slots = slots,
				   .caches = caches,
				   .params.flags = IORING_SETUP_R_DISABLED};
	bank->lent = io_uring_setup(1, &bank->params);
	if (bank->lent < 0)
		return bank->lent;

	int err = restrict_ring(bank->lent, slots, !cloned);

	if (!err && cloned) {
		bank->holder = make_holder();
		bank->spare = make_holder();
		err = bank->holder < 0 ? bank->holder : MIN(bank->spare, 0);
	}
	if (err)
		close_rings(bank);
	return err;
}

void
crag_bank_clear(const struct crag_bank *bank, uint32_t slot, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		set_slot(bank->lent, slot + i, (struct iovec){0});
}

static void
evict(struct crag_bank_cache *cache, unsigned int index, const struct crag_bank *bank)
{
	_Atomic uintptr_t *word = &cache->tags[index];
	uintptr_t tag = *word;

	do
		if ((tag & ~IN_USE) != (uintptr_t)bank)
			return;
	while (!atomic_compare_exchange_weak(word, &tag, tag | STALE));
	/* The engine may be waiting for this very core. */
	while (*word & IN_USE)
		usleep(10);
	drop_buffers(cache->rings[index].ring_fd);
	*word = 0;
}

/* An engine tags a ring before it reads `holder`, so it is found here or finds the new holder. */
static void
evict_everywhere(const struct crag_bank *bank)
{
	for (unsigned int engine = 0; engine < bank->caches->count; engine++)
		for (unsigned int i = 0; i < CACHED_BANKS; i++)
			evict(bank->caches->cache[engine], i, bank);
}

int
crag_bank_refresh(struct crag_bank *bank)
{
	if (bank->holder < 0)
		return 0;

	int err = clone_buffers(bank->spare, bank->lent);

	/*
	 * The regions that the holder has must stay. A client that has spoilt its ring loses them.
	 */
	if (err == -ENOMEM)
		return err;
	bank->spare = atomic_exchange(&bank->holder, bank->spare);
	evict_everywhere(bank);
	drop_buffers(bank->spare);
	return err;
}

void
crag_bank_close(struct crag_bank *bank)
{
	evict_everywhere(bank);
	if (bank->holder >= 0)
		drop_buffers(bank->holder);
	drop_buffers(bank->lent);
	close_rings(bank);
}

static bool
swap_tag(struct crag_bank_cache *cache, unsigned int index, uintptr_t from, uintptr_t to)
{
	return atomic_load_explicit(&cache->tags[index], memory_order_relaxed) == from &&
	       atomic_compare_exchange_strong(&cache->tags[index], &from, to);
}

/* The old tag stays until the ring is empty, so that its helper waits for that. */
static bool
take_over(struct crag_bank_cache *cache, unsigned int index, const struct crag_bank *bank)
{
	uintptr_t old = cache->tags[index] & ~STALE;

	if (!swap_tag(cache, index, old, old | IN_USE))
		return false;
	if (old)
		drop_buffers(cache->rings[index].ring_fd);
	if (swap_tag(cache, index, old | IN_USE, (uintptr_t)bank | IN_USE))
		return true;
	cache->tags[index] &= ~IN_USE;
	return false;
}

static unsigned int
choose_victim(struct crag_bank_cache *cache)
{
	for (unsigned int i = 0; i < cache->ring_count; i++)
		if (!cache->tags[i])
			return i;
	if (++cache->victim >= cache->ring_count)
		cache->victim = 0;
	return cache->victim;
}

/* Returns the index of a ring that holds the bank and is marked as in use; or -1. */
static int
acquire(struct crag_bank_cache *cache, const struct crag_bank *bank)
{
	unsigned int index;

	for (unsigned int i = 0; i < CACHED_BANKS; i++) {
		index = (cache->latest + i) % CACHED_BANKS;
		if (swap_tag(cache, index, (uintptr_t)bank, (uintptr_t)bank | IN_USE))
			return (int)(cache->latest = index);
	}
	while (!take_over(cache, index = choose_victim(cache), bank))
		;
	if (!clone_buffers(cache->rings[index].ring_fd, bank->holder))
		return (int)(cache->latest = index);
	if (!swap_tag(cache, index, (uintptr_t)bank | IN_USE, 0))
		cache->tags[index] &= ~IN_USE;
	return -1;
}

static void
prepare(struct io_uring_sqe *sqe, const struct crag_transfer *transfer, bool store)
{
	if (transfer->count == 1)
		io_uring_prep_rw(store ? IORING_OP_READ_FIXED : IORING_OP_WRITE_FIXED, sqe, 0,
				 transfer->ranges->iov_base, transfer->length, transfer->offset);
	else
		io_uring_prep_rw(store ? OP_READV_FIXED : OP_WRITEV_FIXED, sqe, 0, transfer->ranges,
				 transfer->count, transfer->offset);
	sqe->flags = IOSQE_FIXED_FILE;
	sqe->buf_index = transfer->slot;
}

/* The staging file does not block, so each request has ended when the call returns. */
static void
submit(struct io_uring *ring, bool store, struct crag_transfer *transfers, unsigned int count)
{
	struct io_uring_cqe *cqe;
	unsigned int head, ended = 0;

	for (unsigned int i = 0; i < count; i++) {
		struct io_uring_sqe *sqe = io_uring_get_sqe(ring);

		prepare(sqe, &transfers[i], store);
		sqe->user_data = i;
	}
	/* Asking to wait costs time even where nothing is left to wait for. */
	for (unsigned int awaited = 0; ended < count; awaited = count - ended) {
		unsigned int seen = 0;

		io_uring_submit_and_wait(ring, awaited);
		io_uring_for_each_cqe(ring, head, cqe)
		{
			struct crag_transfer *transfer = &transfers[cqe->user_data];

			transfer->failed = cqe->res != (int32_t)transfer->length;
			seen++;
		}
		io_uring_cq_advance(ring, seen);
		ended += seen;
	}
}

void
crag_bank_transfer(struct crag_bank_cache *cache, const struct crag_bank *bank, bool store,
		   struct crag_transfer *transfers, unsigned int count)
{
	cache = bank->caches->cache[cache->engine];

	int index = acquire(cache, bank);

	if (index < 0) {
		while (count)
			transfers[--count].failed = true;
		return;
	}
	for (unsigned int done = 0; done < count; done += RING_ENTRIES)
		submit(&cache->rings[index], store, transfers + done,
		       MIN(count - done, RING_ENTRIES));
	cache->tags[index] &= ~IN_USE;
}

uint8_t *
crag_bank_staging(const struct crag_bank_cache *cache)
{
	return cache->staging;
}

bool
crag_bank_takes_lists(const struct crag_bank_cache *cache)
{
	return cache->takes_lists;
}

/*
 * With these flags io_uring copies in the caller's thread. The kernel's cost is mostly for each
 * page of the file, so one huge page makes a copy up to three times as fast.
 */
static int
open_staging(struct crag_bank_cache *cache)
{
	int memory = memfd_create("crag-staging", MFD_CLOEXEC);
	char path[32];

	if (memory < 0)
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", memory);

	int file = open(path, O_RDWR | O_DIRECT | O_NONBLOCK | O_NOATIME | O_CLOEXEC);

	close(memory);
	if (file < 0)
		return -1;
	cache->area = mmap(NULL, 2 * HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	cache->staging = cache->area + (-(uintptr_t)cache->area & (HUGE_PAGE - 1));
	if (cache->area == MAP_FAILED || ftruncate(file, HUGE_PAGE) ||
	    mmap(cache->staging, HUGE_PAGE, PROT_READ | PROT_WRITE,
		 MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) == MAP_FAILED) {
		close(file);
		return -1;
	}
	madvise(cache->staging, HUGE_PAGE, ADVICE_COLLAPSE);
	madvise(cache->staging, HUGE_PAGE, MADV_DONTDUMP);
	return file;
}

static void
close_cache(struct crag_bank_cache *cache)
{
	while (cache->ring_count)
		io_uring_queue_exit(&cache->rings[--cache->ring_count]);
	if (cache->area != MAP_FAILED)
		munmap(cache->area, 2 * HUGE_PAGE);
	if (cache->file >= 0)
		close(cache->file);
	free(cache);
}

static struct crag_bank_cache *
open_cache(struct crag_bank_caches *caches)
{
	struct crag_bank_cache *cache = calloc(1, sizeof(*cache));

	if (!cache)
		return NULL;
	cache->area = MAP_FAILED;
	cache->engine = caches->count;
	cache->file = open_staging(cache);

	bool works = cache->file >= 0;

	while (works && cache->ring_count < CACHED_BANKS) {
		struct io_uring *ring = &cache->rings[cache->ring_count];

		caches->params = (struct io_uring_params){.flags = IORING_SETUP_SUBMIT_ALL};
		works = !io_uring_queue_init_params(RING_ENTRIES, ring, &caches->params);
		cache->ring_count += works;
		works = works && !io_uring_register_files(ring, &cache->file, 1);
	}
	if (works)
		return cache;
	close_cache(cache);
	return NULL;
}

static bool
copies_both_ways(struct crag_bank_cache *cache, const struct crag_bank *bank, uint8_t *bytes,
		 uint32_t count)
{
	const struct iovec ranges[] = {{bytes, 1}, {bytes + 1, 1}};
	struct crag_transfer load = {ranges, count, .length = count}, store = load;

	crag_bank_transfer(cache, bank, false, &load, 1);
	crag_bank_transfer(cache, bank, true, &store, 1);
	return !load.failed && !store.failed;
}

/* Takes a page all the way, since each step has its own version of Linux and its own refusals. */
static bool
try_cloning(struct crag_bank_caches *caches, unsigned int engines)
{
	static uint8_t bytes[2];
	struct crag_bank bank;
	bool opened = !crag_bank_open(caches, &bank, 1);
	bool works = opened && set_slot(bank.lent, 0, (struct iovec){bytes, sizeof(bytes)}) > 0 &&
		     !crag_bank_refresh(&bank);

	while (works && caches->count < engines) {
		struct crag_bank_cache *cache = caches->cache[caches->count] = open_cache(caches);

		caches->count += !!cache;
		works = cache && copies_both_ways(cache, &bank, bytes, 1);
		if (works)
			cache->takes_lists = copies_both_ways(cache, &bank, bytes, 2);
	}
	if (opened)
		crag_bank_close(&bank);
	return works;
}

static void
close_caches(struct crag_bank_caches *caches)
{
	while (caches->count)
		close_cache(caches->cache[--caches->count]);
}

struct crag_bank_caches *
crag_bank_caches_open(unsigned int engines)
{
	struct crag_bank_caches *caches = calloc(1, sizeof(*caches) + engines * sizeof(void *));
	struct crag_bank bank;

	if (!caches)
		return NULL;
	caches->holds = 1;
	caches->pinning = CRAG_PINNING_CLONED;
	if (try_cloning(caches, engines))
		return caches;
	close_caches(caches);
	caches->pinning = CRAG_PINNING_RELAYED;
	if (crag_bank_open(caches, &bank, 1))
		caches->pinning = CRAG_PINNING_NONE;
	else
		close(bank.lent);
	return caches;
}

void
crag_bank_caches_release(struct crag_bank_caches *caches)
{
	if (!caches || --caches->holds)
		return;
	close_caches(caches);
	free(caches);
}
