/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/session/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "abi/rings.h"
#include "daemon/base/loop.h"
#include "daemon/session/account.h"

#define FIRST_ARENA ((size_t)4 << 20)
#define LARGEST_ARENA ((size_t)1 << 30)
/* From this size on, blocks are whole pages, and freeing one gives them back. */
#define PAGED ((size_t)16 << 10)
#define SPAN ((size_t)2 << 20)
#define SPANS_A_TRIM 32
#define LINEAR_CLASSES 31

/* 64, 128, 192, ..., 1984, 2048, 2560, 3072, ... */
static size_t
class_size(unsigned int class)
{
	if (class < LINEAR_CLASSES)
		return (size_t)(class + 1) * CRAG_CACHE_LINE;
	class -= LINEAR_CLASSES;
	return (size_t)(4 + class % 4) * (LINEAR_CLASSES + 1) / 4 * CRAG_CACHE_LINE << (class / 4);
}

static bool
map_private(struct crag_arena *arena)
{
	arena->fd = -1;
	arena->memory = mmap(NULL, arena->size, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (arena->memory == MAP_FAILED)
		return false;
	madvise(arena->memory, arena->size, MADV_HUGEPAGE);
	arena->spans = calloc(arena->size / SPAN, sizeof(*arena->spans));
	if (!arena->spans)
		munmap(arena->memory, arena->size);
	return arena->spans;
}

static bool
map_shared(struct crag_arena *arena)
{
	arena->fd = crag_memfd_create("crag-rings", arena->size, (void **)&arena->memory);
	if (arena->fd < 0)
		return false;
	fcntl(arena->fd, F_ADD_SEALS, F_SEAL_SEAL);
	return true;
}

static void
refund_arena(struct crag_arenas *arenas)
{
	crag_account_give(arenas->account, CRAG_QUOTA_ARENAS, 1);
	crag_account_give(arenas->account, CRAG_QUOTA_DESCRIPTORS, 1);
}

static int
add_arena(struct crag_arenas *arenas, size_t needed)
{
	struct crag_arena *arena = &arenas->arena[arenas->count];
	size_t size = arenas->count ? arena[-1].size * 2 : FIRST_ARENA;

	if (arenas->count == CRAG_MAX_ARENAS)
		return -ENOMEM;
	if (!crag_account_take_with_descriptors(arenas->account, CRAG_QUOTA_ARENAS, 1))
		return -EDQUOT;
	while (size < needed)
		size *= 2;
	*arena = (struct crag_arena){.size = size < LARGEST_ARENA ? size : LARGEST_ARENA};
	if (!(arenas->is_private ? map_private(arena) : map_shared(arena))) {
		refund_arena(arenas);
		return -ENOMEM;
	}
	arenas->count++;
	return 0;
}

static int
carve(struct crag_arenas *arenas, size_t size, struct crag_place *place)
{
	struct crag_arena *arena = arenas->count ? &arenas->arena[arenas->count - 1] : NULL;
	size_t align = size >= PAGED ? (size_t)getpagesize() : CRAG_CACHE_LINE;
	size_t offset = arena ? (arena->used + align - 1) & -align : 0;

	if (!arena || offset + size > arena->size) {
		int err = add_arena(arenas, size);

		if (err)
			return err;
		arena = &arenas->arena[arenas->count - 1];
		offset = 0;
	}
	arena->used = offset + size;
	*place = (struct crag_place){arena - arenas->arena, offset};
	return 0;
}

int
crag_block_alloc(struct crag_arenas *arenas, size_t size, struct crag_block *block)
{
	unsigned int class = 0;

	if (size > LARGEST_ARENA)
		return -ENOMEM;
	while (class_size(class) < size)
		class ++;

	struct crag_free_list *list = &arenas->free[class];
	size_t cost = list->count && class_size(class) < PAGED ? 0 : class_size(class);

	if (!crag_account_allows(arenas->account, CRAG_QUOTA_RING_MEMORY, cost))
		return -EDQUOT;
	if (!list->count) {
		if (list->made == list->room) {
			uint32_t room = list->room * 2 + 8;
			struct crag_place *places =
				reallocarray(list->places, room, sizeof(*places));

			if (!places)
				return -ENOMEM;
			list->places = places;
			list->room = room;
		}

		int err = carve(arenas, class_size(class), &list->places[0]);

		if (err)
			return err;
		list->made++;
		list->count++;
	}
	crag_account_take(arenas->account, CRAG_QUOTA_RING_MEMORY, cost);
	arenas->charged += cost;
	block->place = list->places[--list->count];
	block->memory = arenas->arena[block->place.arena].memory + block->place.offset;
	block->size_class = class;
	return 0;
}

static void
count_in_spans(struct crag_arenas *arenas, const struct crag_block *block, int change)
{
	struct crag_arena_span *spans = arenas->arena[block->place.arena].spans;
	size_t start = block->place.offset, end = start + class_size(block->size_class);

	for (size_t i = start / SPAN; i * SPAN < end; i++) {
		spans[i].blocks += change;
		spans[i].resident = true;
		arenas->has_idle_spans |= !spans[i].blocks;
	}
}

int
crag_block_alloc_private(struct crag_arenas *arenas, size_t size, struct crag_block *block)
{
	arenas->is_private = true;

	int err = crag_block_alloc(arenas, size, block);

	if (!err)
		count_in_spans(arenas, block, 1);
	return err;
}

void
crag_arenas_prefault(struct crag_arenas *arenas, size_t size)
{
	arenas->is_private = true;
	if (!size || add_arena(arenas, 0) || (size > FIRST_ARENA && add_arena(arenas, size)))
		return;

	struct crag_arena *arena = &arenas->arena[arenas->count - 1];

	for (size_t n = 0; n * SPAN < size && n * SPAN < arena->size; n++) {
		madvise(arena->memory + n * SPAN, SPAN, MADV_POPULATE_WRITE);
		arena->spans[n].resident = arenas->has_idle_spans = true;
	}
}

/* The first arena stays, so that a few QPs which come and go cause no page faults. */
void
crag_arenas_trim(struct crag_arenas *arenas)
{
	unsigned int budget = SPANS_A_TRIM;

	for (unsigned int i = 1; i < arenas->count && arenas->has_idle_spans; i++) {
		const struct crag_arena *arena = &arenas->arena[i];

		for (size_t n = 0; n * SPAN < arena->size; n++) {
			if (arena->spans[n].blocks || !arena->spans[n].resident)
				continue;
			if (!budget--)
				return;
			madvise(arena->memory + n * SPAN, SPAN, MADV_DONTNEED);
			arena->spans[n].resident = false;
		}
	}
	arenas->has_idle_spans = false;
}

/* The block must be zero. */
static void
recycle(struct crag_arenas *arenas, const struct crag_block *block)
{
	struct crag_free_list *list = &arenas->free[block->size_class];
	size_t size = class_size(block->size_class);

	if (size >= PAGED) {
		crag_account_give(arenas->account, CRAG_QUOTA_RING_MEMORY, size);
		arenas->charged -= size;
	}
	list->places[list->count++] = block->place;
}

struct wiping {
	struct crag_job job;
	struct crag_arenas *arenas;
	struct crag_block block;
	int fd;
};

static void
wipe_block(struct crag_job *job)
{
	const struct wiping *wiping = CRAG_CONTAINER(job, struct wiping, job);
	size_t size = class_size(wiping->block.size_class);

	if (crag_memfd_wipe(wiping->fd, wiping->block.place.offset, size))
		memset(wiping->block.memory, 0, size);
}

static void
on_wiped(struct crag_job *job)
{
	struct wiping *wiping = CRAG_CONTAINER(job, struct wiping, job);

	recycle(wiping->arenas, &wiping->block);
	free(wiping);
}

/* For want of memory, the block stays taken until the arenas close. */
static void
start_wiping(struct crag_arenas *arenas, const struct crag_block *block)
{
	struct wiping *wiping = malloc(sizeof(*wiping));

	if (!wiping)
		return;
	*wiping = (struct wiping){{.work = wipe_block, .done = on_wiped, .awaited = true},
				  arenas,
				  *block,
				  arenas->arena[block->place.arena].fd};
	if (arenas->account) {
		crag_helper_post(arenas->account->helper, &wiping->job);
	} else {
		wipe_block(&wiping->job);
		on_wiped(&wiping->job);
	}
}

void
crag_block_free(struct crag_arenas *arenas, struct crag_block *block)
{
	if (!block->memory || arenas->closing)
		return;

	size_t size = class_size(block->size_class);

	if (arenas->is_private)
		count_in_spans(arenas, block, -1);
	if (size < PAGED || arenas->is_private) {
		memset(block->memory, 0, size);
		recycle(arenas, block);
	} else {
		start_wiping(arenas, block);
	}
	block->memory = NULL;
}

void
crag_arenas_unmap(struct crag_arenas *arenas, bool wipe)
{
	for (struct crag_arena *each = arenas->arena; each < arenas->arena + arenas->count;
	     each++) {
		if (!each->memory)
			continue;
		if (wipe)
			crag_memfd_wipe(each->fd, 0, each->size);
		munmap(each->memory, each->size);
		each->memory = NULL;
		free(each->spans);
		if (each->fd >= 0)
			close(each->fd);
	}
}

void
crag_arenas_close(struct crag_arenas *arenas)
{
	crag_arenas_unmap(arenas, false);
	for (unsigned int i = 0; i < arenas->count; i++)
		refund_arena(arenas);
	crag_account_give(arenas->account, CRAG_QUOTA_RING_MEMORY, arenas->charged);
	for (unsigned int i = 0; i < CRAG_SIZE_CLASSES; i++)
		free(arenas->free[i].places);
}

CRAG_LAYOUT(crag_block, CRAG_LINK(crag_block, memory));
static CRAG_LAYOUT(crag_place);
static CRAG_LAYOUT(crag_arena, CRAG_LINK(crag_arena, memory), CRAG_FILE(crag_arena, fd),
		   CRAG_LINK(crag_arena, spans));
static CRAG_LAYOUT(crag_free_list, CRAG_LINK(crag_free_list, places));
CRAG_LAYOUT(crag_arenas, CRAG_LINK(crag_arenas, account), CRAG_PART(crag_arenas, arena, crag_arena),
	    CRAG_PART(crag_arenas, free, crag_free_list));

void
crag_arenas_carry(struct crag_image *image, struct crag_arenas *arenas)
{
	for (unsigned int i = 0; i < arenas->count; i++)
		crag_memfd_carry(image, arenas->arena[i].fd, arenas->arena[i].size,
				 arenas->arena[i].memory);
	for (unsigned int i = 0; i < CRAG_SIZE_CLASSES; i++)
		CRAG_CARRY_ARRAY(image, crag_place, arenas->free[i].places, 0,
				 arenas->free[i].room);
}
