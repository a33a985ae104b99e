/* SPDX-License-Identifier: BSD-3-Clause */
#include "namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_WORDS 32

static bool
write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0)
		return false;

	bool done = write(fd, text, strlen(text)) >= 0;

	close(fd);
	return done;
}

/* Before main, since only a process with one thread may do this and Criterion starts more. */
__attribute__((constructor)) static void
become_root(void)
{
	char user[32], group[32];

	snprintf(user, sizeof(user), "0 %u 1", geteuid());
	snprintf(group, sizeof(group), "0 %u 1", getegid());
	if (!geteuid() || unshare(CLONE_NEWUSER))
		return;
	write_file("/proc/self/setgroups", "deny");
	write_file("/proc/self/uid_map", user);
	write_file("/proc/self/gid_map", group);
}

void
enter_namespace(void)
{
	char path[4096];

	if (unshare(CLONE_NEWNET))
		cr_skip_test("no network namespace (%s): run as root, or allow user namespaces",
			     strerror(errno));
	snprintf(path, sizeof(path), "/usr/sbin:/sbin:%s", getenv("PATH") ?: "/usr/bin:/bin");
	setenv("PATH", path, 1);
}

bool
try_ip(const char *format, ...)
{
	char line[256], *rest = line, *words[MAX_WORDS + 1] = {"ip"};
	va_list args;
	int status;
	pid_t child;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	for (int i = 1; rest && i < MAX_WORDS; i++)
		words[i] = strsep(&rest, " ");
	cr_assert_eq(posix_spawnp(&child, "ip", NULL, NULL, words, environ), 0, "install iproute2");
	return waitpid(child, &status, 0) == child && !status;
}

void
set_sysctl(const char *name, const char *value)
{
	char path[128];

	snprintf(path, sizeof(path), "/proc/sys/net/%s", name);
	cr_assert(write_file(path, value), "cannot write %s: %s", path, strerror(errno));
}
