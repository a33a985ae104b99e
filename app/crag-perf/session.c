/* SPDX-License-Identifier: BSD-3-Clause */
#include "session.h"

#include <errno.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "show.h"

static bool
may_begin(struct perf_session *session)
{
	if (!session->end)
		crag_log("a server does not choose the test: give this command to the client");
	else if (session->running)
		crag_log("traffic is running: stop it first");
	else if (perf_test_check(&session->plan.test))
		return session->has_run = true;
	return false;
}

static bool
lead(struct perf_session *session, unsigned int row)
{
	json_t *result = perf_lead(session->end, &session->run);
	bool ok = json_is_true(json_object_get(result, "verified"));

	if (result)
		perf_show_result(session->options, result, row);
	json_decref(result);
	session->failed |= !ok;
	return ok;
}

bool
perf_session_run(struct perf_session *session)
{
	const struct perf_plan *plan = &session->plan;
	bool ok = may_begin(session);

	for (unsigned int i = 0; ok && i < plan->size_count; i++) {
		session->run = (struct perf_run){.test = plan->test, .seconds = plan->seconds};
		session->run.test.size = plan->sizes[i];
		ok = lead(session, plan->size_count > 1 ? i + 1 : 0);
	}
	return ok;
}

static void *
lead_in_background(void *argument)
{
	struct perf_session *session = argument;
	bool ok = lead(session, 0);

	/* For a `start` that still waits. */
	session->run.stop = true;
	sem_post(&session->timing);
	return ok ? session : NULL;
}

bool
perf_session_start(struct perf_session *session)
{
	if (!may_begin(session))
		return false;
	session->run = (struct perf_run){.test = session->plan.test, .timing = &session->timing};
	sem_init(&session->timing, 0, 0);
	errno = pthread_create(&session->thread, NULL, lead_in_background, session);
	if (errno)
		return perf_failed("start a thread");
	session->running = true;
	TEMP_FAILURE_RETRY(sem_wait(&session->timing));
	return !session->run.stop || perf_session_stop(session);
}

bool
perf_session_stop(struct perf_session *session)
{
	void *ok;

	if (!session->running) {
		crag_log("no traffic is running: start it first");
		return false;
	}
	session->run.stop = true;
	pthread_join(session->thread, &ok);
	sem_destroy(&session->timing);
	session->running = false;
	return ok;
}

void
perf_sleep(double seconds)
{
	uint64_t ns = (uint64_t)(seconds * 1e9);
	struct timespec left = {(time_t)(ns / 1000000000), (long)(ns % 1000000000)};

	TEMP_FAILURE_RETRY(nanosleep(&left, &left));
}
