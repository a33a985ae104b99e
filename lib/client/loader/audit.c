/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * libcrag-audit.so, which `crag run` names in LD_AUDIT: see rtld-audit(7). It answers every search
 * for libibverbs or librdmacm with Crag's library, whatever the search path and the name.
 *
 * The copy that the program would have had is loaded behind Crag's, in place of the system's. The
 * vendors' libraries that came with that copy need its private symbols.
 *
 * The dynamic loader makes one call at a time.
 */
#include <string.h>

#include "client/loader/copies.h"
#include "client/loader/static_tls.h"

#define EXPORTED __attribute__((visibility("default")))

static struct {
	char crag[PATH_MAX];
	char copy[PATH_MAX];	/* empty if the program has none */
	struct link_map *asker; /* only while the library is being loaded */
} paths[LIBRARIES];

static bool started;

EXPORTED unsigned int
la_version(unsigned int version)
{
	for (int i = 0; i < LIBRARIES; i++)
		if (!crag_file(libraries[i].soname, paths[i].crag))
			return 0;
	return version < LAV_CURRENT ? version : LAV_CURRENT;
}

static bool
means(struct link_map *asker, const char *name, const struct library *library)
{
	const char *file = basename(name);
	size_t stem = strlen(library->stem);
	char found[PATH_MAX];

	if (is_linked_as(asker, file, library))
		return true;
	if (strncmp(file, library->stem, stem) != 0)
		return false;
	return !strcmp(file + stem, ".so") ||
	       !strncmp(file, library->soname, strlen(library->soname)) ||
	       find_copy(asker, name, library, found);
}

static const char *
load_first(struct link_map *asker, const char *name, int i)
{
	/* Crag's librdmacm asks for the verbs on the program's behalf. */
	if (paths[RDMACM].asker && !strcmp(asker->l_name, paths[RDMACM].crag))
		asker = paths[RDMACM].asker;
	paths[i].asker = asker;
	if (!find_copy(asker, name, &libraries[i], paths[i].copy))
		paths[i].copy[0] = '\0';
	return paths[i].crag;
}

/*
 * The loader must know a library by each name under which it was linked, or it aborts. For a
 * library that is loaded already, it notes the name only if the answer comes during the search of
 * folders. An absolute name has no such search, and is then left alone.
 */
static const char *
load_again(struct link_map *asker, const char *name, int i)
{
	return strchr(name, '/') && !is_linked_as(asker, name, &libraries[i]) ? paths[i].crag
									      : name;
}

EXPORTED char *
la_objsearch(const char *name, uintptr_t *cookie, unsigned int flag)
{
	struct link_map *asker = (struct link_map *)*cookie;

	for (int i = 0; i < LIBRARIES; i++) {
		if (!strcmp(name, libraries[i].stock))
			return (char *)(paths[i].copy[0] ? paths[i].copy : name);
		if (!means(asker, name, &libraries[i]))
			continue;
		if (flag != LA_SER_ORIG)
			return paths[i].crag;
		return (char *)(is_loaded(asker, paths[i].crag) ? load_again(asker, name, i)
								: load_first(asker, name, i));
	}
	return (char *)name;
}

EXPORTED unsigned int
la_objopen(struct link_map *object, Lmid_t namespace, uintptr_t *cookie)
{
	(void)cookie;
	if (!started && namespace == LM_ID_BASE && object->l_prev)
		static_tls_add(object);
	return 0;
}

EXPORTED void
la_activity(uintptr_t *cookie, unsigned int flag)
{
	(void)cookie;
	if (flag != LA_ACT_CONSISTENT)
		return;
	if (!started)
		static_tls_settle();
	started = true;
	paths[RDMACM].asker = NULL;
}
