/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes and reads the records of an image. */
#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "roce/image/private.h"

struct link {
	void *to;
};

static CRAG_LAYOUT(link, CRAG_LINK(link, to));

bool
crag_image_loads(const struct crag_image *image)
{
	return image->refuse;
}

static void *
need(struct crag_image *image, void *memory)
{
	if (!memory && crag_image_loads(image))
		crag_image_refuse(image, "it is out of memory: free some");
	image->is_short |= !memory;
	return memory;
}

/* Returns the item at `index`, which is zero if it is new. Only the predecessor can get NULL. */
static void *
item_at(struct crag_image *image, struct vector *vector, size_t index, size_t size)
{
	if (index >= vector->room) {
		void *items = need(image, reallocarray(vector->items, 2 * index + 64, size));

		if (!items)
			return NULL;
		*vector = (struct vector){items, vector->count, 2 * index + 64};
	}
	if (index >= vector->count) {
		memset((uint8_t *)vector->items + vector->count * size, 0,
		       (index + 1 - vector->count) * size);
		vector->count = index + 1;
	}
	return (uint8_t *)vector->items + index * size;
}

#define APPEND(image, vector, type)                                                                \
	(*(type *)item_at(image, &(image)->vector, (image)->vector.count, sizeof(type)))

void
crag_carry_bytes(struct crag_image *image, void *place, size_t size)
{
	if (!crag_image_loads(image))
		fwrite_unlocked(place, 1, size, image->file);
	else if (fread_unlocked(place, 1, size, image->file) != size)
		crag_image_refuse(image, "the state ends too soon: report this as a bug");
}

uint64_t
crag_carry_fact(struct crag_image *image, uint64_t fact)
{
	CRAG_CARRY_VALUE(image, fact);
	return fact;
}

static int
by_address(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

bool
crag_carry_is_first(struct crag_image *image, const void *object)
{
	return CRAG_CARRY_FACT(image,
			       !tfind(object, &image->met, by_address) &&
				       need(image, tsearch(object, &image->met, by_address)));
}

void
crag_carry_address(struct crag_image *image, const void *place, size_t size)
{
	uintptr_t from = crag_carry_fact(image, (uintptr_t)place);

	/* The size shows at once if the two walks have parted. */
	if (crag_carry_fact(image, size) != size)
		crag_image_refuse(
			image, "the state is not laid out as it expects: install matching builds");
	if (crag_image_loads(image) && size)
		APPEND(image, moves, struct move) = (struct move){from, size, place};
}

static int
by_text(const void *a, const void *b)
{
	return strcmp(a, b);
}

void
crag_carry_text(struct crag_image *image, const char *text)
{
	static void *kept;
	size_t size = CRAG_CARRY_FACT(image, text ? strlen(text) + 1 : 0);
	char *copy = size && crag_image_loads(image) ? need(image, malloc(size)) : NULL;

	if (!size)
		return;
	crag_carry_bytes(image, copy ?: (char *)text, size);
	if (copy) {
		text = *(char **)need(image, tsearch(copy, &kept, by_text));
		if (text != copy)
			free(copy);
	}
	crag_carry_address(image, text, 1);
}

static int
own_file(struct crag_image *image, int fd, enum crag_way way)
{
	if (fd <= 0)
		return fd;
	if (!crag_image_loads(image)) {
		uint8_t *noted = item_at(image, &image->ways, fd, 1);

		if (noted)
			*noted = way;
		return fd;
	}
	if (fd >= image->file_limit || !image->files[fd])
		crag_image_refuse(image, "descriptor %d has not arrived: report this as a bug", fd);
	return image->files[fd];
}

int
crag_carry_file(struct crag_image *image, int fd, enum crag_way way)
{
	CRAG_CARRY_VALUE(image, fd);
	return own_file(image, fd, way);
}

static void
prepare(struct crag_image *image, const struct crag_layout *owner, const struct crag_field *field,
	void *member)
{
	(void)owner;
	if (field->way == CRAG_WAY_ZERO && crag_image_loads(image))
		memset(member, 0, field->size);
	if (field->way != CRAG_WAY_FILE && field->way != CRAG_WAY_RING)
		return;
	for (int *fd = member; fd != (int *)member + field->size / sizeof(*fd); fd++) {
		int own = own_file(image, *fd, field->way);

		if (crag_image_loads(image))
			*fd = own;
	}
}

static void
carry_record(struct crag_image *image, struct arrival arrival, size_t size)
{
	crag_carry_address(image, arrival.place, size);
	crag_carry_bytes(image, arrival.place, size);
	crag_image_visit(image, &arrival, prepare);
	if (crag_image_loads(image))
		APPEND(image, arrivals, struct arrival) = arrival;
}

void
crag_carry_at(struct crag_image *image, const struct crag_layout *layout, void *place)
{
	if (!layout->others)
		carry_record(image, (struct arrival){layout, NULL, place, 1}, layout->size);
	for (const struct crag_field *field = layout->fields; layout->others && field->name;
	     field++)
		carry_record(image,
			     (struct arrival){layout, field, (uint8_t *)place + field->offset, 1},
			     field->size);
}

void *
crag_carry_heap(struct crag_image *image, const struct crag_layout *layout, const void *block,
		size_t count, size_t size)
{
	void *own = (void *)block;

	if (!block)
		return NULL;
	size = crag_carry_fact(image, size);
	if (crag_image_loads(image))
		own = need(image, layout && layout->alignment > _Alignof(max_align_t)
					  ? aligned_alloc(layout->alignment, size)
					  : malloc(size));
	carry_record(image, (struct arrival){layout, NULL, own, count}, size);
	return own;
}

void *
crag_carry_links(struct crag_image *image, const void *block, size_t first, size_t count,
		 size_t room)
{
	struct link *own = CRAG_CARRY_ARRAY(image, link, block, 0, room);

	if (own && crag_image_loads(image))
		APPEND(image, arrivals, struct arrival) =
			(struct arrival){&link_layout, NULL, own + first, count};
	return own;
}

void
crag_image_then(struct crag_image *image, int (*step)(void *object), void *object)
{
	if (crag_image_loads(image))
		APPEND(image, steps, struct step) = (struct step){.then = step, .object = object};
}

void
crag_image_at_commit(struct crag_image *image, void (*step)(void *object), void *object)
{
	if (crag_image_loads(image))
		APPEND(image, steps, struct step) =
			(struct step){.at_commit = step, .object = object};
}

struct crag_image *
crag_image_write(FILE *file)
{
	return crag_image_read(file, NULL, 0, NULL);
}

int
crag_image_flush(struct crag_image *image)
{
	return fflush(image->file) || ferror(image->file) || image->is_short ? -ENOMEM : 0;
}

int
crag_image_file_limit(const struct crag_image *image)
{
	return (int)image->ways.count;
}

enum crag_way
crag_image_file_way(const struct crag_image *image, int fd)
{
	return ((const uint8_t *)image->ways.items)[fd];
}

struct crag_image *
crag_image_read(FILE *file, const int *files, int file_limit, crag_image_refusal *refuse)
{
	struct crag_image *image = malloc(sizeof(*image));

	if (image)
		*image = (struct crag_image){
			.file = file, .refuse = refuse, .files = files, .file_limit = file_limit};
	return image;
}

static void
leave(void *object)
{
	(void)object;
}

void
crag_image_free(struct crag_image *image)
{
	if (!image)
		return;
	tdestroy(image->met, leave);
	free(image->ways.items);
	free(image->moves.items);
	free(image->arrivals.items);
	free(image->steps.items);
	free(image);
}
