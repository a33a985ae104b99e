/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A client's ring memory. A process has only 65,530 mappings, so rings are cut from a few large
 * memfds. Their sizes are sealed, and the books are kept where the client cannot write.
 *
 * The daemon cuts its QPs from arenas too. Those are private, and ask for huge pages, so that an
 * engine which serves many QPs does not miss the TLB for each.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "abi/control.h"
#include "daemon/base/memfd.h"

#define CRAG_MAX_ARENAS 256

struct crag_block {
	uint8_t *memory; /* NULL if there is no block */
	struct crag_place place;
	uint32_t size_class;
};

struct crag_arena {
	uint8_t *memory;
	size_t size;
	size_t used;
	int fd; /* -1 for a private one */
	struct crag_arena_span {
		uint32_t blocks; /* in use */
		bool resident;
	} * spans; /* of a private one: its huge pages */
};

/* Sizes go up by a cache line to 2 KiB, and then in quarters of a power of two. */
#define CRAG_SIZE_CLASSES 128

struct crag_arenas {
	struct crag_account *account; /* may be NULL */
	size_t charged; /* the blocks in use, and the small ones that wait to be used again */
	bool closing;	/* freed blocks stay as they are, until the arenas are unmapped */
	bool is_private;
	bool has_idle_spans;
	unsigned int count;
	struct crag_arena arena[CRAG_MAX_ARENAS];
	struct crag_free_list {
		struct crag_place *places;
		uint32_t count;
		uint32_t
			room; /* enough for every block of the class, so that freeing cannot fail */
		uint32_t made;
	} free[CRAG_SIZE_CLASSES];
};

extern const struct crag_layout crag_block_layout, crag_arenas_layout;

/* For shared arenas that a restart has carried as a part of their client. */
void crag_arenas_carry(struct crag_image *image, struct crag_arenas *arenas);

/* The block is zero, and aligned to a cache line. Fails with -ENOMEM, or -EDQUOT for a quota. */
int crag_block_alloc(struct crag_arenas *arenas, size_t size, struct crag_block *block);
/* The same from private arenas. One set of arenas must see only one of the two calls. */
int crag_block_alloc_private(struct crag_arenas *arenas, size_t size, struct crag_block *block);
/* A large block goes to the account's helper, and counts until that has freed its pages. */
void crag_block_free(struct crag_arenas *arenas, struct crag_block *block);

/* For private arenas that have no block yet: that many bytes of blocks will cause no page fault. */
void crag_arenas_prefault(struct crag_arenas *arenas, size_t size);
/* Gives back a bounded number of the private huge pages in which no block is in use. */
void crag_arenas_trim(struct crag_arenas *arenas);

/* The slow part of closing, for the helper. With `wipe`, a client that keeps the files finds zeros.
 */
void crag_arenas_unmap(struct crag_arenas *arenas, bool wipe);
/* Once the helper has no block left. It unmaps them if that has not been done. */
void crag_arenas_close(struct crag_arenas *arenas);
