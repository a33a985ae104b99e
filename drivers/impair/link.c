/* SPDX-License-Identifier: BSD-3-Clause */
/* A frame meets loss, duplication, reordering, the queue with its marks, and then the delay. */
#include "impair/link.h"

#include <rte_mbuf.h>
#include <stdlib.h>

#include "roce/wire/ecn.h"

/* A frame that is reordered waits for up to this many others, but no longer than this. */
#define REORDER_FRAMES 4
#define REORDER_NS 100000

#define PS_PER_NS 1000

/* There is one writer, so this needs no locked instruction. */
#define COUNT(link, name, n)                                                                       \
	__atomic_store_n(&(link)->counters.name, (link)->counters.name + (n), __ATOMIC_RELAXED)

struct held {
	struct rte_mbuf *frame;
	uint64_t due;
};

struct crag_impair_link {
	struct crag_impair_config config;
	struct crag_impair_counters counters;
	uint64_t random;
	uint64_t loss, duplicate, reorder; /* chances in 2^32 */
	bool holds;

	struct held aside; /* the frame that others are overtaking */
	unsigned int overtakers;

	double ps_per_byte;
	uint64_t busy_until; /* when the queue will be empty */
	uint64_t busy_ps;    /* what is left over of that, under a nanosecond */

	unsigned int first, count;
	struct held line[];
};

/* SplitMix64. */
static uint32_t
draw(struct crag_impair_link *link)
{
	uint64_t z = link->random += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return (z ^ z >> 31) >> 32;
}

static bool
happens(struct crag_impair_link *link, uint64_t chance)
{
	return chance && draw(link) < chance;
}

struct crag_impair_link *
crag_impair_link_new(const struct crag_impair_config *config, unsigned int index)
{
	bool holds = crag_impair_holds(config);
	struct crag_impair_link *link =
		calloc(1, sizeof(*link) + (holds ? config->limit : 0) * sizeof(*link->line));

	if (!link)
		return NULL;
	link->config = *config;
	link->random = config->seed + ((uint64_t)index << 48);
	link->loss = (uint64_t)(config->loss * 0x1p32);
	link->duplicate = (uint64_t)(config->duplicate * 0x1p32);
	link->reorder = (uint64_t)(config->reorder * 0x1p32);
	link->holds = holds;
	link->ps_per_byte = config->rate ? 8e12 / (double)config->rate : 0;
	return link;
}

static struct rte_mbuf *
take_first(struct crag_impair_link *link)
{
	struct rte_mbuf *frame = link->line[link->first].frame;

	if (++link->first == link->config.limit)
		link->first = 0;
	link->count--;
	return frame;
}

void
crag_impair_link_free(struct crag_impair_link *link)
{
	while (link->count)
		rte_pktmbuf_free(take_first(link));
	rte_pktmbuf_free(link->aside.frame);
	free(link);
}

/* Returns false if the queue has no room for the frame. */
static bool
wait_for_rate(struct crag_impair_link *link, struct rte_mbuf *frame, uint64_t now)
{
	link->busy_until = RTE_MAX(link->busy_until, now);

	uint64_t waiting =
		(uint64_t)((double)(link->busy_until - now) * PS_PER_NS / link->ps_per_byte);

	if (waiting && waiting + frame->pkt_len > link->config.queue)
		return false;
	if (link->config.mark && waiting > link->config.mark &&
	    crag_ecn_mark(rte_pktmbuf_mtod(frame, uint8_t *), frame->data_len))
		COUNT(link, marked, 1);
	link->busy_ps += (uint64_t)(frame->pkt_len * link->ps_per_byte);
	link->busy_until += link->busy_ps / PS_PER_NS;
	link->busy_ps %= PS_PER_NS;
	return true;
}

static void
line_up(struct crag_impair_link *link, struct rte_mbuf *frame, uint64_t now)
{
	const struct crag_impair_config *config = &link->config;

	if (link->count == config->limit || (config->rate && !wait_for_rate(link, frame, now))) {
		COUNT(link, overflowed, 1);
		rte_pktmbuf_free(frame);
		return;
	}
	link->line[(link->first + link->count++) % config->limit] =
		(struct held){frame, (config->rate ? link->busy_until : now) + config->delay};
}

static void
release_aside(struct crag_impair_link *link, uint64_t now)
{
	line_up(link, link->aside.frame, now);
	link->aside.frame = NULL;
}

static void
shuffle(struct crag_impair_link *link, struct rte_mbuf *frame, uint64_t now)
{
	/* Drawn for every frame, so that the time does not change what later frames draw. */
	unsigned int overtakers =
		happens(link, link->reorder) ? 1 + draw(link) % REORDER_FRAMES : 0;

	if (overtakers && !link->aside.frame) {
		COUNT(link, reordered, 1);
		link->aside = (struct held){frame, now + REORDER_NS};
		link->overtakers = overtakers;
		return;
	}
	line_up(link, frame, now);
	if (link->aside.frame && !--link->overtakers)
		release_aside(link, now);
}

static void
admit(struct crag_impair_link *link, struct rte_mbuf *frame, uint64_t now)
{
	struct rte_mbuf *twin = happens(link, link->duplicate)
					? rte_pktmbuf_copy(frame, frame->pool, 0, UINT32_MAX)
					: NULL;

	shuffle(link, frame, now);
	if (twin) {
		COUNT(link, duplicated, 1);
		shuffle(link, twin, now);
	}
}

unsigned int
crag_impair_link_pass(struct crag_impair_link *link, struct rte_mbuf **frames, unsigned int count,
		      unsigned int room, uint64_t now)
{
	unsigned int out = 0;

	COUNT(link, received, count);
	for (unsigned int i = 0; i < count; i++) {
		if (happens(link, link->loss)) {
			COUNT(link, lost, 1);
			rte_pktmbuf_free(frames[i]);
		} else if (link->holds) {
			admit(link, frames[i], now);
		} else {
			frames[out++] = frames[i];
		}
	}
	if (link->aside.frame && link->aside.due <= now)
		release_aside(link, now);
	while (link->count && out < room && link->line[link->first].due <= now)
		frames[out++] = take_first(link);
	return out;
}

void
crag_impair_link_count(const struct crag_impair_link *link, struct crag_impair_counters *sum)
{
#define ADD(name) (sum->name += __atomic_load_n(&link->counters.name, __ATOMIC_RELAXED))
	ADD(received);
	ADD(lost);
	ADD(duplicated);
	ADD(reordered);
	ADD(marked);
	ADD(overflowed);
#undef ADD
}
