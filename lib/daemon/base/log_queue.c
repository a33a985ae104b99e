/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/base/log_queue.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/signals.h"

#define LINES 256
#define PATIENCE_MS 1000

struct line {
	size_t size;
	char text[600];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards all below */
static pthread_cond_t filled = PTHREAD_COND_INITIALIZER;
static struct line lines[LINES];
static size_t head, tail, lost;
static _Atomic bool busy; /* a signal handler reads it without the lock */

static ssize_t
enqueue(void *cookie, const char *text, size_t size)
{
	(void)cookie;
	pthread_mutex_lock(&lock);
	for (size_t done = 0; done < size;) {
		struct line *line = &lines[tail % LINES];

		if (tail++ - head == LINES) {
			head++;
			lost++;
		}
		line->size = MIN(size - done, sizeof(line->text));
		memcpy(line->text, text + done, line->size);
		done += line->size;
		busy = true;
	}
	pthread_mutex_unlock(&lock);
	pthread_cond_signal(&filled);
	return (ssize_t)size;
}

static void
dequeue(struct line *line)
{
	pthread_mutex_lock(&lock);
	while (head == tail) {
		busy = false;
		pthread_cond_wait(&filled, &lock);
	}
	if (lost)
		line->size =
			snprintf(line->text, sizeof(line->text),
				 "%s: %zu lines were lost, because the log was not being read\n",
				 program_invocation_short_name, lost);
	else
		*line = lines[head++ % LINES];
	lost = 0;
	pthread_mutex_unlock(&lock);
}

/* Another process that shares the open file may have made it non-blocking. */
static void
write_out(const struct line *line)
{
	for (size_t done = 0; done < line->size;) {
		ssize_t written = write(STDERR_FILENO, line->text + done, line->size - done);

		if (written > 0)
			done += written;
		else if (written && (errno == EAGAIN || errno == EINTR))
			poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
		else
			return;
	}
}

static void *
run(void *argument)
{
	pthread_setname_np(pthread_self(), "crag-log");
	for (struct line line;;) {
		dequeue(&line);
		write_out(&line);
	}
	return argument;
}

void
crag_log_queue_drain(void)
{
	for (int waited = 0; busy && waited < PATIENCE_MS; waited++)
		poll(NULL, 0, 1);
}

static void
on_abort(int number)
{
	crag_log_queue_drain();
	raise(number);
}

/* With SIGTTOU blocked, a write to the terminal does not stop a daemon in the background. */
static int
start_thread(void)
{
	sigset_t blocked, before;
	pthread_t thread;

	crag_stop_signals(&blocked);
	sigaddset(&blocked, SIGPIPE);
	sigaddset(&blocked, SIGTTOU);
	pthread_sigmask(SIG_BLOCK, &blocked, &before);

	int err = pthread_create(&thread, NULL, run, NULL);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return -(err ?: pthread_detach(thread));
}

int
crag_log_queue_start(void)
{
	struct stat file;

	/* A regular file has no reader to wait for. */
	if (!fstat(STDERR_FILENO, &file) && !S_ISREG(file.st_mode)) {
		int err = start_thread();

		if (err)
			return err;

		FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = enqueue});

		if (!stream || setvbuf(stream, NULL, _IOLBF, 0) || atexit(crag_log_queue_drain))
			return -ENOMEM;
		sigaction(SIGABRT,
			  &(struct sigaction){.sa_handler = on_abort, .sa_flags = SA_RESETHAND},
			  NULL);
		stderr = stream;
	}
	return 0;
}
