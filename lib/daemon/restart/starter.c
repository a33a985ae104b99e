/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A daemon gives up the capabilities that a start needs, so a child from before that starts its
 * successor. The child runs nothing but the daemon's own program and arguments, and ends with it.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/base/signals.h"
#include "daemon/restart/private.h"

#define PATIENCE_NS (10 * SECONDS)

/* With a descriptor it asks for a successor, and else for that one's end. The reply has a number.
 */
#define ORDER GREETING

static struct channel starter = {.sock = -1, .deadline = NEVER};
static pid_t starter_pid;

const char *
crag_starter_program(void)
{
	return (const char *)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
}

static _Noreturn void
become_successor(char **argv, int sock, const sigset_t *mask)
{
	char text[CRAG_WHY_MAX];

	snprintf(text, sizeof(text), "%d", sock);
	setenv(CHANNEL_VARIABLE, text, 1);
	/* The service manager listens only to the stand-in. */
	unsetenv("NOTIFY_SOCKET");
	fcntl(sock, F_SETFD, 0);
	sigprocmask(SIG_SETMASK, mask, NULL);
	execv(crag_starter_program(), argv);
	snprintf(text, sizeof(text), "cannot run %.200s (%s): install cragd there",
		 crag_starter_program(), strerror(errno));
	crag_channel_send(&(struct channel){.sock = sock}, FAILED, text, strlen(text), NULL);
	_exit(EXIT_FAILURE);
}

/* What `crag up` has left open for the daemon stays, for the successors. */
static void
close_private_files(void)
{
	for (int fd = STDERR_FILENO + 1, flags; fd < 64; fd++)
		if (fd != starter.sock && (flags = fcntl(fd, F_GETFD)) > 0 && (flags & FD_CLOEXEC))
			close(fd);
}

static _Noreturn void
serve(char **argv)
{
	sigset_t signals, mask;
	pid_t child = 0;

	close_private_files();
	prctl(PR_SET_NAME, "crag-starter");
	signal(SIGCHLD, SIG_DFL);
	crag_stop_signals(&signals);
	sigprocmask(SIG_BLOCK, &signals, &mask);
	for (struct crag_msg order; !crag_channel_expect(&starter, ORDER, &order);) {
		int result = 0;

		if (child > 0 && !kill(child, SIGKILL))
			waitpid(child, &result, 0);
		child = order.fds.count ? fork() : -1;
		if (!child)
			become_successor(argv, order.fds.fd[0], &mask);
		if (order.fds.count)
			result = child < 0 ? -errno : child;
		crag_fds_close(&order.fds);
		crag_channel_send(&starter, ORDER, &result, sizeof(result), NULL);
	}
	_exit(EXIT_SUCCESS);
}

int
crag_starter_open(char **argv)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;

	pid_t pid = fork();
	int err = pid < 0 ? -errno : 0;

	starter.sock = ends[!pid];
	if (!pid)
		serve(argv);
	close(ends[1]);
	starter_pid = pid;
	return err;
}

void
crag_restart_disable(void)
{
	if (starter_pid > 0 && !kill(starter_pid, SIGKILL))
		waitpid(starter_pid, NULL, 0);
}

static int
order(const struct crag_fds *fds)
{
	static unsigned int unanswered;
	struct crag_msg reply;

	starter.deadline = now_ns() + PATIENCE_NS;

	int err = crag_channel_send(&starter, ORDER, NULL, 0, fds);

	for (unanswered += !err; !err && unanswered; unanswered -= !err)
		err = crag_channel_expect(&starter, ORDER, &reply);
	return err ?: *(int *)reply.body;
}

int
crag_starter_spawn(struct channel *channel)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;
	*channel =
		(struct channel){.sock = ends[0], .peer = order(&(struct crag_fds){1, {ends[1]}})};
	close(ends[1]);
	if (channel->peer > 0)
		return 0;
	close(ends[0]);
	return channel->peer;
}

int
crag_starter_kill(struct channel *channel)
{
	int status = order(NULL);

	close(channel->sock);
	return RTE_MAX(status, 0);
}
