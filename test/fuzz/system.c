/* SPDX-License-Identifier: BSD-3-Clause */
#include "system.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_launch.h>

#include "daemon/config/eal.h"
#include "daemon/session/arena.h"
#include "datapath/engine/private.h"
#include "input.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
#define WRAPPED(name) extern __typeof__(name) __real_##name, __wrap_##name
WRAPPED(arc4random);
WRAPPED(clock_gettime);
WRAPPED(crag_block_alloc);
WRAPPED(crag_block_alloc_private);
WRAPPED(crag_block_free);
WRAPPED(crag_io_transmit);
WRAPPED(getsockopt);
WRAPPED(mmap64);
WRAPPED(munmap);
WRAPPED(pthread_cond_clockwait);
WRAPPED(pthread_create);
WRAPPED(pthread_detach);
WRAPPED(rte_eal_remote_launch);
WRAPPED(syscall);

#define MAX_REDZONES 4096
#define MAX_JOBS 8

uint64_t system_now = 1000000000;
uint64_t system_random;
uint32_t system_mappings;
uid_t system_peer;

static struct crag_engines *engines;
static lcore_function_t *engine_loop;
static struct redzone {
	const uint8_t *block, *start;
} redzones[MAX_REDZONES];
static unsigned int redzone_count;
static bool serving;
static struct job {
	void *(*function)(void *);
	void *argument;
} jobs[MAX_JOBS];
static unsigned int job_count;

uint32_t
__wrap_arc4random(void)
{
	system_random = system_random * 6364136223846793005ull + 1442695040888963407ull;
	return system_random >> 32;
}

int
__wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	(void)clock;
	*time = (struct timespec){system_now / 1000000000, system_now % 1000000000};
	return 0;
}

int
__wrap_getsockopt(int fd, int level, int name, void *value, socklen_t *size)
{
	int result = __real_getsockopt(fd, level, name, value, size);

	if (!result && level == SOL_SOCKET && name == SO_PEERCRED)
		((struct ucred *)value)->uid = system_peer;
	return result;
}

int
__wrap_rte_eal_remote_launch(lcore_function_t *function, void *argument, unsigned int lcore)
{
	(void)argument, (void)lcore;
	engine_loop = function;
	return 0;
}

/* Every round calls this, and so is the loop's last. */
bool
__wrap_crag_io_transmit(struct crag_io *io)
{
	io->device->stopping = true;
	return __real_crag_io_transmit(io);
}

void
system_round(unsigned int engine)
{
	engine_loop(engines->engine[engine]);
	engines->io.stopping = false;
}

void
system_adopt(struct crag_engines *all)
{
	engines = all;
	crag_engines_launch(all);
}

int
__wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*function)(void *),
		      void *argument)
{
	if (!serving)
		return __real_pthread_create(thread, attr, function, argument);
	if (job_count == MAX_JOBS)
		return EAGAIN;
	jobs[job_count++] = (struct job){function, argument};
	*thread = pthread_self();
	return 0;
}

/* A helper runs on the only thread, so nobody could bring it another job. */
int
__wrap_pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *lock, clockid_t clock,
			      const struct timespec *deadline)
{
	(void)condition, (void)lock, (void)clock, (void)deadline;
	return ETIMEDOUT;
}

int
__wrap_pthread_detach(pthread_t thread)
{
	return serving ? 0 : __real_pthread_detach(thread);
}

void
system_serve(struct crag_source *source)
{
	serving = true;
	source->ready(source);
	serving = false;
	for (; job_count; job_count--)
		jobs[job_count - 1].function(jobs[job_count - 1].argument);
}

/* It cannot know how many arguments there are, and neither does the real one. */
__attribute__((no_sanitize("address"))) long
__wrap_syscall(long number, ...)
{
	long words[6];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);
	for (unsigned int i = 0; number == SYS_futex && engines && i < engines->io.count; i++) {
		if (words[0] != (long)&engines->engine[i]->call.posted)
			continue;
		/* An engine waits for the word to leave 0, and the control thread for its return.
		 */
		if ((words[1] & FUTEX_CMD_MASK) == FUTEX_WAIT && (uint32_t)words[2])
			system_round(i);
		return 0;
	}
	return __real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

