/* SPDX-License-Identifier: BSD-3-Clause */
/* Pinned pages go back to the kernel. It takes root to see physical pages. */
#include <fcntl.h>
#include <linux/kernel-page-flags.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "memory/pages.h"

#define PAGES 256
#define FRAME_BITS 55

TestSuite(pins);

static struct {
	uint64_t frames[PAGES];
	atomic_bool unmapped, may_let_go;
} * shared;

static void (*let_go)(void);

/* The region's frames that still hold anonymous memory, though nobody maps them. */
static int
frames_held(void)
{
	int fd = open("/proc/kpageflags", O_RDONLY), count = 0;

	for (int i = 0; i < PAGES; i++) {
		uint64_t flags;

		require_eq(pread(fd, &flags, sizeof(flags), shared->frames[i] * sizeof(flags)),
			   sizeof(flags));
		count += flags >> KPF_ANON & 1 && !(flags >> KPF_MMAP & 1);
	}
	close(fd);
	return count;
}

static void
pin_and_unmap(void)
{
	int pagemap = open("/proc/self/pagemap", O_RDONLY);
	uint8_t *bytes = private_pages(NULL, PAGES * PAGE);

	become(ALICE);
	madvise(bytes, PAGES * PAGE, MADV_NOHUGEPAGE);
	pair_open(IBV_QPT_RC);
	b.bytes = bytes;
	b.mr = made(ibv_reg_mr(host.pd, bytes, PAGES * PAGE, ACCESS_ALL));
	expect_reachable();
	memset(bytes, 1, PAGES * PAGE);
	require_eq(pread(pagemap, shared->frames, sizeof(shared->frames),
			 (uintptr_t)bytes / PAGE * sizeof(uint64_t)),
		   sizeof(shared->frames));
	for (int i = 0; i < PAGES; i++)
		shared->frames[i] &= (1ull << FRAME_BITS) - 1;
	succeeds(munmap(bytes, PAGES * PAGE));
	shared->unmapped = true;
	eventually(shared->may_let_go);
	let_go();
	pause();
}

static void
expect_given_back_by(void (*step)(void))
{
	shared = shared_pages(sizeof(*shared));
	let_go = step;

	pid_t owner = helper_start(pin_and_unmap);

	eventually(shared->unmapped);
	require_eq(frames_held(), PAGES);
	shared->may_let_go = true;
	/* A few may at any moment be on their way to or from another process. */
	eventually(frames_held() < PAGES / 8);
	succeeds(kill(owner, SIGKILL));
	require_eq(waitpid(owner, NULL, 0), owner);
}

static void
deregister(void)
{
	succeeds(ibv_dereg_mr(b.mr));
}

static void
close_device(void)
{
	succeeds(ibv_close_device(host.context));
}

static void
die(void)
{
	raise(SIGKILL);
}

Test(pins, end_with_the_region)
{
	expect_given_back_by(deregister);
}

Test(pins, end_with_the_context)
{
	expect_given_back_by(close_device);
}

Test(pins, end_with_the_process)
{
	expect_given_back_by(die);
}
