/* SPDX-License-Identifier: BSD-3-Clause */
/* crag restart: has the daemon replace itself by the installed program, and says what came of it.
 */
#include <err.h>
#include <errno.h>
#include <stdlib.h>

#include "abi/monitor.h"
#include "commands.h"
#include "device.h"
#include "options.h"
#include "outcome.h"

#define DEFAULT_TIMEOUT_SECONDS 120

int
command_restart(int argc, char **argv)
{
	bool force = false;
	const struct option_row rows[] = {
		{"force", 'f', .flag = &force},
		{"timeout", 'W', .seconds = &device_timeout, .least = 0.001, .most = 86400},
		{0},
	};
	struct crag_restart_request request;
	struct crag_call call = {.op = CRAG_OP_RESTART,
				 .request = &request,
				 .request_size = sizeof(request),
				 .expected_fds = 1};
	struct device device;

	device_timeout = DEFAULT_TIMEOUT_SECONDS;
	if (options_parse(argc, argv, rows, NULL))
		return EXIT_USAGE;
	request.force = force;

	/* After an upgrade the daemon may understand no other request. */
	int err = device_connect(&device, 0) ?: device_call(&device, &call);

	if (err == -EOPNOTSUPP)
		errx(EXIT_FAILURE,
		     "the running daemon cannot replace itself (%s). Stop and start it when no job "
		     "runs, as with `systemctl restart cragd`",
		     device.why);
	if (err)
		return device_print_error(&device);
	outcome_await(call.reply_fds.fd[0], "restart", "");
	return outcome_show(call.reply_fds.fd[0], "restart");
}
