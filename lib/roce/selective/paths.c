/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Spreads a congested QP's requests over many paths, by their UDP source port. A survey sends a
 * probe on each. The QP then uses those whose probes came soon, and straight to its peer's engine.
 * It leaves a path on which a later probe falls behind.
 */
#include "roce/selective/private.h"

#define SURVEY_INTERVAL_NS 32000000
/* A path that fell behind is tried again sooner. */
#define RETRY_ROUND_TRIPS 8
/* A QP that has not filled its window for this long returns to its one path. */
#define CALM_NS 1000000000

void
crag_paths_survey(struct crag_qp *qp)
{
	struct crag_paths *paths = &qp->sr.paths;
	uint64_t interval = paths->narrowed
				    ? RETRY_ROUND_TRIPS * (qp->req.round_trip + CRAG_SKEW_NS)
				    : SURVEY_INTERVAL_NS;

	if (!qp->worker->shared->congestion.multipath || qp->route.network == CRAG_NET_GRH ||
	    (paths->survey && qp->worker->now - paths->surveyed_at < interval))
		return;
	paths->surveyed_at = qp->worker->now;
	paths->answered_after = 0;
	paths->narrowed = false;
	paths->survey = paths->survey % UINT8_MAX + 1;
	paths->untried = CRAG_PATHS;
	qp->selective |= CRAG_SR_SPRAYING;
	CRAG_COUNT(qp->worker, sr_path_surveys);
	crag_qp_schedule(qp);
}

void
crag_paths_review(struct crag_qp *qp, bool busy)
{
	bool sprays = qp->selective & CRAG_SR_SPRAYING;

	/* On a shared core, a queue says nothing of the network. */
	if ((qp->sr.window.queued && qp->worker->sr.has_core) || (sprays && busy)) {
		crag_paths_survey(qp);
	} else if (sprays && qp->worker->now - qp->sr.paths.surveyed_at > CALM_NS) {
		qp->selective &= ~CRAG_SR_SPRAYING;
		qp->sr.paths.usable = 0;
	}
}

void
crag_paths_take_sack(struct crag_qp *qp, const struct crag_sack *sack)
{
	struct crag_paths *paths = &qp->sr.paths;
	uint64_t after = qp->worker->now - paths->surveyed_at + 1;

	if (!(qp->selective & CRAG_SR_SPRAYING) || sack->probe.survey != paths->survey)
		return;
	if (!paths->answered_after)
		paths->answered_after = after;
	if (!paths->usable && qp->sr.reorder_ns < CRAG_SKEW_NS)
		qp->sr.reorder_ns = CRAG_SKEW_NS;
	if (after - paths->answered_after <= CRAG_SKEW_NS)
		paths->usable = sack->paths;
	paths->narrowed |= !!(paths->usable & ~sack->paths);
	paths->usable &= sack->paths;
}

uint8_t
crag_paths_choose(struct crag_paths *paths)
{
	uint32_t later = paths->usable & ~(UINT32_MAX >> (CRAG_PATHS - 1 - paths->last));

	return paths->last = paths->usable ? __builtin_ctz(later ?: paths->usable) : 0;
}
