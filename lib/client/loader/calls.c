/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The functions of the C library that libcrag-sysfs.so stands in for. Each passes its call on,
 * with the path changed if that is one of the device's in sysfs.
 *
 * The headers rename some of them or define them inline, so they are declared here by their
 * symbols, and with plain pointers.
 */
#include <alloca.h>
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "client/loader/sysfs.h"

#define PATH const char *path

/* clang-format off */
#define PLAIN_CALLS(X) \
	X(int, __open_2, (PATH, int flags), (path, flags)) \
	X(int, __open64_2, (PATH, int flags), (path, flags)) \
	X(int, __openat_2, (int at, PATH, int flags), (at, path, flags)) \
	X(int, __openat64_2, (int at, PATH, int flags), (at, path, flags)) \
	X(void *, fopen, (PATH, const char *mode), (path, mode)) \
	X(void *, fopen64, (PATH, const char *mode), (path, mode)) \
	X(void *, opendir, (PATH), (path)) \
	X(int, scandir, (PATH, void *list, void *keep, void *order), (path, list, keep, order)) \
	X(int, scandir64, (PATH, void *list, void *keep, void *order), (path, list, keep, order)) \
	X(int, chdir, (PATH), (path)) \
	X(int, stat, (PATH, void *to), (path, to)) \
	X(int, stat64, (PATH, void *to), (path, to)) \
	X(int, lstat, (PATH, void *to), (path, to)) \
	X(int, lstat64, (PATH, void *to), (path, to)) \
	X(int, fstatat, (int at, PATH, void *to, int flags), (at, path, to, flags)) \
	X(int, fstatat64, (int at, PATH, void *to, int flags), (at, path, to, flags)) \
	/* Programs that were built for glibc before 2.33, as conda's are, call these six. */ \
	X(int, __xstat, (int version, PATH, void *to), (version, path, to)) \
	X(int, __xstat64, (int version, PATH, void *to), (version, path, to)) \
	X(int, __lxstat, (int version, PATH, void *to), (version, path, to)) \
	X(int, __lxstat64, (int version, PATH, void *to), (version, path, to)) \
	X(int, __fxstatat, (int version, int at, PATH, void *to, int flags), \
	  (version, at, path, to, flags)) \
	X(int, __fxstatat64, (int version, int at, PATH, void *to, int flags), \
	  (version, at, path, to, flags)) \
	X(int, statx, (int at, PATH, int flags, int mask, void *to), (at, path, flags, mask, to)) \
	X(int, access, (PATH, int mode), (path, mode)) \
	X(int, eaccess, (PATH, int mode), (path, mode)) \
	X(int, euidaccess, (PATH, int mode), (path, mode)) \
	X(int, faccessat, (int at, PATH, int mode, int flags), (at, path, mode, flags)) \
	X(char *, realpath, (PATH, char *to), (path, to)) \
	X(char *, __realpath_chk, (PATH, char *to, size_t room), (path, to, room)) \
	X(char *, canonicalize_file_name, (PATH), (path)) \
	X(ssize_t, readlink, (PATH, char *to, size_t size), (path, to, size)) \
	X(ssize_t, __readlink_chk, (PATH, char *to, size_t size, size_t room), \
	  (path, to, size, room)) \
	X(ssize_t, readlinkat, (int at, PATH, char *to, size_t size), (at, path, to, size)) \
	X(ssize_t, getxattr, (PATH, char *key, void *to, size_t size), (path, key, to, size)) \
	X(ssize_t, lgetxattr, (PATH, char *key, void *to, size_t size), (path, key, to, size)) \
	X(ssize_t, listxattr, (PATH, char *to, size_t size), (path, to, size)) \
	X(ssize_t, llistxattr, (PATH, char *to, size_t size), (path, to, size))

#define OPEN_CALLS(X) \
	X(int, open, (PATH, int flags, ...), (path, flags, mode)) \
	X(int, open64, (PATH, int flags, ...), (path, flags, mode)) \
	X(int, openat, (int at, PATH, int flags, ...), (at, path, flags, mode)) \
	X(int, openat64, (int at, PATH, int flags, ...), (at, path, flags, mode))

#define GLOB_CALLS(X) \
	X(int, glob, (PATH, int flags, void *error, glob_t *to), (path, flags, error, to)) \
	X(int, glob64, (PATH, int flags, void *error, glob_t *to), (path, flags, error, to))
/* clang-format on */

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EXPORT(type, name, parameters)                                                             \
	__attribute__((visibility("default"))) type crag_##name parameters __asm__(#name)

#define DECLARE(type, name, parameters, arguments)                                                 \
	EXPORT(type, name, parameters);                                                            \
	static _Atomic(__typeof__(&crag_##name)) next_##name;

#define FIND(type, name, ...) next_##name = (__typeof__(&crag_##name))dlsym(RTLD_NEXT, #name);

/* A sanitizer's runtime can call before the constructor has run. */
#define NEXT(name)                                                                                 \
	({                                                                                         \
		if (!next_##name) {                                                                \
			FIND(void, name)                                                           \
		}                                                                                  \
		atomic_load(&next_##name);                                                         \
	})

/* Other paths take no room on the stack, which may be a signal handler's. */
#define PASS_ON(type, name, arguments)                                                             \
	if (!sysfs_may_serve(path))                                                                \
		return NEXT(name) arguments;                                                       \
	struct sysfs_place *place = alloca(sizeof(*place));                                        \
	path = sysfs_enter(path, place);                                                           \
	type result = NEXT(name) arguments;                                                        \
	sysfs_leave(place);                                                                        \
	return result;

#define DEFINE_PLAIN(type, name, parameters, arguments)                                            \
	type crag_##name parameters                                                                \
	{                                                                                          \
		PASS_ON(type, name, arguments)                                                     \
	}

#define DEFINE_OPEN(type, name, parameters, arguments)                                             \
	type crag_##name parameters                                                                \
	{                                                                                          \
		va_list rest;                                                                      \
		va_start(rest, flags);                                                             \
		mode_t mode = __OPEN_NEEDS_MODE(flags) ? va_arg(rest, mode_t) : 0;                 \
		va_end(rest);                                                                      \
		PASS_ON(type, name, arguments)                                                     \
	}

#define DEFINE_GLOB(type, name, parameters, arguments)                                             \
	type crag_##name parameters                                                                \
	{                                                                                          \
		if (sysfs_may_serve(path) && !(flags & GLOB_ALTDIRFUNC))                           \
			flags |= use_our_calls(to);                                                \
		return NEXT(name) arguments;                                                       \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

PLAIN_CALLS(DECLARE)
OPEN_CALLS(DECLARE)
GLOB_CALLS(DECLARE)

/* At load, because a signal handler may call some of them and must not call dlsym. */
__attribute__((constructor)) static void
find_next_calls(void)
{
	PLAIN_CALLS(FIND)
	OPEN_CALLS(FIND)
	GLOB_CALLS(FIND)
}

/* The pattern stays as it is, so that the results are paths in sysfs. */
static int
use_our_calls(glob_t *search)
{
	search->gl_opendir = crag_opendir;
	search->gl_readdir = (__typeof__(search->gl_readdir))readdir;
	search->gl_closedir = (__typeof__(search->gl_closedir))(void *)closedir;
	search->gl_stat = (__typeof__(search->gl_stat))crag_stat;
	search->gl_lstat = (__typeof__(search->gl_lstat))crag_lstat;
	return GLOB_ALTDIRFUNC;
}

PLAIN_CALLS(DEFINE_PLAIN)
OPEN_CALLS(DEFINE_OPEN)
GLOB_CALLS(DEFINE_GLOB)
