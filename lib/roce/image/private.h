/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of lib/roce/image share. */
#pragma once

#include "roce/image/image.h"

struct vector {
	void *items;
	size_t count;
	size_t room;
};

/* Where a range of the predecessor's memory lies in the successor's. */
struct move {
	uintptr_t from;
	size_t size;
	const void *to;
};

/* `count` structures that have been read, or one member of a structure. */
struct arrival {
	const struct crag_layout *layout;
	const struct crag_field *field;
	void *place;
	size_t count;
};

struct step {
	int (*then)(void *object);
	void (*at_commit)(void *object);
	void *object;
};

struct crag_image {
	FILE *file;
	/* The predecessor's. */
	struct vector ways; /* a byte for each descriptor */
	void *met;	    /* a tree of tsearch */
	bool is_short;	    /* of memory */
	/* The successor's. */
	crag_image_refusal *refuse;
	const int *files;
	int file_limit;
	struct vector moves, arrivals, steps;
};

typedef void field_visitor(struct crag_image *image, const struct crag_layout *owner,
			   const struct crag_field *field, void *member);

/* links.c: calls `visit` for each member that is neither a plain value nor a part, at any depth. */
void crag_image_visit(struct crag_image *image, const struct arrival *arrival,
		      field_visitor *visit);
