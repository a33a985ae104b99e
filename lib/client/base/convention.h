/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns 0 or a negative errno into each of the conventions that verbs follow. All set errno. */
#pragma once

#include <errno.h>
#include <stddef.h>

static inline int
vb_as_errno(int err)
{
	if (__builtin_expect(err, 0))
		errno = -err;
	return -err;
}

static inline int
vb_as_minus_one(int err)
{
	return vb_as_errno(err) ? -1 : 0;
}

/* Calls a constructor, whose last parameter receives the object, and gives the object or NULL. */
#define VB_AS_POINTER(type, constructor, ...)                                                      \
	({                                                                                         \
		type *made_ = NULL;                                                                \
		vb_as_errno(constructor(__VA_ARGS__, &made_)) ? NULL : made_;                      \
	})
