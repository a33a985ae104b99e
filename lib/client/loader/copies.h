/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finds the copies of rdma-core's two libraries that a program would load without Crag. It runs
 * inside the dynamic loader, or before the program has started, so one thread calls it at a time.
 */
#pragma once

#include <limits.h>
#include <link.h>
#include <stdbool.h>

struct library {
	const char *stem; /* with which the name of every copy begins */
	const char *soname;
	const char *node_prefix; /* of its symbol versions */
	const char *mark;	 /* a string that only rdma-core's own build contains */
	const char *stock;	 /* the name by which Crag's library asks for the one behind it */
};

enum {
	VERBS,
	RDMACM,
	LIBRARIES
};

extern const struct library libraries[LIBRARIES];

/* The path of a file in the folder that this library was loaded from. */
bool crag_file(const char *name, char path[PATH_MAX]);

/* Whether an object with this path is loaded in the namespace of `any`. */
bool is_loaded(const struct link_map *any, const char *path);

/* The entry of that kind in the object's dynamic section, or NULL. */
const ElfW(Dyn) * dynamic_entry(const struct link_map *object, ElfW(Sxword) tag);

/* Whether `object` was linked to take the library's symbols from a file called `name`. */
bool is_linked_as(const struct link_map *object, const char *name, const struct library *library);

/* Looks for rdma-core's build under that name, where the loader would for `object`. */
bool find_copy(struct link_map *object, const char *name, const struct library *library,
	       char path[PATH_MAX]);
