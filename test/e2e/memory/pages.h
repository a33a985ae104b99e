/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * verbs-memory: which pages a key reaches, and who waits for them. The model is a NIC under Linux,
 * which pins a region's pages. It builds on verbs-api's fixture, and takes the same environment.
 *
 * VERBS_UNPINNED says that io_uring is refused to the program or to the daemon. A request then
 * fails where a NIC would use pages that the program no longer has.
 */
#pragma once

#include <sys/mman.h>

#include "api/fixture.h"

#define PAGE 4096
#define ON_DEMAND (ACCESS_ALL | IBV_ACCESS_ON_DEMAND)
#define ALICE 65534
#define BOB 65533

/* Patterns of a region's own pages, and of what takes their place. */
#define OLD 1000
#define NEW (OLD | PATTERN_INVERSE)

/* Where the program that follows an exec has its memory. */
#define LANDING ((void *)0x200000000000)

bool can_pin(void);
bool kernel_is_at_least(int major, int minor);

/* These never return NULL. A mapping at `where` replaces what is there. */
uint8_t *map_pages(void *where, size_t size, int flags, int fd);
uint8_t *private_pages(void *where, size_t size);
/* Zeroed, and shared with the helpers. */
void *shared_pages(size_t size);
uint8_t *memfd_pages(void *where, size_t size);

/* Makes BUFFER_SIZE bytes the buffer of `end`. */
void adopt(struct end *end, uint8_t *bytes, unsigned access);
/* The status of a request by `a`, whatever it is. */
enum ibv_wc_status attempt(struct work request);
/* A READ of all of `b`'s buffer and a WRITE to it move the right bytes. */
void expect_reachable(void);

/* Root becomes that user, which leaves it not dumpable. Others stay what they are. */
void drop_root(uid_t user);
/* As if that user had started the helper. Opens the device anew. */
void become(uid_t user);

/* How many of the caller's regions `crag status` counts under that name. */
int regions_that_are(const char *way);

/* A userfaultfd that handles the range's missing pages, or a negative errno. */
int handle_faults(void *bytes, size_t size, int flags);
/* Starts a thread that keeps taking the process's mmap lock. */
void keep_mapping(void);
