/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Says what a restart must do with each member of a structure. A layout stands beside its
 * structure, or beside the code that carries it.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum crag_way {
	CRAG_WAY_VALUE,
	CRAG_WAY_LINK,	    /* pointers, each NULL or into something that the image has */
	CRAG_WAY_WEAK_LINK, /* the same, but one that leads nowhere becomes NULL */
	CRAG_WAY_FILE,	    /* descriptors; 0 or less stands for none */
	CRAG_WAY_RING,	    /* those of io_urings, which Linux passes over no socket */
	CRAG_WAY_ZERO,
	CRAG_WAY_PART, /* one or more structures that have a layout of their own */
};

struct crag_field {
	const char *name;
	uint32_t offset;
	uint32_t size;
	enum crag_way way;
	const struct crag_layout *part;
};

struct crag_layout {
	const char *type;
	size_t size;
	size_t alignment;
	const struct crag_field *fields; /* ends with one that has no name */
	const char *others;
};

#define CRAG_FIELD(type, member, way, part)                                                        \
	{                                                                                          \
#member, offsetof(struct type, member),                                            \
			sizeof(__typeof__(((struct type *)0)->member)), way, part                  \
	}
#define CRAG_VALUE(type, member) CRAG_FIELD(type, member, CRAG_WAY_VALUE, NULL)
#define CRAG_LINK(type, member) CRAG_FIELD(type, member, CRAG_WAY_LINK, NULL)
#define CRAG_WEAK_LINK(type, member) CRAG_FIELD(type, member, CRAG_WAY_WEAK_LINK, NULL)
#define CRAG_FILE(type, member) CRAG_FIELD(type, member, CRAG_WAY_FILE, NULL)
#define CRAG_RING(type, member) CRAG_FIELD(type, member, CRAG_WAY_RING, NULL)
#define CRAG_ZERO(type, member) CRAG_FIELD(type, member, CRAG_WAY_ZERO, NULL)
#define CRAG_PART(type, member, part) CRAG_FIELD(type, member, CRAG_WAY_PART, &part##_layout)

/*
 * Defines TYPE_layout, for a structure that the successor makes for itself. Only the listed members
 * are copied into it. `others` names all the rest, which begin anew or have code of their own.
 */
#define CRAG_LAYOUT_IN_PARTS(type, others, ...)                                                    \
	__attribute__((used)) const struct crag_layout type##_layout = {                           \
		#type, sizeof(struct type), _Alignof(struct type),                                 \
		(const struct crag_field[]){__VA_ARGS__ __VA_OPT__(, ){0}}, others}

/* The same for one that is copied whole. A member that is not listed is a plain value. */
#define CRAG_LAYOUT(type, ...) CRAG_LAYOUT_IN_PARTS(type, NULL, __VA_ARGS__)
