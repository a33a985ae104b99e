/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries a bank to a successor, with rings into which its buffers can be cloned. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "roce/memory/private.h"

static CRAG_LAYOUT(crag_bank, CRAG_RING(crag_bank, lent), CRAG_RING(crag_bank, holder),
		   CRAG_RING(crag_bank, spare), CRAG_LINK(crag_bank, caches));
static CRAG_LAYOUT_IN_PARTS(crag_bank_caches, "pinning count holds cache",
			    CRAG_VALUE(crag_bank_caches, params));

/* The rings of all engines as one row. */
static int
ring_at(const struct crag_bank_caches *caches, unsigned int index)
{
	return caches->cache[index % caches->count]->rings[index / caches->count].ring_fd;
}

/* Enough for each bank on as many engines as a later daemon can have. No more can be made. */
static unsigned int
rings_to_carry(const struct crag_bank_caches *caches, unsigned int banks)
{
	unsigned int rings = 0;

	for (unsigned int i = 0; i < caches->count; i++)
		rings += caches->cache[i]->ring_count;
	return MIN(rings, banks * CRAG_MAX_ENGINES);
}

/* Until the commit the rings are the predecessor's, and copy through its staging areas. */
static void
take_rings(void *object)
{
	struct crag_bank_cache *cache = object;

	for (struct io_uring *ring = cache->rings; ring != cache->rings + cache->ring_count;
	     ring++) {
		io_uring_unregister_buffers(ring);
		io_uring_register_files_update(ring, 0, &cache->file, 1);
	}
	cache->file = -1;
}

static struct crag_bank_caches *
make_like(struct crag_image *image, const struct crag_bank_caches *own)
{
	struct crag_bank_caches *caches = calloc(1, sizeof(*caches) + own->count * sizeof(void *));

	for (; caches && caches->count < own->count; caches->count++) {
		struct crag_bank_cache *cache = caches->cache[caches->count] =
			calloc(1, sizeof(*cache));

		if (!cache)
			break;
		cache->area = MAP_FAILED;
		cache->file = own->cache[caches->count]->file;
		crag_image_at_commit(image, take_rings, cache);
	}
	if (!caches || caches->count != own->count)
		crag_image_refuse(image, "it is out of memory: free some");
	caches->pinning = own->pinning;
	return caches;
}

static void
add_ring(struct crag_image *image, struct crag_bank_caches *caches, unsigned int index, int fd)
{
	struct crag_bank_cache *cache = caches->cache[index % caches->count];

	if (cache->ring_count == CACHED_BANKS) {
		close(fd);
		return;
	}

	struct io_uring *ring = &cache->rings[cache->ring_count++];
	int err = io_uring_queue_mmap(fd, &caches->params, ring);

	if (err)
		crag_image_refuse(image, "it cannot map an io_uring (%s): free some memory",
				  strerror(-err));
	ring->ring_fd = ring->enter_ring_fd = fd;
	ring->flags = caches->params.flags;
	ring->features = caches->params.features;
	ring->sq.sqe_head = ring->sq.sqe_tail = *ring->sq.ktail;
}

static void
carry_caches(struct crag_image *image, struct crag_bank_caches *caches,
	     const struct crag_bank_caches *own)
{
	bool loads = crag_image_loads(image);
	unsigned int banks = CRAG_CARRY_FACT(image, caches->holds - (caches == own));
	unsigned int rings = CRAG_CARRY_FACT(image, rings_to_carry(caches, banks));

	if (crag_carry_fact(image, own->pinning) != own->pinning)
		crag_image_refuse(image, "it cannot use io_uring as the running daemon does: raise "
					 "its limits of open files and locked memory");
	if (loads) {
		caches = make_like(image, own);
		caches->holds = banks;
	}
	crag_carry_address(image, caches, 1);
	crag_carry_at(image, &crag_bank_caches_layout, caches);
	for (unsigned int i = 0; i < rings; i++) {
		int fd = crag_carry_file(image, loads ? -1 : ring_at(caches, i), CRAG_WAY_RING);

		if (loads)
			add_ring(image, caches, i, fd);
	}
}

void
crag_bank_carry(struct crag_image *image, const struct crag_bank *bank,
		const struct crag_bank_caches *own)
{
	bank = CRAG_CARRY(image, crag_bank, bank);
	if (crag_carry_is_first(image, bank->caches))
		carry_caches(image, bank->caches, own);
}
