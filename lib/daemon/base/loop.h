/* SPDX-License-Identifier: BSD-3-Clause */
/* The control thread's event loop. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/epoll.h>

#include "roce/image/image.h"

#define CRAG_CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct crag_source {
	int fd; /* -1 when there is none */
	void (*ready)(struct crag_source *source);
};

/* Takes the descriptor, which may be -1 with errno set, and calls `ready` while it is readable. */
int crag_source_open(int loop, struct crag_source *source, int fd,
		     void (*ready)(struct crag_source *));
void crag_source_close(int loop, struct crag_source *source);
extern const struct crag_layout crag_source_layout;
/* For one that a restart has carried, which may have no descriptor. */
int crag_source_resume(int loop, struct crag_source *source, uint32_t events);

/* Sets what `ready` is called for. */
void crag_source_want(int loop, struct crag_source *source, uint32_t events);

/* Waits for one source and serves it, so a source may free any other. */
void crag_loop_step(int loop);
