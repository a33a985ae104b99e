/* SPDX-License-Identifier: BSD-3-Clause */
/* The lcore loop, and how the control thread reaches into it. */
#include <errno.h>
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_launch.h>
#include <rte_lcore.h>
#include <rte_malloc.h>

#include "datapath/engine/private.h"
#include "roce/selective/selective.h"

static void
futex(_Atomic uint32_t *word, int operation, uint32_t value)
{
	syscall(SYS_futex, word, operation, value, NULL);
}

static bool
serve_call(struct crag_engine *engine)
{
	if (!atomic_load_explicit(&engine->call.posted, memory_order_acquire))
		return false;
	engine->call.result = engine->call.function(engine->call.argument);
	crag_idle_reconsider(&engine->idle);
	engine->call.posted = 0;
	futex(&engine->call.posted, FUTEX_WAKE_PRIVATE, 1);
	return true;
}

static int
run_engine(void *argument)
{
	struct crag_engine *engine = argument;
	struct crag_engines *all = engine->all;
	struct crag_bell_link *link;
	uint64_t busy_since = 0;

	crag_idle_init(&engine->idle, all->config.idle, all->config.page, engine->index,
		       &engine->call.posted);
	/* With more, a completion could come from an engine that the poller is not waiting for. */
	engine->hand_over.page = all->io.count == 1 ? all->config.page : NULL;
	while (!atomic_load_explicit(&all->io.stopping, memory_order_relaxed)) {
		uint64_t now = crag_clock_read(&engine->idle.clock);

		if (busy_since)
			crag_add_alone(&engine->busy_ns, now - busy_since);
		crag_worker_begin(&engine->io.worker, now);
		engine->io.worker.sr.has_core =
			atomic_load_explicit(&engine->idle.mode, memory_order_relaxed) ==
			CRAG_IDLE_SPIN;

		bool worked = crag_io_receive(&engine->io), waiting = false;
		struct crag_hook *hook = engine->index ? NULL : all->hook;

		if (hook)
			worked |= hook->run(hook, now);
		LIST_FOREACH(link, &engine->bells, link) {
			crag_worker_doorbell(&engine->io.worker, link->bell);
			waiting |= atomic_load_explicit(&link->bell->waiting,
							memory_order_relaxed) == CRAG_POLLER_WAITS;
		}
		worked |= crag_io_transmit(&engine->io);
		worked |= serve_call(engine);
		busy_since = worked ? now : 0;

		enum crag_pollers pollers = CRAG_POLLERS_NONE;

		if (!engine->io.worker.sr.has_core || engine->hand_over.asked ||
		    engine->hand_over.closing)
			pollers = crag_hand_over_round(
				&engine->hand_over, &engine->io.worker, &engine->bells, worked,
				waiting, engine->idle.busy || engine->idle.mode == CRAG_IDLE_NAP);
		engine->idle.woken = engine->hand_over.woken;
		if (crag_idle_round(&engine->idle, now, worked, pollers, &engine->io.worker))
			crag_engine_sleep(engine);
		else if (unlikely(engine->sleep.announced))
			crag_engine_cancel_sleep(engine);
	}
	crag_hand_over_end(&engine->hand_over, &engine->bells);
	return 0;
}

void
crag_engines_launch(struct crag_engines *all)
{
	for (unsigned int i = 0; i < all->io.count; i++)
		if (all->engine[i]->lcore != rte_get_main_lcore())
			rte_eal_remote_launch(run_engine, all->engine[i], all->engine[i]->lcore);
}

void
crag_engines_run(struct crag_engines *all)
{
	for (unsigned int i = 0; i < all->io.count; i++)
		if (all->engine[i]->lcore == rte_get_main_lcore())
			run_engine(all->engine[i]);
}

void
crag_engines_serve_tap(struct crag_engines *all)
{
	if (all->io.tap >= 0)
		crag_io_serve_tap(&all->io);
}

void
crag_engines_stop(struct crag_engines *all)
{
	all->io.stopping = true;
	eventfd_write(all->io.tap_wake, 1);
	for (unsigned int i = 0; i < all->io.count; i++)
		crag_io_wake(&all->io, i);
}

int
crag_engines_call(struct crag_engines *all, unsigned int index, int (*function)(void *),
		  void *argument)
{
	struct crag_engine *engine = all->engine[index];

	engine->call.function = function;
	engine->call.argument = argument;
	engine->call.posted = 1;
	futex(&engine->call.posted, FUTEX_WAKE_PRIVATE, 1);
	crag_io_wake(&all->io, index);
	while (engine->call.posted)
		futex(&engine->call.posted, FUTEX_WAIT_PRIVATE, 1);
	return engine->call.result;
}

static int
do_nothing(void *argument)
{
	(void)argument;
	return 0;
}

void
crag_engines_wait(struct crag_engines *all)
{
	for (unsigned int i = 0; i < all->io.count; i++)
		crag_engines_call(all, i, do_nothing, NULL);
}

struct bell_change {
	struct crag_engine *engine;
	struct crag_bell_link *link;
};

static int
add_bell(void *argument)
{
	struct bell_change *change = argument;

	LIST_INSERT_HEAD(&change->engine->bells, change->link, link);
	return 0;
}

static int
remove_bell(void *argument)
{
	struct crag_bell_link *link = argument;

	LIST_REMOVE(link, link);
	return 0;
}

void
crag_engines_add_bell(struct crag_engines *all, struct crag_bell_link *link)
{
	crag_engines_call(all, link->engine, add_bell,
			  &(struct bell_change){all->engine[link->engine], link});
}

void
crag_engines_remove_bell(struct crag_engines *all, struct crag_bell_link *link)
{
	crag_engines_call(all, link->engine, remove_bell, link);
}

