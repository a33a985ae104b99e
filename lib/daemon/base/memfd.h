/* SPDX-License-Identifier: BSD-3-Clause */
/* The files in memory that the daemon shares with clients. Any thread may call these. */
#pragma once

#include <stddef.h>

/* Returns a descriptor of `size` zero bytes that nobody can resize, and maps them. */
int crag_memfd_create(const char *name, size_t size, void **memory);

/* Frees a part's pages. It waits for a lock that any holder of the file can keep for ever. */
int crag_memfd_wipe(int fd, size_t offset, size_t size);
