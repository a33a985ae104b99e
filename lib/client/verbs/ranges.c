/* SPDX-License-Identifier: BSD-3-Clause */
/* A treap in the order of the starts, in which each node knows how far its subtree reaches. */
#include "client/verbs/ranges.h"

#include <stddef.h>
#include <sys/param.h>

/* The node's own address serves as its random number. */
static uint64_t
rank(const struct vb_range *range)
{
	uint64_t mixed = (uintptr_t)range * 0x9e3779b97f4a7c15u;

	return (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15u;
}

static bool
follows(const struct vb_range *range, const struct vb_range *other)
{
	return range->start != other->start ? range->start > other->start
					    : (uintptr_t)range > (uintptr_t)other;
}

static uint64_t
reach_of(const struct vb_range *tree)
{
	return tree ? tree->reach : 0;
}

static struct vb_range *
with_child(struct vb_range *tree, bool side, struct vb_range *child)
{
	tree->child[side] = child;
	tree->reach = MAX(tree->end, MAX(reach_of(child), reach_of(tree->child[!side])));
	return tree;
}

/* NOLINTBEGIN(misc-no-recursion): 100,000 ranges make a tree some 50 deep */
static struct vb_range *
adding(struct vb_range *tree, struct vb_range *range)
{
	if (!tree)
		return range;

	bool side = follows(range, tree);
	struct vb_range *child = adding(tree->child[side], range);

	if (rank(child) < rank(tree))
		return with_child(tree, side, child);
	return with_child(child, !side, with_child(tree, side, child->child[!side]));
}

static struct vb_range *
joined(struct vb_range *low, struct vb_range *high)
{
	if (!low || !high)
		return low ?: high;
	return rank(low) > rank(high) ? with_child(low, true, joined(low->child[true], high))
				      : with_child(high, false, joined(low, high->child[false]));
}

static struct vb_range *
without(struct vb_range *tree, const struct vb_range *range)
{
	if (tree == range)
		return joined(tree->child[false], tree->child[true]);

	bool side = follows(range, tree);

	return with_child(tree, side, without(tree->child[side], range));
}

static void
visit(struct vb_range *tree, uint64_t start, uint64_t end, vb_range_visitor *visitor)
{
	for (; tree && tree->reach > start; tree = tree->child[true]) {
		visit(tree->child[false], start, end, visitor);
		if (tree->start >= end)
			return;
		if (tree->end > start)
			visitor(tree, MAX(start, tree->start), MIN(end, tree->end));
	}
}
/* NOLINTEND(misc-no-recursion) */

void
vb_ranges_add(struct vb_ranges *set, struct vb_range *range)
{
	*range = (struct vb_range){range->start, range->end, .reach = range->end};
	set->root = adding(set->root, range);
}

void
vb_ranges_remove(struct vb_ranges *set, struct vb_range *range)
{
	set->root = without(set->root, range);
}

void
vb_ranges_visit(const struct vb_ranges *set, uint64_t start, uint64_t end,
		vb_range_visitor *visitor)
{
	if (start < end)
		visit(set->root, start, end, visitor);
}

uint64_t
vb_ranges_stretch(const struct vb_ranges *set, uint64_t at, bool *covered)
{
	uint64_t reach = 0, next_start = UINT64_MAX;

	for (const struct vb_range *tree = set->root; tree; tree = tree->child[tree->start <= at])
		if (tree->start <= at)
			reach = MAX(reach, MAX(tree->end, reach_of(tree->child[false])));
		else
			next_start = tree->start;
	*covered = reach > at;
	return *covered ? reach : next_start;
}
