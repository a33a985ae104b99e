/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An engine's sleep, and all that ends it.
 *
 * Whoever brings work stores it, fences, and looks at a flag. The engine sets its flags, fences,
 * and runs one more round. So either that round finds the work, or the other thread finds the flag.
 */
#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "datapath/engine/private.h"

/* While work can arrive without a wake-up, naps grow with the time since the last work. */
#define NAP_MIN_NS 20000
#define NAP_MAX_NS 8000000
/* Some drivers accept the calls for an interrupt that then never comes. */
#define INTERRUPT_DISTRUST_NS 50000000
#define NS_A_SECOND 1000000000

int
crag_sleep_open(struct crag_engine *engine)
{
	struct crag_sleep *sleep = &engine->sleep;

	engine->io.alarm = sleep->alarms = sleep->port.fd = -1;
	if (engine->all->config.idle != CRAG_IDLE_SLEEP)
		return 0;
	if (engine->io.has_queue)
		crag_wakeup_open(engine->all->config.port, engine->index, &sleep->port);
	engine->io.alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	sleep->alarms = epoll_create1(EPOLL_CLOEXEC);
	if (engine->io.alarm < 0 || sleep->alarms < 0 ||
	    epoll_ctl(sleep->alarms, EPOLL_CTL_ADD, engine->io.alarm,
		      &(struct epoll_event){.events = EPOLLIN | EPOLLET}))
		return -errno;
	return 0;
}

void
crag_sleep_close(struct crag_engine *engine)
{
	struct crag_sleep *sleep = &engine->sleep;

	crag_wakeup_close(&sleep->port);
	if (engine->io.alarm >= 0)
		close(engine->io.alarm);
	if (sleep->alarms >= 0)
		close(sleep->alarms);
}

/* Edge-triggered and never read, so nothing that a client does to its alarm can hold an engine. */
int
crag_sleep_watch_alarm(struct crag_engines *all, int alarm)
{
	for (unsigned int i = 0; i < all->io.count; i++)
		if (epoll_ctl(all->engine[i]->sleep.alarms, EPOLL_CTL_ADD, alarm,
			      &(struct epoll_event){.events = EPOLLIN | EPOLLET}))
			return -errno;
	return 0;
}

int
crag_engines_add_alarm(struct crag_engines *all, struct crag_bell_link *links, unsigned int count)
{
	int alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (alarm < 0)
		return -errno;

	int err = crag_sleep_watch_alarm(all, alarm);

	if (err) {
		close(alarm);
		return err;
	}
	for (unsigned int i = 0; i < count; i++)
		links[i].has_alarm = true;
	return alarm;
}

void
crag_engines_remove_alarm(struct crag_engines *all, int alarm)
{
	for (unsigned int i = 0; i < all->io.count; i++)
		epoll_ctl(all->engine[i]->sleep.alarms, EPOLL_CTL_DEL, alarm, NULL);
	close(alarm);
}

static bool
raise_flag(_Atomic uint32_t *flag)
{
	return !atomic_load_explicit(flag, memory_order_relaxed) && !atomic_exchange(flag, 1);
}

/* Returns whether anyone had not been told before the last round. */
static bool
announce(struct crag_engine *engine)
{
	bool news = raise_flag(&engine->io.asleep);
	struct crag_bell_link *link;

	LIST_FOREACH(link, &engine->bells, link)
		news |= raise_flag(&link->bell->asleep);
	news |= crag_worker_arm_watches(&engine->io.worker);
	news |= crag_wakeup_arm(&engine->sleep.port);
	atomic_thread_fence(memory_order_seq_cst);
	return news;
}

static bool
must_poll(const struct crag_engine *engine)
{
	const struct crag_bell_link *link;

	LIST_FOREACH(link, &engine->bells, link)
		if (!link->has_alarm)
			return true;
	return (engine->io.has_queue && !crag_wakeup_suffices(&engine->sleep.port)) ||
	       engine->io.to_wire.count || engine->io.to_self.count || engine->io.worker.runnable ||
	       !engine->io.has_buffers || !TAILQ_EMPTY(&engine->io.worker.relays.unclaimed) ||
	       !TAILQ_EMPTY(&engine->io.worker.relays.finished) ||
	       (!engine->index && engine->all->hook);
}

static uint64_t
longest_sleep(const struct crag_engine *engine, uint64_t now)
{
	uint64_t nap = (now - engine->idle.last_work) / 16;

	if (must_poll(engine))
		return nap < NAP_MIN_NS ? NAP_MIN_NS : nap > NAP_MAX_NS ? NAP_MAX_NS : nap;
	return engine->sleep.port.interrupt ? INTERRUPT_DISTRUST_NS : CRAG_NEVER;
}

static void
block(struct crag_sleep *sleep, uint64_t ns)
{
	struct pollfd fds[] = {{sleep->alarms, POLLIN, 0}, {sleep->port.fd, POLLIN, 0}};
	struct timespec limit = {(time_t)(ns / NS_A_SECOND), (long)(ns % NS_A_SECOND)};
	struct epoll_event rung[16];

	if (ppoll(fds, RTE_DIM(fds), ns == CRAG_NEVER ? NULL : &limit, NULL) <= 0)
		return;
	if (fds[0].revents)
		epoll_wait(sleep->alarms, rung, RTE_DIM(rung), 0);
	crag_wakeup_clear(&sleep->port, fds[1].revents);
}

void
crag_engine_sleep(struct crag_engine *engine)
{
	engine->sleep.announced = true;
	if (announce(engine) || engine->all->io.stopping)
		return;

	uint64_t due = crag_worker_pause(&engine->io.worker);
	uint64_t now = crag_clock_ns(CLOCK_MONOTONIC);
	uint64_t ns = longest_sleep(engine, now);

	if (due > now)
		block(&engine->sleep, due == CRAG_NEVER || ns < due - now ? ns : due - now);
	crag_worker_resume(&engine->io.worker, crag_clock_ns(CLOCK_MONOTONIC));
}

void
crag_engine_cancel_sleep(struct crag_engine *engine)
{
	struct crag_bell_link *link;

	engine->sleep.announced = false;
	engine->io.asleep = 0;
	LIST_FOREACH(link, &engine->bells, link)
		atomic_store_explicit(&link->bell->asleep, 0, memory_order_relaxed);
	crag_wakeup_disarm(&engine->sleep.port);
}

const char *
crag_engines_wakeup(const struct crag_engines *all, unsigned int index)
{
	const struct crag_engine *engine = all->engine[index];

	if (all->config.idle != CRAG_IDLE_SLEEP || !engine->io.has_queue)
		return NULL;
	return engine->sleep.port.fd < 0      ? "polling"
	       : engine->sleep.port.interrupt ? "interrupt"
					      : "socket";
}
