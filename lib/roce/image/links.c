/* SPDX-License-Identifier: BSD-3-Clause */
/* Ends the reading of an image: mends its pointers, and takes the steps that waited for that. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "roce/image/private.h"

void
crag_image_refuse(struct crag_image *image, const char *format, ...)
{
	char why[320];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(why, sizeof(why), format, arguments);
	va_end(arguments);
	image->refuse(why);
	abort();
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the layouts are nested */
static void
visit_field(struct crag_image *image, const struct crag_layout *owner,
	    const struct crag_field *field, void *member, field_visitor *visit)
{
	if (field->part)
		crag_image_visit(image,
				 &(struct arrival){field->part, NULL, member,
						   field->size / field->part->size},
				 visit);
	else if (field->way != CRAG_WAY_VALUE)
		visit(image, owner, field, member);
}

void
crag_image_visit(struct crag_image *image, const struct arrival *arrival, field_visitor *visit)
{
	const struct crag_layout *layout = arrival->layout;
	uint8_t *place = arrival->place;

	if (arrival->field) {
		visit_field(image, layout, arrival->field, place, visit);
		return;
	}
	for (size_t i = 0; i < arrival->count; i++, place += layout->size)
		for (const struct crag_field *field = layout->fields; field->name; field++)
			visit_field(image, layout, field, place + field->offset, visit);
}
/* NOLINTEND(misc-no-recursion) */

static int
by_origin(const void *one, const void *other)
{
	const struct move *a = one, *b = other;

	return (a->from > b->from) - (a->from < b->from);
}

static int
is_within(const void *pointer, const void *candidate)
{
	const struct move *move = candidate;

	return (uintptr_t)pointer < move->from ? -1 : (uintptr_t)pointer - move->from >= move->size;
}

static void
mend(struct crag_image *image, const struct crag_layout *owner, const struct crag_field *field,
     void *member)
{
	const uint8_t **link = member, **end = link + field->size / sizeof(*link);

	if (field->way != CRAG_WAY_LINK && field->way != CRAG_WAY_WEAK_LINK)
		return;
	for (; link != end; link++) {
		if (!*link)
			continue;

		const struct move *move = bsearch(*link, image->moves.items, image->moves.count,
						  sizeof(*move), is_within);

		if (!move && field->way == CRAG_WAY_LINK)
			crag_image_refuse(image,
					  "%s.%s leads to something that was not handed over: "
					  "report this as a bug",
					  owner->type, field->name);
		*link = move ? (const uint8_t *)move->to + ((uintptr_t)*link - move->from) : NULL;
	}
}

void
crag_image_link(struct crag_image *image)
{
	const struct arrival *arrivals = image->arrivals.items;
	const struct step *steps = image->steps.items;

	if (image->moves.count)
		qsort(image->moves.items, image->moves.count, sizeof(struct move), by_origin);
	for (size_t i = 0; i < image->arrivals.count; i++)
		crag_image_visit(image, &arrivals[i], mend);
	for (size_t i = 0; i < image->steps.count; i++) {
		int err = steps[i].then ? steps[i].then(steps[i].object) : 0;

		if (err)
			crag_image_refuse(image,
					  "it cannot serve a client (%s): free some memory, or "
					  "raise its limits",
					  strerror(-err));
	}
}

void
crag_image_commit(struct crag_image *image)
{
	const struct step *steps = image->steps.items;

	for (size_t i = 0; i < image->steps.count; i++)
		if (steps[i].at_commit)
			steps[i].at_commit(steps[i].object);
}
