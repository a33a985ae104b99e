/* SPDX-License-Identifier: BSD-3-Clause */
/* What all reports share: the engines' load over time, and the files that carry the answers. */
#include "daemon/monitor/monitor.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/timerfd.h>
#include <sys/uio.h>

static void
take_sample(struct crag_monitor *monitor)
{
	const struct crag_daemon *daemon = monitor->daemon;
	struct crag_load_sample *sample = &monitor->samples[1];

	monitor->samples[0] = *sample;
	sample->at = crag_clock_ns(CLOCK_MONOTONIC);
	for (unsigned int i = 0; i < daemon->shared.worker_count; i++)
		sample->busy_ns[i] = crag_engines_busy_ns(daemon->engines, i);
}

static void
on_timer(struct crag_source *source)
{
	uint64_t expiries;

	if (read(source->fd, &expiries, sizeof(expiries)) > 0)
		take_sample(CRAG_CONTAINER(source, struct crag_monitor, timer));
}

unsigned int
crag_monitor_busy_percent(const struct crag_daemon *daemon, unsigned int engine)
{
	const struct crag_load_sample *before = &daemon->monitor->samples[0];
	uint64_t busy = crag_engines_busy_ns(daemon->engines, engine) - before->busy_ns[engine];
	uint64_t all = crag_clock_ns(CLOCK_MONOTONIC) - before->at;

	/* A round counts when it ends, so one that began before the sample can overshoot. */
	return busy >= all ? 100 : (busy * 100 + all / 2) / all;
}

int
crag_monitor_open(struct crag_daemon *daemon)
{
	const struct itimerspec each_second = {.it_interval.tv_sec = 1, .it_value.tv_sec = 1};
	struct crag_monitor *monitor = daemon->monitor = calloc(1, sizeof(*monitor));

	if (!monitor)
		return -ENOMEM;
	daemon->uid = geteuid();
	monitor->daemon = daemon;
	take_sample(monitor);
	monitor->samples[0] = monitor->samples[1];
	crag_telemetry_add(daemon);

	int err = crag_source_open(daemon->loop, &monitor->timer,
				   timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
				   on_timer);

	return err ?: timerfd_settime(monitor->timer.fd, 0, &each_second, NULL) ? -errno : 0;
}

void
crag_monitor_close(struct crag_daemon *daemon)
{
	if (!daemon->monitor)
		return;
	crag_telemetry_remove(daemon);
	crag_source_close(daemon->loop, &daemon->monitor->timer);
	free(daemon->monitor);
}

int
crag_reply_file(struct crag_request *request, const struct iovec *parts, int count)
{
	int fd = memfd_create("crag-report", MFD_CLOEXEC);
	size_t size = 0;

	if (fd < 0)
		return crag_refuse(request, -EMFILE,
				   "the daemon has no file for the report (%s): raise its limit "
				   "of open files",
				   strerror(errno));
	request->reply_fds.fd[request->reply_fds.count++] = fd;
	for (int i = 0; i < count; i++)
		size += parts[i].iov_len;
	if (pwritev(fd, parts, count, 0) != (ssize_t)size)
		return -ENOMEM;
	return crag_report_lend(request, fd, size);
}

int
crag_reply_json(struct crag_request *request, json_t *document)
{
	char *text = document ? json_dumps(document, JSON_COMPACT) : NULL;
	int err = text ? crag_reply_file(request, &(struct iovec){text, strlen(text)}, 1) : -ENOMEM;

	free(text);
	json_decref(document);
	return err;
}
