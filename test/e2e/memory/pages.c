/* SPDX-License-Identifier: BSD-3-Clause */
#include "memory/pages.h"

#include <fcntl.h>
#include <grp.h>
#include <jansson.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

bool
can_pin(void)
{
	return !getenv("VERBS_UNPINNED");
}

bool
kernel_is_at_least(int major, int minor)
{
	struct utsname system;
	char *rest;

	succeeds(uname(&system));

	long first = strtol(system.release, &rest, 10);

	return first > major || (first == major && strtol(rest + 1, NULL, 10) >= minor);
}

uint8_t *
map_pages(void *where, size_t size, int flags, int fd)
{
	void *bytes =
		mmap(where, size, PROT_READ | PROT_WRITE, flags | (where ? MAP_FIXED : 0), fd, 0);

	require(bytes != MAP_FAILED, "mmap: errno %d", errno);
	return bytes;
}

uint8_t *
private_pages(void *where, size_t size)
{
	return map_pages(where, size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

void *
shared_pages(size_t size)
{
	return map_pages(NULL, size, MAP_SHARED | MAP_ANONYMOUS, -1);
}

uint8_t *
memfd_pages(void *where, size_t size)
{
	int fd = memfd_create("verbs-memory", MFD_CLOEXEC);

	succeeds(ftruncate(fd, (off_t)size));
	return map_pages(where, size, MAP_SHARED, fd);
}

void
adopt(struct end *end, uint8_t *bytes, unsigned access)
{
	end->bytes = bytes;
	pattern_fill(bytes, BUFFER_SIZE, end->pattern, 0);
	end->mr = register_again(end, host.pd, access);
}

enum ibv_wc_status
attempt(struct work request)
{
	post(&a, request);
	a.sends_seen++;
	return next_completion(a.send_cq).status;
}

void
expect_reachable(void)
{
	pattern_fill(b.bytes, BUFFER_SIZE, b.pattern, 0);
	perform(work(IBV_WR_RDMA_READ, BUFFER_SIZE), IBV_WC_SUCCESS);
	expect_copied(&b, &a, 0, BUFFER_SIZE);
	pattern_fill(a.bytes, BUFFER_SIZE, a.pattern, 0);
	perform(work(IBV_WR_RDMA_WRITE, BUFFER_SIZE), IBV_WC_SUCCESS);
	expect_copied(&a, &b, 0, BUFFER_SIZE);
}

void
drop_root(uid_t user)
{
	if (geteuid())
		return;
	succeeds(setgroups(0, NULL));
	succeeds(setgid(user));
	succeeds(setuid(user));
	/* A change of user has cleared it. */
	succeeds(prctl(PR_SET_PDEATHSIG, SIGKILL));
}

void
become(uid_t user)
{
	drop_root(user);
	succeeds(prctl(PR_SET_DUMPABLE, 1));
	host_open();
}

int
regions_that_are(const char *way)
{
	FILE *output = made(popen("crag status --json", "r")); /* NOLINT(cert-env33-c) */
	json_t *status = json_loadf(output, 0, NULL), *client;
	json_int_t count = 0;
	size_t i;

	succeeds(pclose(output));
	json_array_foreach(json_object_get(status, "clients"), i, client) {
		json_int_t regions;
		int pid;

		succeeds(json_unpack(client, "{si s{sI}}", "pid", &pid, "regions", way, &regions));
		count += pid == getpid() ? regions : 0;
	}
	json_decref(status);
	return (int)count;
}

int
handle_faults(void *bytes, size_t size, int flags)
{
	int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | flags);
	struct uffdio_api api = {.api = UFFD_API};
	struct uffdio_register range = {.range = {(uintptr_t)bytes, size},
					.mode = UFFDIO_REGISTER_MODE_MISSING};

	require(fd >= 0, "userfaultfd: errno %d", errno);
	succeeds(ioctl(fd, UFFDIO_API, &api));
	return ioctl(fd, UFFDIO_REGISTER, &range) ? -errno : fd;
}

static void *
map_and_unmap(void *unused)
{
	while (!munmap(private_pages(NULL, PAGE), PAGE))
		usleep(1000);
	return unused;
}

void
keep_mapping(void)
{
	pthread_t thread;

	succeeds(pthread_create(&thread, NULL, map_and_unmap, NULL));
}
