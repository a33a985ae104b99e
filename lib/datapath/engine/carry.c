/* SPDX-License-Identifier: BSD-3-Clause */
/* Holds the engines for a restart, and carries what they have that is no QP's. */
#include <string.h>
#include <sys/eventfd.h>

#include "datapath/engine/private.h"
#include "datapath/raw/raw.h"
#include "roce/sched/carry.h"

CRAG_LAYOUT(crag_bell_link, CRAG_ZERO(crag_bell_link, link), CRAG_LINK(crag_bell_link, bell));

static CRAG_LAYOUT(crag_cm_datagram);
static CRAG_LAYOUT_IN_PARTS(crag_engines, "config hook engine io control_counters",
			    CRAG_VALUE(crag_engines, mad_psn),
			    CRAG_VALUE(crag_engines, held_since));
static CRAG_LAYOUT_IN_PARTS(crag_engine,
			    "all index lcore bells busy_ns idle hand_over sleep call io");
/* Frames that are on their way to the wire are lost. */
static CRAG_LAYOUT_IN_PARTS(crag_io, "device index has_queue long_bursts cold inbox outbox "
				     "recorder tx_buffers has_buffers chain to_wire "
				     "to_self stalled_since asleep alarm worker held");

struct hold {
	struct crag_engines *all;
	int (*function)(void *);
	void *argument;
};

/* Receiving makes no new frames, so this ends. Each engine gets its queue back as it is released.
 */
static void
deliver_local_frames(struct crag_engines *all)
{
	for (bool worked = true; worked;) {
		worked = false;
		for (unsigned int i = 0; i < all->io.count; i++) {
			all->io.io[i]->has_queue = false;
			worked |= crag_io_receive(all->io.io[i]);
		}
	}
}

static void
go_on(void *engines)
{
	struct crag_engines *all = engines;
	uint64_t pause = crag_clock_ns(CLOCK_MONOTONIC) - all->held_since;

	for (unsigned int i = 0; i < all->io.count; i++)
		crag_worker_postpone(&all->io.io[i]->worker, pause);
	all->io.held = false;
	eventfd_write(all->io.tap_wake, 1);
}

static int
hold(void *argument)
{
	const struct hold *hold = argument;

	hold->all->io.held = true;
	hold->all->held_since = crag_clock_ns(CLOCK_MONOTONIC);
	deliver_local_frames(hold->all);

	int err = hold->function(hold->argument);

	go_on(hold->all);
	return err;
}

int
crag_engines_hold(struct crag_engines *all, int (*function)(void *), void *argument)
{
	crag_engines_flush(all);
	return crag_engines_change_port(all, hold, &(struct hold){all, function, argument});
}

/* The predecessor puts each back, in case it has to go on. */
static void
carry_mads(struct crag_image *image, struct crag_io_device *io)
{
	for (uint64_t left = crag_carry_fact(image, rte_ring_count(io->mads)); left; left--) {
		struct crag_cm_datagram datagram;

		if (!crag_image_loads(image))
			crag_io_next_mad(io, &datagram);
		crag_carry_bytes(image, &datagram, crag_cm_datagram_layout.size);
		crag_io_queue_mad(io, &datagram);
	}
}

/* What the page says of the engines was true of the predecessor's. */
static void
clear_page(void *device_page)
{
	struct crag_device_page *page = device_page;

	page->shared_cores = 0;
	page->hand_over_cpu = 0;
	for (unsigned int i = 0; i < CRAG_CPU_SLOTS; i++)
		atomic_store_explicit(&page->busy_engines[i], 0, memory_order_relaxed);
}

void
crag_engines_carry(struct crag_image *image, struct crag_engines *all)
{
	struct crag_shared *shared = all->config.shared;
	unsigned int count = crag_carry_fact(image, all->io.count);

	crag_carry_at(image, &crag_engines_layout, all);
	crag_shared_carry(image, shared);
	crag_takers_carry(image);
	crag_raw_carry(image);
	crag_counters_carry(image, &all->control_counters);
	crag_counters_carry(image, &all->io.tap_counters);
	carry_mads(image, &all->io);
	for (unsigned int i = 0; i < count; i++) {
		struct crag_engine *engine = all->engine[crag_heir_of(shared, i)];
		uint64_t busy_ns = crag_carry_fact(image, engine->busy_ns);

		crag_carry_at(image, &crag_engine_layout, engine);
		crag_carry_at(image, &crag_io_layout, &engine->io);
		if (crag_image_loads(image)) {
			engine->busy_ns += busy_ns;
			crag_wheel_skip(&engine->io.worker.wheel, all->held_since);
		}
	}
	crag_image_at_commit(image, clear_page, all->config.page);
	crag_image_at_commit(image, go_on, all);
}

int
crag_engines_adopt_bells(struct crag_engines *all, struct crag_bell_link *links, unsigned int count,
			 int alarm)
{
	for (unsigned int i = 0; i < count; i++)
		LIST_INSERT_HEAD(&all->engine[links[i].engine]->bells, &links[i], link);
	return links->has_alarm && all->io.sleeps ? crag_sleep_watch_alarm(all, alarm) : 0;
}
