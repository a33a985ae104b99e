/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The state that a restart carries from a daemon to its successor. One walk over the structures
 * serves both: it writes the image in the first, and reads it in the second. Nothing else may run
 * meanwhile in either.
 *
 * Until the walk has ended, the successor's copies hold the predecessor's pointers. They may be
 * passed to the calls here, and compared, but not followed. Descriptors are its own at once.
 * Before the commit it must change nothing that the predecessor or a client can see.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "roce/image/layout.h"

struct crag_image;

/* For the walk. */

bool crag_image_loads(const struct crag_image *image);

/* Plain bytes, to which nothing points. */
void crag_carry_bytes(struct crag_image *image, void *place, size_t size);
#define CRAG_CARRY_VALUE(image, lvalue) crag_carry_bytes(image, &(lvalue), sizeof(lvalue))

/* A number that only the predecessor works out. Both get it. */
uint64_t crag_carry_fact(struct crag_image *image, uint64_t fact);
#define CRAG_CARRY_FACT(image, fact)                                                               \
	crag_carry_fact(image, crag_image_loads(image) ? 0 : (uint64_t)(fact))

/* Whether the walk meets that object for the first time. */
bool crag_carry_is_first(struct crag_image *image, const void *object);

/* Copies nothing, but lets links lead to the successor's counterpart of that range. */
void crag_carry_address(struct crag_image *image, const void *place, size_t size);
#define CRAG_CARRY_FUNCTION(image, function) crag_carry_address(image, (const void *)(function), 1)

/* A constant string, or NULL. The successor keeps one copy of each for good. */
void crag_carry_text(struct crag_image *image, const char *text);

/* Returns this process's descriptor. `way` is CRAG_WAY_FILE or CRAG_WAY_RING. */
int crag_carry_file(struct crag_image *image, int fd, enum crag_way way);

/* A structure for which each process has a place of its own; with either kind of layout. */
void crag_carry_at(struct crag_image *image, const struct crag_layout *layout, void *place);

/*
 * A block from malloc, or NULL; returns this process's. It begins with `count` structures, and only
 * the predecessor need know its `size`. The layout may be NULL if the count is 0.
 */
void *crag_carry_heap(struct crag_image *image, const struct crag_layout *layout, const void *block,
		      size_t count, size_t size);
#define CRAG_CARRY_WITH_TAIL(image, type, block, tail)                                             \
	((struct type *)crag_carry_heap(                                                           \
		image, &type##_layout, block, 1,                                                   \
		sizeof(struct type) + (crag_image_loads(image) || !(block) ? 0 : (tail))))
#define CRAG_CARRY(image, type, block)                                                             \
	((struct type *)crag_carry_heap(image, &type##_layout, block, 1, sizeof(struct type)))
/* An array of `room` structures, of which the first `count` are in use. */
#define CRAG_CARRY_ARRAY(image, type, block, count, room)                                          \
	((struct type *)crag_carry_heap(image, &type##_layout, block, count,                       \
					(room) * sizeof(struct type)))
/* The same for an array of pointers. */
void *crag_carry_links(struct crag_image *image, const void *block, size_t first, size_t count,
		       size_t room);

/* Carries each element of a list of sys/queue.h, and visits this process's copy. */
#define CRAG_CARRY_FOREACH(variable, image, type, first, next)                                     \
	for (struct type * (variable) = CRAG_CARRY(image, type, first); variable;                  \
	     (variable) = CRAG_CARRY(image, type, (variable)->next))

/*
 * Only the successor takes these steps, each kind in the order of the calls. The first follow the
 * walk, when pointers are right, and may refuse with a negative errno. The second follow the
 * commit.
 */
void crag_image_then(struct crag_image *image, int (*step)(void *object), void *object);
void crag_image_at_commit(struct crag_image *image, void (*step)(void *object), void *object);

/* For a successor that cannot take the state. */
_Noreturn void crag_image_refuse(struct crag_image *image, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Around the walk. The file and the descriptors stay the caller's. */

/* NULL for want of memory. */
struct crag_image *crag_image_write(FILE *file);
/* Ends the writing. Returns 0 or a negative errno. */
int crag_image_flush(struct crag_image *image);
/* The descriptors that the image names are below the first's result. Others are CRAG_WAY_VALUE. */
int crag_image_file_limit(const struct crag_image *image);
enum crag_way crag_image_file_way(const struct crag_image *image, int fd);

typedef void crag_image_refusal(const char *why);

/* `files` has the successor's descriptors by the predecessor's, or 0. `refuse` must not return. */
struct crag_image *crag_image_read(FILE *file, const int *files, int file_limit,
				   crag_image_refusal *refuse);
/* Ends the reading: mends the pointers, and takes the steps that follow that. */
void crag_image_link(struct crag_image *image);
void crag_image_commit(struct crag_image *image);

void crag_image_free(struct crag_image *image);
