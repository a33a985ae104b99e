/* SPDX-License-Identifier: BSD-3-Clause */
/* A set of address ranges, which may overlap. Nothing here allocates memory or takes a lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct vb_range {
	uint64_t start;
	uint64_t end;
	/* The set's own. */
	struct vb_range *child[2];
	uint64_t reach; /* the highest end, here and below */
};

struct vb_ranges {
	struct vb_range *root;
};

/* Gets the part of `range` that lies in what was asked for. It must not change the set. */
typedef void vb_range_visitor(struct vb_range *range, uint64_t start, uint64_t end);

void vb_ranges_add(struct vb_ranges *set, struct vb_range *range);
void vb_ranges_remove(struct vb_ranges *set, struct vb_range *range);
void vb_ranges_visit(const struct vb_ranges *set, uint64_t start, uint64_t end,
		     vb_range_visitor *visitor);
/* The end of a stretch from `at` on that is all covered, or all not. */
uint64_t vb_ranges_stretch(const struct vb_ranges *set, uint64_t at, bool *covered);
