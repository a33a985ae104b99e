/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/cc/rate.h"

#include <sys/param.h>

#define ALPHA_MAX UINT16_MAX
/* Smaller cuts come too late: the queue grows until all is marked, and then all cut too far. */
#define ALPHA_LEAST (ALPHA_MAX / 4)
/* Alpha moves by these shares of the way: to 1 at a cut, and to 0 in a period without one. */
#define ALPHA_RISE 16
#define ALPHA_FALL 8

/* In the nth calm period the target grows by the step, and by n times this share of itself. */
#define ACCELERATION 4096
/* Many slow QPs fit on one link, so a step is no more than this share of the target. */
#define LARGEST_STEP 16

#define PACKET_BYTES 4096

/* For how many periods after a cut the bytes sent since tell what the QP needs. */
#define RECENT_PERIODS 32

/* A period without CNPs counts only if a packet could leave in it and reach the queue. */
static uint64_t
period_of(const struct crag_rate *rate, const struct crag_rate_config *config)
{
	uint64_t packet = PACKET_BYTES * CRAG_NS_PER_BYTE_AT_1_KBPS / rate->current;

	return MAX(packet, MAX(config->period_ns, rate->round_trip / 4));
}

void
crag_rate_recover(struct crag_rate *rate, const struct crag_rate_config *config, uint64_t now)
{
	uint32_t line = config->line;

	/* The steps grow, so this ends within 400 periods however long the QP was idle. */
	while (rate->current && now - rate->since >= period_of(rate, config)) {
		uint64_t target = rate->target;

		rate->since += period_of(rate, config);
		rate->alpha -= rate->alpha / ALPHA_FALL;
		if (rate->calm++)
			target += MIN(config->step, target / LARGEST_STEP) +
				  target * rate->calm / ACCELERATION;
		rate->target = MIN(target, line);
		rate->current = ((uint64_t)rate->current + rate->target + 1) / 2;
		if (rate->current >= line - line / 64)
			rate->current = 0;
	}
}

/* Cutting a rate that a full window keeps the QP from using would change nothing on the wire. */
static void
shed_unused(struct crag_rate *rate, uint64_t now)
{
	uint64_t ample = rate->bytes * CRAG_NS_PER_BYTE_AT_1_KBPS / (now - rate->cut_at) * 3 / 2;

	if (ample < rate->current)
		rate->current = MAX(ample, rate->current / 4);
}

static void
cut(struct crag_rate *rate, const struct crag_rate_config *config, uint64_t now)
{
	rate->alpha = MAX(rate->alpha, ALPHA_LEAST);
	rate->target = rate->current;
	rate->current -= (uint64_t)rate->current * rate->alpha / ALPHA_MAX / 2;
	if (rate->current < config->least)
		rate->current = rate->target = config->least;
	rate->alpha += (ALPHA_MAX - rate->alpha) / ALPHA_RISE;
	rate->bytes = 0;
	rate->cut_at = now;
}

/*
 * More CNPs than frames sent means that the queue is shrinking. The margin of a quarter is for a QP
 * whose whole window stands in the queue, which sees about as many of each.
 */
static bool
queue_drains(const struct crag_rate *rate, uint32_t frames)
{
	uint64_t sent = frames - rate->frames;

	return rate->cnps > sent + sent / 4;
}

void
crag_rate_notify(struct crag_rate *rate, const struct crag_rate_config *config, uint32_t frames,
		 uint64_t now)
{
	crag_rate_recover(rate, config, now);
	rate->cnps++;
	if (!rate->current) {
		*rate = (struct crag_rate){.current = config->line, .alpha = ALPHA_MAX};
		cut(rate, config, now);
	} else if (!rate->calm) {
		/* The marks of one period are one sign of congestion, however many they are. */
		return;
	} else if (!queue_drains(rate, frames)) {
		if (rate->calm < RECENT_PERIODS)
			shed_unused(rate, now);
		cut(rate, config, now);
	}
	rate->frames = frames;
	rate->cnps = 0;
	rate->calm = 0;
	rate->since = now;
}
