/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/base/closer.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define JAMMED 512
/* Freeing this many blocks of 512 bytes takes about as long as starting a thread. */
#define FEW_BLOCKS 2048
#define INTERRUPT_NS 1000000

struct crag_closer {
	pthread_mutex_t lock; /* guards all below */
	bool running;
	bool abandoned;
	unsigned int count;
	unsigned int room;
	int *fds;
};

struct crag_closer *
crag_closer_create(void)
{
	struct crag_closer *closer = calloc(1, sizeof(*closer));

	if (closer)
		pthread_mutex_init(&closer->lock, NULL);
	return closer;
}

static void
unlock_or_free(struct crag_closer *closer)
{
	bool unused = closer->abandoned && !closer->running;

	pthread_mutex_unlock(&closer->lock);
	if (unused) {
		free(closer->fds);
		free(closer);
	}
}

static void *
run(void *argument)
{
	struct crag_closer *closer = argument;

	pthread_setname_np(pthread_self(), "crag-closer");
	pthread_mutex_lock(&closer->lock);
	while (closer->count) {
		int fd = closer->fds[--closer->count];

		pthread_mutex_unlock(&closer->lock);
		close(fd);
		pthread_mutex_lock(&closer->lock);
	}
	closer->running = false;
	unlock_or_free(closer);
	return NULL;
}

/* With the lock held. If no thread can be had, the next call tries again. */
static void
start(struct crag_closer *closer)
{
	pthread_t thread;

	if (closer->running || !closer->count || pthread_create(&thread, NULL, run, closer))
		return;
	closer->running = true;
	pthread_detach(thread);
}

void
crag_closer_destroy(struct crag_closer *closer)
{
	pthread_mutex_lock(&closer->lock);
	start(closer);
	closer->abandoned = true;
	unlock_or_free(closer);
}

unsigned int
crag_closer_backlog(struct crag_closer *closer)
{
	pthread_mutex_lock(&closer->lock);
	start(closer);

	unsigned int backlog = closer->count + closer->running;

	pthread_mutex_unlock(&closer->lock);
	return backlog;
}

bool
crag_closer_is_jammed(struct crag_closer *closer)
{
	return crag_closer_backlog(closer) >= JAMMED;
}

static void
on_interrupt(int number)
{
	(void)number;
}

/* The last resort, which bounds the daemon's descriptors: a signal ends any socket's lingering. */
static void
close_impatiently(int fd)
{
	const struct itimerspec often = {{0, INTERRUPT_NS}, {0, INTERRUPT_NS}};
	struct sigevent event = {
		.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG, ._sigev_un._tid = gettid()};
	timer_t timer;

	sigaction(SIGURG, &(struct sigaction){.sa_handler = on_interrupt, .sa_flags = SA_RESTART},
		  NULL);

	bool timed = !timer_create(CLOCK_MONOTONIC, &event, &timer);

	if (timed)
		timer_settime(timer, 0, &often, NULL);
	close(fd);
	if (timed)
		timer_delete(timer);
}

/* Only files in memory know seals, and they are what clients mostly pass. */
static bool
closes_quickly(int fd)
{
	struct stat file;

	return fcntl(fd, F_GET_SEALS) >= 0 && !fstat(fd, &file) && file.st_blocks <= FEW_BLOCKS;
}

/* With the lock held. Requests that were deferred bring descriptors also to a jammed closer. */
static bool
make_room(struct crag_closer *closer)
{
	int *fds = reallocarray(closer->fds, closer->room + JAMMED, sizeof(*fds));

	if (fds) {
		closer->fds = fds;
		closer->room += JAMMED;
	}
	return fds;
}

void
crag_closer_add(struct crag_closer *closer, int fd)
{
	if (closes_quickly(fd)) {
		close(fd);
		return;
	}
	pthread_mutex_lock(&closer->lock);

	bool queued = closer->count < closer->room || make_room(closer);

	if (queued)
		closer->fds[closer->count++] = fd;
	start(closer);
	pthread_mutex_unlock(&closer->lock);
	if (!queued)
		close_impatiently(fd);
}

/* Linux tells from 5.6 on. */
static bool
may_hold_descriptors(int sock)
{
	char text[256];

	snprintf(text, sizeof(text), "/proc/self/fdinfo/%d", sock);

	int fd = open(text, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return true;

	ssize_t size = read(fd, text, sizeof(text) - 1);

	close(fd);
	text[size > 0 ? size : 0] = '\0';
	return !strstr(text, "\nscm_fds: 0\n");
}

void
crag_closer_hang_up(struct crag_closer *closer, int sock)
{
	shutdown(sock, SHUT_RDWR);
	if (!may_hold_descriptors(sock))
		close(sock);
	else if (!closer || crag_closer_is_jammed(closer))
		close_impatiently(sock);
	else
		crag_closer_add(closer, sock);
}
