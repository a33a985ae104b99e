/* SPDX-License-Identifier: BSD-3-Clause */
/* crag-perf: chooses what the process is, and leaves the terminal as it found it. */
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

#include "daemon/base/signals.h"
#include "host.h"
#include "role.h"

static int
run_alone(struct perf_options *options)
{
	const struct crag_config *config = &options->daemon.config;

	if (config->socket)
		setenv("CRAG_SOCKET", config->socket, true);
	if (!options->attach &&
	    !perf_host_open(options->eal_count, options->eal, &options->daemon, true))
		return EXIT_FAILURE;
	return perf_run_role(options, NULL);
}

int
main(int argc, char **argv)
{
	static struct perf_options options;
	struct termios terminal;
	sigset_t signals;

	perf_options_read(&options, argc, argv);
	setvbuf(stdout, NULL, _IOLBF, 0);
	crag_stop_signals(&signals);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	bool prompts = options.interactive && !tcgetattr(STDIN_FILENO, &terminal);
	int status = options.pair ? perf_pair(&options) : run_alone(&options);

	if (prompts)
		tcsetattr(STDIN_FILENO, TCSANOW, &terminal);
	fflush(stdout);
	/* Other threads may still be in the middle of a test. */
	_exit(status);
}