void
crag_engines_set_hook(struct crag_engines *all, struct crag_hook *hook)
{
	all->hook = hook;
	crag_io_wake(&all->io, 0);
}

uint64_t
crag_engines_counter(const struct crag_engines *all, enum crag_counter which)
{
	uint64_t sum = all->io.tap_counters.value[which] + all->control_counters.value[which];

	for (unsigned int i = 0; i < all->io.count; i++)
		sum += all->engine[i]->io.worker.counters.value[which];
	return sum;
}

unsigned int
crag_engines_lcore(const struct crag_engines *all, unsigned int index)
{
	return all->engine[index]->lcore;
}

enum crag_idle_mode
crag_engines_idle_mode(const struct crag_engines *all, unsigned int index)
{
	return all->engine[index]->idle.mode;
}

unsigned int
crag_engines_buffers(unsigned int count)
{
	unsigned int each = CRAG_OUTBOX_SIZE + 2 * CRAG_BACKLOG_SIZE + 2 * CRAG_BURST;

	return CRAG_KERNEL_QUEUE_SIZE + 3 * CRAG_TAP_BATCH + CRAG_HELD_BUFFERS +
	       count * (each + (count > 1 ? CRAG_INBOX_SIZE : 0));
}

/*
 * The lcore makes the name one that no other device has. No producer ever waits for another: in
 * the default mode, engines that share a CPU would spin in turn for one that was preempted.
 */
static struct rte_ring *
make_ring(const char *name, unsigned int lcore, size_t each, unsigned int size, int socket)
{
	char full[RTE_RING_NAMESIZE];

	snprintf(full, sizeof(full), "crag_%s_%u", name, lcore);

	struct rte_ring *ring = rte_ring_create_elem(full, (unsigned int)each, size, socket,
						     RING_F_MP_RTS_ENQ | RING_F_SC_DEQ);

	if (ring)
		rte_ring_set_prod_htd_max(ring, size);
	return ring;
}

static int
add_engine(struct crag_engines *all, unsigned int lcore)
{
	int socket = (int)rte_lcore_to_socket_id(lcore);
	struct crag_engine *engine =
		rte_zmalloc_socket(NULL, sizeof(*engine), CRAG_CACHE_LINE, socket);

	if (!engine) {
		socket = SOCKET_ID_ANY;
		engine = rte_zmalloc(NULL, sizeof(*engine), CRAG_CACHE_LINE);
	}
	if (!engine)
		return -ENOMEM;
	engine->all = all;
	engine->io.device = &all->io;
	engine->io.index = engine->index = all->io.count++;
	engine->lcore = lcore;
	engine->io.has_queue = engine->index < all->config.port->queues;
	engine->io.inbox = make_ring("inbox", lcore, sizeof(void *), CRAG_INBOX_SIZE, socket);
	engine->io.outbox = make_ring("outbox", lcore, sizeof(void *), CRAG_OUTBOX_SIZE, socket);
	all->engine[engine->index] = engine;
	all->io.io[engine->index] = &engine->io;
	crag_worker_init(&engine->io.worker, all->config.shared, crag_clock_ns(CLOCK_MONOTONIC));
	crag_selective_allow_buffers(&engine->io.worker, &crag_io_buffers, engine->io.held,
				     CRAG_HELD_BUFFERS / all->config.lcore_count);
	return crag_sleep_open(engine) ?: engine->io.inbox && engine->io.outbox ? 0 : -ENOMEM;
}

static void
stamp(uint64_t *device_ns, uint64_t *wall_ns)
{
	*device_ns = crag_clock_ns(CLOCK_MONOTONIC);
	*wall_ns = crag_clock_ns(CLOCK_REALTIME);
}

int
crag_engines_create(const struct crag_engines_config *config, struct crag_engines **engines)
{
	struct crag_engines *all = rte_zmalloc(NULL, sizeof(*all), CRAG_CACHE_LINE);

	if (!all)
		return -ENOMEM;
	all->config = *config;
	all->io.port = config->port;
	all->io.tap = config->tap;
	all->io.sleeps = config->idle == CRAG_IDLE_SLEEP;
	all->io.tap_wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	all->io.to_kernel = make_ring("kernel", config->lcores[0], sizeof(void *),
				      CRAG_KERNEL_QUEUE_SIZE, SOCKET_ID_ANY);
	all->io.mads_wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	all->io.mads = make_ring("mads", config->lcores[0], sizeof(struct crag_cm_datagram),
				 CRAG_MAD_QUEUE_SIZE, SOCKET_ID_ANY);
	config->shared->stamp = stamp;
	config->shared->link = (struct crag_link_offer){
		config->port->mtu, config->port->tso_buffers, config->port->tx_checksums};

	int err =
		all->io.tap_wake < 0 || !all->io.to_kernel || all->io.mads_wake < 0 || !all->io.mads
			? -ENOMEM
			: 0;

	for (unsigned int i = 0; i < config->lcore_count && !err; i++)
		err = add_engine(all, config->lcores[i]);
	if (err)
		crag_engines_destroy(all);
	else
		*engines = all;
	return err;
}

/* The buffers that the engines still hold go with the port's pool. */
void
crag_engines_destroy(struct crag_engines *all)
{
	for (unsigned int i = 0; i < all->io.count; i++) {
		crag_sleep_close(all->engine[i]);
		rte_ring_free(all->engine[i]->io.inbox);
		rte_ring_free(all->engine[i]->io.outbox);
		rte_free(all->engine[i]);
	}
	rte_ring_free(all->io.to_kernel);
	if (all->io.tap_wake >= 0)
		close(all->io.tap_wake);
	rte_ring_free(all->io.mads);
	if (all->io.mads_wake >= 0)
		close(all->io.mads_wake);
	rte_free(all);
}