void *
__wrap_mmap64(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *mapped = __real_mmap64(address, size, protection, flags, fd, offset);

	system_mappings += mapped != MAP_FAILED && !(flags & MAP_FIXED);
	return mapped;
}

static void
drop_redzone(unsigned int index)
{
	ASAN_UNPOISON_MEMORY_REGION(redzones[index].start, CRAG_CACHE_LINE);
	redzones[index] = redzones[--redzone_count];
}

/* Some blocks are never freed, and last as long as their arena. */
int
__wrap_munmap(void *address, size_t size)
{
	for (unsigned int i = redzone_count; i--;)
		if ((uintptr_t)redzones[i].block - (uintptr_t)address < size)
			drop_redzone(i);
	system_mappings--;
	return __real_munmap(address, size);
}

/* Rings lie side by side in an arena, where ASan would miss an access that runs off one. */
int
__wrap_crag_block_alloc(struct crag_arenas *arenas, size_t size, struct crag_block *block)
{
	int err = __real_crag_block_alloc(arenas, size + CRAG_CACHE_LINE, block);

	if (!err && redzone_count < MAX_REDZONES) {
		redzones[redzone_count++] = (struct redzone){block->memory, block->memory + size};
		ASAN_POISON_MEMORY_REGION(block->memory + size, CRAG_CACHE_LINE);
	}
	return err;
}

/* QPs come from the heap, where the sanitizers see their leaks and their use after the end. */
int
__wrap_crag_block_alloc_private(struct crag_arenas *arenas, size_t size, struct crag_block *block)
{
	arenas->is_private = true;
	if (posix_memalign((void **)&block->memory, CRAG_CACHE_LINE, size))
		return -ENOMEM;
	memset(block->memory, 0, size);
	return 0;
}

void
__wrap_crag_block_free(struct crag_arenas *arenas, struct crag_block *block)
{
	if (arenas->is_private) {
		uint8_t *memory = block->memory;

		block->memory = NULL;
		free(memory);
		return;
	}
	for (unsigned int i = 0; i < redzone_count; i++) {
		if (redzones[i].block == block->memory) {
			drop_redzone(i);
			break;
		}
	}
	__real_crag_block_free(arenas, block);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void
write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	require(fd >= 0 && write(fd, text, strlen(text)) >= 0, "cannot write %s (%s): run as root",
		path, strerror(errno));
	close(fd);
}

static void
enter_namespace(void)
{
	char user[32], group[32];
	bool is_root = !geteuid();

	snprintf(user, sizeof(user), "0 %u 1", geteuid());
	snprintf(group, sizeof(group), "0 %u 1", getegid());
	require(!unshare(CLONE_NEWNET | (is_root ? 0 : CLONE_NEWUSER)),
		"no network namespace (%s): run as root, or allow user namespaces",
		strerror(errno));
	if (is_root)
		return;
	write_file("/proc/self/setgroups", "deny");
	write_file("/proc/self/uid_map", user);
	write_file("/proc/self/gid_map", group);
}

void
system_open(void)
{
	char *options[] = {"fuzz", "--no-pci", "--no-huge", "-m128"};
	cpu_set_t cpus;
	sigset_t signals;

	enter_namespace();
	sched_getaffinity(0, sizeof(cpus), &cpus);
	sigprocmask(SIG_BLOCK, NULL, &signals);
	require(!crag_eal_init(COUNT(options), options, true), "DPDK did not start");
	sched_setaffinity(0, sizeof(cpus), &cpus);
	sigprocmask(SIG_SETMASK, &signals, NULL);
}

void
system_ip(const char *batch)
{
	/* NOLINTNEXTLINE(cert-env33-c): the command is a constant */
	FILE *ip = popen("PATH=$PATH:/usr/sbin:/sbin ip -batch -", "we");

	require(ip && fputs(batch, ip) >= 0 && !pclose(ip), "ip failed: install iproute2");
}
