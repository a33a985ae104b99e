/* SPDX-License-Identifier: BSD-3-Clause */
/* The files in memory that the daemon shares with clients. Any thread may call these. */
#pragma once

#include <stddef.h>

#include "roce/image/image.h"

/* Returns a descriptor of `size` zero bytes that nobody can resize, and maps them. */
int crag_memfd_create(const char *name, size_t size, void **memory);

/* Lets links lead into a mapping of the whole file, which a successor makes anew. `memory` may be
 * NULL. */
void crag_memfd_carry(struct crag_image *image, int fd, size_t size, void *memory);

/* Returns a descriptor through which no other user can ever write the file. */
int crag_memfd_read_only(int fd);

/* Frees a part's pages. It waits for a lock that any holder of the file can keep for ever. */
int crag_memfd_wipe(int fd, size_t offset, size_t size);
