/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/cc/delay.h"

#include <sys/param.h>

#define PACKETS(count) ((uint64_t)(count)*CRAG_DELAY_SCALE)

#define LEAST PACKETS(2)
/* A shorter queue is no sign of congestion. */
#define QUEUE_NS 20000

/* An engine needs this many in flight to work in bursts, so light loss leaves them. */
#define LOSSY_FLOOR PACKETS(96)
/* Loss is judged once this many packets have been lost. Its rates are in 1024ths. */
#define JUDGED_LOSSES 24
#define HEAVY_LOSS 170
#define LEAST_RISE 10
/* Only so many packets from before the first loss count, or they would hide a sudden one. */
#define CLEAN_MEMORY 512u
#define NO_CEILING (UINT32_MAX / 2)

void
crag_delay_init(struct crag_delay_window *window, uint32_t packets)
{
	*window = (struct crag_delay_window){.size = PACKETS(packets), .ceiling = NO_CEILING};
}

static void
lower(uint32_t *least, uint32_t round_trip)
{
	if (!*least || round_trip < *least)
		*least = round_trip;
}

void
crag_delay_sample_base(struct crag_delay_window *window, uint32_t round_trip)
{
	lower(&window->base, round_trip);
	lower(&window->epoch_least, round_trip);
}

bool
crag_delay_sample(struct crag_delay_window *window, uint32_t round_trip, uint64_t now)
{
	if (!window->previous) {
		window->previous = round_trip;
		window->round_began = now;
	}
	crag_delay_sample_base(window, round_trip);
	lower(&window->least, round_trip);
	return (uint32_t)now - window->round_began >= window->least;
}

void
crag_delay_end_epoch(struct crag_delay_window *window)
{
	window->base = window->epoch_least ?: window->base;
	window->epoch_least = 0;
	window->congested = false;
}

void
crag_delay_count(struct crag_delay_window *window, uint32_t delivered, uint32_t lost)
{
	window->delivered = MIN(window->delivered + delivered,
				window->lost || lost ? UINT16_MAX : CLEAN_MEMORY);
	window->lost = MIN(window->lost + lost, UINT16_MAX);
	window->lossy |= !!lost;
	window->congested |= !!lost;
}

void
crag_delay_limit(struct crag_delay_window *window, uint32_t packets)
{
	window->size = MIN(window->size, PACKETS(packets));
}

/*
 * A buffer may overflow before its delay shows. So loss that has risen lowers the ceiling, and loss
 * that goes on all the same is noise. Heavy loss never is. Returns whether it is heavy.
 */
static bool
judge_loss(struct crag_delay_window *window)
{
	uint32_t lost = window->lost, total = window->delivered + lost;

	window->ceiling = MIN(window->ceiling + window->ceiling / 64 + PACKETS(1) / 2, NO_CEILING);
	if (lost < JUDGED_LOSSES)
		return false;

	uint32_t rate = lost * 1024 / total;
	bool risen = rate > window->noise * 3u / 2 + LEAST_RISE, was_cut = window->cut;

	window->cut = rate >= HEAVY_LOSS || (risen && !was_cut);
	if (window->cut) {
		uint64_t fitted = (uint64_t)window->size * window->delivered / total;

		window->ceiling =
			MAX(MAX(MIN(fitted, window->size - window->size / 8), window->size / 16),
			    LEAST);
	} else if (risen) {
		window->noise = rate;
		window->ceiling = MAX(window->ceiling, window->size + window->size / 4);
	} else if (rate < window->noise) {
		window->noise = (7 * window->noise + rate) / 8;
	}
	window->delivered = window->lost = 0;
	return rate >= HEAVY_LOSS;
}

/* Longer paths vary more, so an eighth of the base is not counted. */
static uint64_t
queue_delay(const struct crag_delay_window *window, uint64_t round_trip)
{
	return round_trip - MIN(round_trip, window->base + window->base / 8);
}

/*
 * Goes halfway to the packets that are on the wire, plus those that the QP may keep in the queue.
 * All QPs in one queue may keep the same number, and so they get the same rate.
 */
static uint64_t
next_size(const struct crag_delay_window *window, struct crag_delay_bounds bounds,
	  uint64_t round_trip)
{
	uint64_t size = window->size, most = size + size / 2;
	uint64_t delay = queue_delay(window, round_trip);
	uint64_t on_wire = size - size * delay / round_trip;
	uint64_t next = MIN((size + on_wire + PACKETS(bounds.backlog) / (delay + 1)) / 2, most);

	/* The buffer may be too shallow for that queue. */
	if (window->lossy)
		next = MIN(next, MAX((size + on_wire + on_wire / 2) / 2, LOSSY_FLOOR));
	return MAX(next, MIN(PACKETS(bounds.floor), most));
}

void
crag_delay_adjust(struct crag_delay_window *window, struct crag_delay_bounds bounds, uint64_t now)
{
	/* One late packet may have met a busy CPU. A queue delays them all. */
	uint64_t round_trip = MIN(window->least, window->previous), size = window->size;
	bool heavy = judge_loss(window);

	if (window->used) {
		size = next_size(window, bounds, round_trip);
		/* Nor does it grow, though, while the newest round trip speaks against that. */
		size = MIN(size, MAX(window->size, next_size(window, bounds, window->least)));
	}
	window->size = MAX(MIN(size, MIN(window->ceiling, PACKETS(bounds.most))), LEAST);
	window->queued = heavy || (window->used && queue_delay(window, round_trip) > QUEUE_NS);
	window->congested |= window->queued;
	window->previous = window->least;
	window->least = 0;
	window->round_began = now;
	window->used = window->lossy = false;
}
