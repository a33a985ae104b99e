/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/rate.h"

#define ALPHA_MAX UINT16_MAX
/* Smaller cuts come too late: the queue grows until all is marked, and then all cut too far. */
#define ALPHA_LEAST (ALPHA_MAX / 4)
/* Alpha moves by these shares of the way: to 1 at a cut, and to 0 in a period without one. */
#define ALPHA_RISE 16
#define ALPHA_FALL 8

/* In the nth calm period the target grows by the step, and by n times this share of itself. */
#define ACCELERATION 4096

/* For how many periods after a cut the bytes sent since tell what the QP needs. */
#define RECENT_PERIODS 32

void
crag_rate_recover(struct crag_rate *rate, const struct crag_rate_config *config, uint64_t now)
{
	uint32_t line = config->line;

	/* The steps grow, so this ends within 400 periods however long the QP was idle. */
	for (; rate->current && now - rate->since >= config->period_ns;
	     rate->since += config->period_ns) {
		uint64_t target = rate->target;

		rate->alpha -= rate->alpha / ALPHA_FALL;
		if (rate->calm++)
			target += config->step + target * rate->calm / ACCELERATION;
		rate->target = target < line ? target : line;
		rate->current = ((uint64_t)rate->current + rate->target + 1) / 2;
		if (rate->current >= line - line / 64)
			rate->current = 0;
	}
}

/* Cutting a rate that a full window keeps the QP from using would change nothing on the wire. */
static void
shed_unused(struct crag_rate *rate, uint64_t ns)
{
	uint64_t ample = rate->sent * CRAG_NS_PER_BYTE_AT_1_KBPS / ns * 3 / 2;

	if (ample < rate->current)
		rate->current = ample > rate->current / 4 ? ample : rate->current / 4;
}

void
crag_rate_cut(struct crag_rate *rate, const struct crag_rate_config *config, uint64_t now)
{
	crag_rate_recover(rate, config, now);
	/* The marks of one period are one sign of congestion, however many CNPs they bring. */
	if (rate->current && !rate->calm)
		return;
	if (!rate->current)
		*rate = (struct crag_rate){.current = config->line, .alpha = ALPHA_MAX};
	else if (rate->calm < RECENT_PERIODS)
		shed_unused(rate, now - rate->since + (uint64_t)rate->calm * config->period_ns);
	if (rate->alpha < ALPHA_LEAST)
		rate->alpha = ALPHA_LEAST;
	rate->target = rate->current;
	rate->current -= (uint64_t)rate->current * rate->alpha / ALPHA_MAX / 2;
	if (rate->current < config->least)
		rate->current = rate->target = config->least;
	rate->alpha += (ALPHA_MAX - rate->alpha) / ALPHA_RISE;
	rate->calm = 0;
	rate->sent = 0;
	rate->since = now;
}
