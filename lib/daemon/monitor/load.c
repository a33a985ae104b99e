/* SPDX-License-Identifier: BSD-3-Clause */
/* How busy each engine has been of late. */
#include <sys/timerfd.h>

#include "daemon/monitor/monitor.h"

static void
take_sample(struct crag_monitor *monitor)
{
	const struct crag_device *device = monitor->device;
	struct crag_load_sample *sample = &monitor->samples[1];

	monitor->samples[0] = *sample;
	sample->at = crag_clock_ns(CLOCK_MONOTONIC);
	for (unsigned int i = 0; i < device->shared.worker_count; i++)
		sample->busy_ns[i] = crag_engines_busy_ns(device->engines, i);
}

static void
on_timer(struct crag_source *source)
{
	uint64_t expiries;

	if (read(source->fd, &expiries, sizeof(expiries)) > 0)
		take_sample(CRAG_CONTAINER(source, struct crag_monitor, timer));
}

unsigned int
crag_monitor_busy_percent(const struct crag_device *device, unsigned int engine)
{
	const struct crag_load_sample *before = &device->monitor->samples[0];
	uint64_t busy = crag_engines_busy_ns(device->engines, engine) - before->busy_ns[engine];
	uint64_t all = crag_clock_ns(CLOCK_MONOTONIC) - before->at;

	/* A round counts when it ends, so one that began before the sample can overshoot. */
	return busy >= all ? 100 : (busy * 100 + all / 2) / all;
}

void
crag_load_reset(struct crag_monitor *monitor)
{
	take_sample(monitor);
	monitor->samples[0] = monitor->samples[1];
}

int
crag_load_watch(struct crag_monitor *monitor)
{
	const struct itimerspec each_second = {.it_interval.tv_sec = 1, .it_value.tv_sec = 1};

	crag_load_reset(monitor);

	int err = crag_source_open(monitor->device->loop, &monitor->timer,
				   timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
				   on_timer);

	return err ?: timerfd_settime(monitor->timer.fd, 0, &each_second, NULL) ? -errno : 0;
}
