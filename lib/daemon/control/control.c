/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/control/control.h"

#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <rte_common.h>

#include "daemon/base/signals.h"
#include "daemon/cm/manager.h"
#include "daemon/config/eal.h"
#include "daemon/monitor/monitor.h"
#include "daemon/reload/reload.h"
#include "daemon/restart/restart.h"
#include "daemon/sysfs/sysfs.h"

#define TICK_NS 100000000

#define CONTROL_OF(source, member) CRAG_CONTAINER(source, struct crag_control, member)

/* Each may use those before it. */
static const struct crag_module *const modules[] = {
	&crag_session_module, &crag_objects_module, &crag_cm_module,	  &crag_monitor_module,
	&crag_sysfs_module,   &crag_reload_module,  &crag_restart_module, NULL,
};

/* The signal is left pending, so that every device's thread sees it. */
static void
on_signal(struct crag_source *source)
{
	CONTROL_OF(source, signals)->stopping = true;
}

static void
on_stop(struct crag_source *source)
{
	CONTROL_OF(source, stop)->stopping = true;
}

static void
on_tick(struct crag_source *source)
{
	struct crag_control *control = CONTROL_OF(source, tick);
	struct crag_device *device = control->device;
	eventfd_t ticks;

	eventfd_read(source->fd, &ticks);
	crag_health_check(device);
	crag_link_refresh(device, 0);
	CRAG_NOTIFY(device, tick, device);
	crag_reclaim(device, &control->most_objects);
}

/*
 * Makes the page's word a robust futex of this thread, which the kernel marks however the daemon
 * ends. A pthread mutex would do the same, but would show the daemon's addresses to every client.
 */
static void
claim_page(struct crag_control *control)
{
	struct crag_device_page *page = control->device->page;
	struct robust_list_head *head = &control->robust_head;
	struct robust_list *entry = &control->robust_entry;

	head->list.next = entry;
	entry->next = &head->list;
	head->futex_offset = (long)((uintptr_t)&page->owner - (uintptr_t)entry);
	page->owner = gettid();
	syscall(SYS_set_robust_list, head, sizeof(*head));
}

static void *
run_control(void *argument)
{
	struct crag_control *control = argument;
	struct crag_device *device = control->device;

	crag_thread_step_aside("crag-control");
	claim_page(control);
	if (device->heritage)
		crag_device_inherit(device);
	else
		crag_link_refresh(device, CRAG_NET_GIDS_CHANGED);
	while (!control->stopping)
		crag_loop_step(device->loop);
	crag_sessions_end(device);
	/* Pollers need not wait for this thread to end, and no signal may wake it again. */
	device->page->owner |= FUTEX_OWNER_DIED;
	crag_source_want(device->loop, &control->signals, 0);
	crag_source_want(device->loop, &control->stop, 0);
	crag_manager_disconnect_all(device);
	crag_engines_flush(device->engines);
	crag_engines_stop(device->engines);
	return NULL;
}

static void *
run_tap(void *engines)
{
	crag_thread_step_aside("crag-tap");
	crag_engines_serve_tap(engines);
	return NULL;
}

int
crag_control_start(struct crag_control *control)
{
	int err = pthread_create(&control->threads[0], NULL, run_tap, control->device->engines);

	control->thread_count += !err;
	err = err ?: pthread_create(&control->threads[1], NULL, run_control, control);
	control->thread_count += !err;
	if (err)
		crag_log("cannot start a thread (%s): raise the limit with ulimit -u",
			 strerror(err));
	return -err;
}

void
crag_control_stop(struct crag_control *control)
{
	eventfd_write(control->stop.fd, 1);
}

void
crag_control_join(struct crag_control *control)
{
	while (control->thread_count)
		pthread_join(control->threads[--control->thread_count], NULL);
}

static int
open_sources(struct crag_control *control)
{
	const struct itimerspec tick = {.it_interval.tv_nsec = TICK_NS,
					.it_value.tv_nsec = TICK_NS};
	const int loop = control->device->loop;
	sigset_t signals;
	int err;

	crag_stop_signals(&signals);
	if (crag_reload_is_enabled())
		sigdelset(&signals, SIGHUP);
	if ((err = crag_source_open(loop, &control->signals, signalfd(-1, &signals, SFD_CLOEXEC),
				    on_signal)) ||
	    (err = crag_source_open(loop, &control->stop, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				    on_stop)) ||
	    (err = crag_source_open(loop, &control->tick,
				    timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
				    on_tick)))
		return err;
	return timerfd_settime(control->tick.fd, 0, &tick, NULL) ? -errno : 0;
}

int
crag_control_open(struct crag_control *control, const struct crag_config *config,
		  const struct crag_plan *plan)
{
	struct crag_device *device =
		crag_device_create(config, plan, crag_successor_heritage(plan->number), modules);

	*control = (struct crag_control){.device = device};
	if (!device)
		return -ENOMEM;

	int err = crag_sessions_open(device) ?: crag_device_open(device);

	if (err)
		return err;
	err = open_sources(control);
	CRAG_MODULE_FOREACH(module, device)
		if (!err && module->open)
			err = module->open(device);
	if (err)
		crag_log("cannot start %s (%s): free some memory, or raise the limit of open files",
			 device->name, strerror(-err));
	else if (crag_config_informs(config) && !device->heritage)
		crag_log("%s is on %s (%s) with link MTU %u, %u engine%s and %u queue%s; clients "
			 "use %s",
			 device->name, device->port.name, device->port.driver, device->port.mtu,
			 plan->lcore_count, plan->lcore_count == 1 ? "" : "s", device->port.queues,
			 device->port.queues == 1 ? "" : "s", device->sessions->socket_path);
	return err;
}

void
crag_control_close(struct crag_control *control)
{
	struct crag_device *device = control->device;

	if (!device)
		return;
	crag_source_close(device->loop, &control->signals);
	crag_source_close(device->loop, &control->stop);
	crag_source_close(device->loop, &control->tick);
	for (size_t i = RTE_DIM(modules) - 1; i--;)
		if (modules[i]->close)
			modules[i]->close(device);
	crag_device_destroy(device);
}
