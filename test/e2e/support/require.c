/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/require.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define TEST_SECONDS 360

static char current_case[160];
static bool in_helper;

void
in_case(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(current_case, sizeof(current_case), format, arguments);
	va_end(arguments);
}

void
give_up(const char *file, int line, const char *format, ...)
{
	char reason[400], message[800];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	snprintf(message, sizeof(message), "%s:%d: %s%s%s", basename(file), line, current_case,
		 current_case[0] ? ": " : "", reason);
	/* Only the test's own thread can talk to Criterion. */
	if (!in_helper && gettid() == getpid())
		cr_assert_fail("%s", message);
	fprintf(stderr, "%s\n", message);
	_exit(1);
}

void
compare(const char *file, int line, const char *seen_text, int64_t seen, const char *expected_text,
	int64_t expected)
{
	if (seen != expected)
		give_up(file, line, "%s is %" PRId64 ", expected %s (%" PRId64 ")", seen_text, seen,
			expected_text, expected);
}

void *
not_null(const char *file, int line, const char *call, void *object)
{
	if (!object)
		give_up(file, line, "%s: %s", call, strerror(errno));
	return object;
}

void
be_patient(void)
{
	usleep(50);
}

static void
on_alarm(int number)
{
	static const char text[] = "the test has run out of time\n";

	(void)!write(STDERR_FILENO, text, sizeof(text) - 1);
	raise(number);
}

void
limit_time(void)
{
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESETHAND},
		  NULL);
	alarm(TEST_SECONDS);
}

pid_t
helper_start(void (*body)(void))
{
	pid_t pid = fork();

	require(pid >= 0, "fork: %s", strerror(errno));
	if (pid)
		return pid;
	in_helper = true;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	body();
	_exit(0);
}

void
helper_join(pid_t pid)
{
	int status;

	require_eq(waitpid(pid, &status, 0), pid);
	require(status == 0, "the helper ended with wait status %#x", status);
}
