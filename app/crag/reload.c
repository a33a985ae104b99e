/* SPDX-License-Identifier: BSD-3-Clause */
/* crag reload: has the daemon read its file again, and says what came of it. */
#include <err.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "commands.h"
#include "device.h"
#include "options.h"
#include "outcome.h"

static bool
is_served_by(const struct device *device, pid_t pid)
{
	struct ucred peer;

	return !getsockopt(device->sock, SOL_SOCKET, SO_PEERCRED, &peer,
			   &(socklen_t){sizeof(peer)}) &&
	       peer.pid == pid;
}

/* The file may have named another socket, or the caller may have a daemon of `crag up` too. */
static int
signal_daemon(pid_t pid)
{
	if (kill(pid, SIGHUP))
		err(EXIT_FAILURE, "cannot send SIGHUP to process %d", pid);
	printf("sent SIGHUP to process %d, whose log will show the result. To see it here, set "
	       "CRAG_SOCKET to its socket\n",
	       pid);
	return EXIT_SUCCESS;
}

static bool
await(const struct crag_call *call)
{
	return outcome_await(
		call->reply_fds.fd[0], "reload",
		", and check that its file can be read and that users and groups can be looked up");
}

int
command_reload(int argc, char **argv)
{
	unsigned long pid = 0;
	const struct option_row rows[] = {
		{"timeout", 'W', .seconds = &device_timeout, .least = 0.001, .most = 86400},
		{"pid", 'p', .number = &pid, .least = 1, .most = INT_MAX},
		{0},
	};
	struct crag_call call = {.op = CRAG_OP_RELOAD, .expected_fds = 1}, again = call;
	struct device device;

	if (options_parse(argc, argv, rows, NULL))
		return EXIT_USAGE;

	bool found = !device_open(&device, 0);

	if (pid && (!found || !is_served_by(&device, (pid_t)pid)))
		return signal_daemon((pid_t)pid);
	if (!found || device_call(&device, &call))
		return device_print_error(&device);
	/* A reload waits for a restart's end. The successor has taken over this connection. */
	if (!await(&call) && !device_call(&device, &again)) {
		call = again;
		await(&call);
	}
	return outcome_show(call.reply_fds.fd[0], "reload");
}
