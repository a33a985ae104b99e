/* SPDX-License-Identifier: BSD-3-Clause */
/* The delay line: the frames that are under way on a link's paths. For that link's engine. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct rte_mbuf;
struct crag_impair_line;

/* `limit` counts the frames of all paths. Returns NULL without memory. */
struct crag_impair_line *crag_impair_line_new(unsigned int paths, unsigned int limit);
/* Frees its frames too. */
void crag_impair_line_free(struct crag_impair_line *line);

bool crag_impair_line_full(const struct crag_impair_line *line);

/* The line must not be full. A frame never leaves before an earlier one of its path. */
void crag_impair_line_add(struct crag_impair_line *line, unsigned int path, struct rte_mbuf *frame,
			  uint64_t due);

/* Gives up to `room` frames that are due, the earliest first. Returns how many. */
unsigned int crag_impair_line_take(struct crag_impair_line *line, struct rte_mbuf **frames,
				   unsigned int room, uint64_t now);
