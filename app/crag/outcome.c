/* SPDX-License-Identifier: BSD-3-Clause */
#include "outcome.h"

#include <err.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "abi/monitor.h"
#include "device.h"

/* Returns poll's events, which are none after the timeout. */
static int
await(int answer)
{
	struct pollfd pipe = {.fd = answer, .events = POLLIN};

	poll(&pipe, 1, (int)(device_timeout * 1000));
	return pipe.revents;
}

bool
outcome_await(int answer, const char *deed, const char *further_cure)
{
	int events = await(answer);

	if (!events)
		errx(EXIT_FAILURE,
		     "the %s has not finished in %g s, and goes on: see the daemon's log%s", deed,
		     device_timeout, further_cure);
	return events & POLLIN;
}

int
outcome_show(int answer, const char *deed)
{
	struct crag_reload_outcome outcome;

	if (read(answer, &outcome, sizeof(outcome)) != sizeof(outcome))
		errx(EXIT_FAILURE, "the daemon ended before it had %sed: see its log", deed);
	/* The pipe closes once an old daemon has gone, or can be asked again. */
	await(answer);
	outcome.summary[sizeof(outcome.summary) - 1] = '\0';
	outcome.warnings[sizeof(outcome.warnings) - 1] = '\0';
	if (outcome.refused) {
		warnx("%s", outcome.summary);
	} else {
		puts(outcome.summary);
		fflush(stdout);
	}
	for (char *rest = outcome.warnings; rest && *rest;)
		warnx("%s", strsep(&rest, "\n"));
	return outcome.refused ? EXIT_FAILURE : EXIT_SUCCESS;
}
