/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The start of libcrag-sysfs.so, before any other library's. After `crag activate` a program has
 * this library, and the system's search path leads it to Crag. A program with a search path of its
 * own needs the audit library too, and only LD_AUDIT can name that. So it is restarted.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "client/loader/copies.h"
#include "client/loader/restart.h"

#define AUDIT "libcrag-audit.so"

const char *__asan_default_options(void);

/* The C library has not set `environ` yet. */
static const char *
value_of(char **environment, const char *start)
{
	for (; *environment; environment++)
		if (!strncmp(*environment, start, strlen(start)))
			return *environment + strlen(start);
	return "";
}

/* Whether LD_LIBRARY_PATH names the file's folder, and so comes before the system's search path. */
static bool
is_on_library_path(char **environment, const char *file)
{
	const char *list = value_of(environment, "LD_LIBRARY_PATH=");
	size_t length = basename(file) - file - 1;

	for (; *list; list += strcspn(list, ":;"), list += !!*list)
		if (!strncmp(list, file, length) &&
		    strchr(":;", list[length + strspn(list + length, "/")]))
			return true;
	return false;
}

static bool
has_loaded_a_copy(const struct link_map *program)
{
	char crag[PATH_MAX];

	for (const struct link_map *object = program; object; object = object->l_next)
		if (!strncmp(basename(object->l_name), libraries[VERBS].stem,
			     strlen(libraries[VERBS].stem)))
			return crag_file(libraries[VERBS].soname, crag) &&
			       !is_loaded(program, crag);
	return false;
}

/* As conda's Python may, when it imports a module. */
static bool
may_load_a_copy(struct link_map *program, char **environment)
{
	const struct library *verbs = &libraries[VERBS];
	struct stat copy, stock;
	char path[PATH_MAX];

	if (!dynamic_entry(program, DT_RPATH) && !dynamic_entry(program, DT_RUNPATH) &&
	    !*value_of(environment, "LD_LIBRARY_PATH="))
		return false;
	return find_copy(program, verbs->soname, verbs, path) && !stat(path, &copy) &&
	       (stat(verbs->stock, &stock) || copy.st_dev != stock.st_dev ||
		copy.st_ino != stock.st_ino || is_on_library_path(environment, path));
}

/* A restart appends its LD_AUDIT to any that the program had. */
static char *
audit_variable(char **environment)
{
	for (; *environment; environment++)
		if (!strncmp(*environment, "LD_AUDIT=", strlen("LD_AUDIT=")) &&
		    strstr(*environment, AUDIT))
			return *environment;
	return NULL;
}

/* An exec would leave valgrind behind. */
static bool
may_restart(char **environment)
{
	return !getauxval(AT_SECURE) && !audit_variable(environment) &&
	       !strstr(value_of(environment, "LD_PRELOAD="), "vgpreload");
}

/* valgrind reports false errors in any program that has an audit library. */
static void
withhold_audit(char **environment)
{
	char *variable = audit_variable(environment);

	if (variable)
		memcpy(variable, "NO_AUDIT", sizeof("LD_AUDIT") - 1);
}

__attribute__((constructor)) static void
ask_for_audit(int count, char **arguments, char **environment)
{
	char variable[sizeof("LD_AUDIT=") + PATH_MAX] = "LD_AUDIT=";
	struct link_map *program = _r_debug.r_map;
	int saved = errno;

	if (count && !strncmp(basename(arguments[0]), "valgrind", strlen("valgrind")))
		withhold_audit(environment);
	else if (may_restart(environment) &&
		 (has_loaded_a_copy(program) || may_load_a_copy(program, environment)) &&
		 crag_file(AUDIT, variable + strlen(variable)))
		restart_with(environment, variable);
	errno = saved;
}

/* AddressSanitizer ends a program in which any library is loaded before its own. */
__attribute__((visibility("default"))) const char *
__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
