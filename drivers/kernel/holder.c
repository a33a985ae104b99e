/* SPDX-License-Identifier: BSD-3-Clause */
#include "kernel/holder.h"

#include <glob.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "roce/wire/headers.h"

struct holder {
	uid_t uid;
	char link[40]; /* as /proc shows a descriptor of its socket */
};

static bool
find_socket(const char *table, struct holder *holder)
{
	FILE *file = fopen(table, "re");
	char line[256], port[5], uid[12], inode[24];
	bool found = false;

	while (file && !found && fgets(line, sizeof(line), file))
		found = sscanf(line, "%*s %*[0-9A-F]:%4s %*s %*s %*s %*s %*s %11s %*s %23s", port,
			       uid, inode) == 3 &&
			strtoul(port, NULL, 16) == CRAG_UDP_PORT;
	if (file)
		fclose(file);
	if (found) {
		holder->uid = strtoul(uid, NULL, 10);
		snprintf(holder->link, sizeof(holder->link), "socket:[%s]", inode);
	}
	return found;
}

/* 0 if the socket is the kernel's, or that of a process which this one may not look into. */
static long
find_process(const struct holder *holder)
{
	glob_t descriptors = {0};
	long pid = 0;

	glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &descriptors);
	for (size_t i = 0; i < descriptors.gl_pathc && !pid; i++) {
		char link[sizeof(holder->link)] = "";

		if (readlink(descriptors.gl_pathv[i], link, sizeof(link) - 1) > 0 &&
		    !strcmp(link, holder->link))
			pid = strtol(descriptors.gl_pathv[i] + strlen("/proc/"), NULL, 10);
	}
	globfree(&descriptors);
	return pid;
}

/* A process chooses its own name, and this goes into a log. */
static void
read_name(long pid, char name[16])
{
	char path[40];

	snprintf(path, sizeof(path), "/proc/%ld/comm", pid);

	FILE *file = fopen(path, "re");

	if (!file || fscanf(file, "%15[ -~]", name) != 1)
		snprintf(name, 16, "a program");
	if (file)
		fclose(file);
}

bool
crag_name_port_holder(char *text, size_t size)
{
	struct holder holder;
	char user[40], name[16];

	if (!find_socket("/proc/thread-self/net/udp", &holder) &&
	    !find_socket("/proc/thread-self/net/udp6", &holder)) {
		snprintf(text, size, "another socket: `ss -uanp sport = %d` shows whose",
			 CRAG_UDP_PORT);
		return true;
	}

	const struct passwd *account = getpwuid(holder.uid);
	long pid = find_process(&holder);

	if (account)
		snprintf(user, sizeof(user), "%s", account->pw_name);
	else
		snprintf(user, sizeof(user), "%u", holder.uid);
	if (pid == getpid()) {
		snprintf(text, size, "another port of this daemon: only one can be a UDP socket");
	} else if (pid) {
		read_name(pid, name);
		snprintf(text, size, "%s (pid %ld) of user %s: end that first", name, pid, user);
	} else if (!holder.uid && !access("/sys/module/rdma_rxe", F_OK)) {
		snprintf(
			text, size,
			"root, probably for Soft-RoCE: use that, or have root delete its links and "
			"run `rmmod rdma_rxe`");
	} else {
		snprintf(text, size,
			 "a program of user %s: have them end it, or use another network namespace",
			 user);
	}
	return pid != getpid();
}
