/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Whoever started the daemon waits for its first process, and signals it. So that process outlives
 * the first restart, as a stand-in: it passes signals to the daemon of the day, and ends as that
 * does.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/base/signals.h"
#include "daemon/restart/private.h"

static int daemon_end = -1, stand_in_end = -1;

int
crag_lineage_open(void)
{
	int ends[2];

	if (daemon_end >= 0)
		return 0;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;
	daemon_end = ends[0];
	stand_in_end = ends[1];
	return 0;
}

void
crag_lineage_join(int lineage)
{
	daemon_end = lineage;
}

int
crag_lineage_fd(void)
{
	return daemon_end;
}

/* The stand-in never writes, so only its end raises the signal. */
void
crag_lineage_claim(void)
{
	fcntl(daemon_end, F_SETOWN, getpid());
	fcntl(daemon_end, F_SETSIG, SIGKILL);
	fcntl(daemon_end, F_SETFL, O_ASYNC);
}

/* It runs the installed program anew each time, so that no replaced file stays in use. */
static void
become_stand_in(int lineage, pid_t daemon)
{
	char fd[16], pid[16];
	char *argv[] = {program_invocation_name, CRAG_STAND_IN_OPTION, fd, pid, NULL};

	snprintf(fd, sizeof(fd), "%d", lineage);
	snprintf(pid, sizeof(pid), "%d", daemon);
	fcntl(lineage, F_SETFD, 0);
	execv(crag_starter_program(), argv);
}

static _Noreturn void
end_as(int status)
{
	sigset_t signals;

	if (WIFSIGNALED(status)) {
		prctl(PR_SET_DUMPABLE, 0);
		signal(WTERMSIG(status), SIG_DFL);
		sigemptyset(&signals);
		pthread_sigmask(SIG_SETMASK, &signals, NULL);
		raise(WTERMSIG(status));
	}
	_exit(WEXITSTATUS(status));
}

/* 0 until the daemon has named one, which it does before it ends. */
static pid_t
named_successor(int lineage)
{
	pid_t successor = 0;

	recv(lineage, &successor, sizeof(successor), MSG_DONTWAIT | MSG_PEEK);
	return successor;
}

/* This process has them blocked, so they wait for its next look, even across an exec. */
static void
raise_again(sigset_t *signals)
{
	for (int number = 1; number < NSIG; number++)
		if (sigismember(signals, number) == 1)
			kill(getpid(), number);
	sigemptyset(signals);
}

static _Noreturn void
stand_in(int lineage, pid_t daemon)
{
	sigset_t signals,
		owed; /* to the successor, as they may have come too late for the daemon */
	int status;

	close_range(STDERR_FILENO + 1, lineage - 1, 0);
	close_range(lineage + 1, ~0u, 0);
	signal(SIGCHLD, SIG_DFL);
	crag_stop_signals(&signals);
	sigaddset(&signals, SIGCHLD);
	sigemptyset(&owed);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	for (;;) {
		siginfo_t ended = {0};

		if (!waitid(P_PID, daemon, &ended, WEXITED | WNOHANG | WNOWAIT) && ended.si_pid) {
			waitpid(daemon, &status, 0);
			if (recv(lineage, &daemon, sizeof(daemon), MSG_DONTWAIT) != sizeof(daemon))
				end_as(status);
			raise_again(&owed);
			become_stand_in(lineage, daemon);
			continue;
		}
		/* Starters, and what else is orphaned. A successor waits for its turn above. */
		if (!waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) && ended.si_pid &&
		    ended.si_pid != named_successor(lineage)) {
			if (ended.si_pid != daemon)
				waitpid(ended.si_pid, NULL, 0);
			continue;
		}

		int number = sigwaitinfo(&signals, NULL);

		if (number > 0 && number != SIGCHLD) {
			kill(daemon, number);
			if (number != SIGHUP || named_successor(lineage))
				sigaddset(&owed, number);
		}
	}
}

int
crag_stand_in(char **arguments)
{
	int lineage = arguments[0] && arguments[1] ? (int)strtol(arguments[0], NULL, 10) : 0;
	pid_t daemon = lineage ? (pid_t)strtol(arguments[1], NULL, 10) : 0;

	if (lineage > STDERR_FILENO && daemon > 0 && fcntl(lineage, F_GETFD) >= 0)
		stand_in(lineage, daemon);
	crag_log(CRAG_STAND_IN_OPTION " is the daemon's own: run `crag restart`");
	return EXIT_FAILURE;
}

/* The name goes first: a signal that comes after it is one that the stand-in repeats. */
static _Noreturn void
bequeath(pid_t successor)
{
	sigset_t signals;

	send(daemon_end, &successor, sizeof(successor), MSG_NOSIGNAL);
	crag_stop_signals(&signals);
	for (int number; (number = sigtimedwait(&signals, NULL, &(struct timespec){0})) > 0;)
		kill(successor, number);
	_exit(EXIT_SUCCESS);
}

void
crag_lineage_leave(pid_t successor)
{
	if (stand_in_end < 0)
		bequeath(successor);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	become_stand_in(stand_in_end, successor);
	/* The successor has run from that path a moment ago, so this is rare. The memory stays. */
	stand_in(stand_in_end, successor);
}
