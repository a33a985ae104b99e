/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A frame meets loss, corruption, duplication, reordering, the queue with its marks, and then the
 * delay of its path.
 */
#include "impair/link.h"

#include <rte_mbuf.h>
#include <stdlib.h>

#include "impair/line.h"
#include "roce/wire/ecn.h"

/* A frame that is reordered waits for up to this many others, but no longer than this. */
#define REORDER_FRAMES 4
#define REORDER_NS 100000

#define PS_PER_NS 1000

/* There is one writer, so this needs no locked instruction. */
#define COUNT(link, name, n)                                                                       \
	__atomic_store_n(&(link)->counters.name, (link)->counters.name + (n), __ATOMIC_RELAXED)

struct crag_impair_link {
	struct crag_impair_config config;
	struct crag_impair_counters counters;
	uint64_t random;
	uint64_t loss, corrupt, duplicate, reorder; /* chances in 2^32 */

	/* The frame that others are overtaking. */
	struct {
		struct rte_mbuf *frame;
		uint64_t due;
		unsigned int path;
		unsigned int overtakers;
	} aside;

	double ps_per_byte;
	uint64_t busy_until; /* when the queue will be empty */
	uint64_t busy_ps;    /* what is left over of that, under a nanosecond */

	double ns_per_path;	       /* the step between the paths' delays */
	struct crag_impair_line *line; /* NULL if no frame is ever held */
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

static uint32_t
draw_below(struct crag_impair_link *link, uint32_t bound)
{
	return (uint64_t)draw(link) * bound >> 32;
}

static bool
happens(struct crag_impair_link *link, uint64_t chance)
{
	return chance && draw(link) < chance;
}

struct crag_impair_link *
crag_impair_link_new(const struct crag_impair_config *config, unsigned int index)
{
	struct crag_impair_link *link = calloc(1, sizeof(*link));

	if (!link)
		return NULL;
	if (crag_impair_holds(config) &&
	    !(link->line = crag_impair_line_new(config->paths, config->limit))) {
		free(link);
		return NULL;
	}
	link->config = *config;
	link->random = config->seed + ((uint64_t)index << 48);
	link->loss = (uint64_t)(config->loss * 0x1p32);
	link->corrupt = (uint64_t)(config->corrupt * 0x1p32);
	link->duplicate = (uint64_t)(config->duplicate * 0x1p32);
	link->reorder = (uint64_t)(config->reorder * 0x1p32);
	if (config->paths > 1)
		link->ns_per_path = (double)config->skew / (double)(config->paths - 1);
	link->ps_per_byte = config->rate ? 8e12 / (double)config->rate : 0;
	return link;
}

void
crag_impair_link_free(struct crag_impair_link *link)
{
	if (link->line)
		crag_impair_line_free(link->line);
	rte_pktmbuf_free(link->aside.frame);
	free(link);
}

static void
flip_bit(struct crag_impair_link *link, struct rte_mbuf *frame)
{
	uint32_t bit = draw_below(link, frame->pkt_len * 8), byte = bit / 8;

	/* What the NIC found out about the checksums no longer holds. */
	frame->ol_flags &= ~(RTE_MBUF_F_RX_IP_CKSUM_MASK | RTE_MBUF_F_RX_L4_CKSUM_MASK);
	for (; frame && byte >= frame->data_len; frame = frame->next)
		byte -= frame->data_len;
	if (!frame)
		return;
	rte_pktmbuf_mtod(frame, uint8_t *)[byte] ^= 1 << bit % 8;
	COUNT(link, corrupted, 1);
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
line_up(struct crag_impair_link *link, struct rte_mbuf *frame, unsigned int path, uint64_t now)
{
	const struct crag_impair_config *config = &link->config;

	if (crag_impair_line_full(link->line) ||
	    (config->rate && !wait_for_rate(link, frame, now))) {
		COUNT(link, overflowed, 1);
		rte_pktmbuf_free(frame);
		return;
	}

	uint64_t delay = config->delay + (uint64_t)(path * link->ns_per_path);

	crag_impair_line_add(link->line, path, frame,
			     (config->rate ? link->busy_until : now) + delay);
}

static void
release_aside(struct crag_impair_link *link, uint64_t now)
{
	line_up(link, link->aside.frame, link->aside.path, now);
	link->aside.frame = NULL;
}

static void
shuffle(struct crag_impair_link *link, struct rte_mbuf *frame, uint64_t now)
{
	/* Drawn for every frame, so that the time does not change what later frames draw. */
	unsigned int overtakers =
		happens(link, link->reorder) ? 1 + draw(link) % REORDER_FRAMES : 0;
	unsigned int path = link->ns_per_path > 0 ? draw_below(link, link->config.paths) : 0;

	if (overtakers && !link->aside.frame) {
		COUNT(link, reordered, 1);
		link->aside = (typeof(link->aside)){frame, now + REORDER_NS, path, overtakers};
		return;
	}
	line_up(link, frame, path, now);
	if (link->aside.frame && !--link->aside.overtakers)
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
			continue;
		}
		if (happens(link, link->corrupt))
			flip_bit(link, frames[i]);
		if (link->line)
			admit(link, frames[i], now);
		else
			frames[out++] = frames[i];
	}
	if (!link->line)
		return out;
	if (link->aside.frame && link->aside.due <= now)
		release_aside(link, now);
	return crag_impair_line_take(link->line, frames, room, now);
}

void
crag_impair_link_count(const struct crag_impair_link *link, struct crag_impair_counters *sum)
{
#define ADD(name) (sum->name += __atomic_load_n(&link->counters.name, __ATOMIC_RELAXED))
	ADD(received);
	ADD(lost);
	ADD(corrupted);
	ADD(duplicated);
	ADD(reordered);
	ADD(marked);
	ADD(overflowed);
#undef ADD
}
