/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/memory/carry.h"

CRAG_LAYOUT(crag_space, CRAG_LINK(crag_space, relays), CRAG_LINK(crag_space, claims),
	    CRAG_ZERO(crag_space, stalled_bytes));

CRAG_LAYOUT(crag_region, CRAG_LINK(crag_region, keyed.pd), CRAG_LINK(crag_region, direct),
	    CRAG_LINK(crag_region, bank), CRAG_LINK(crag_region, space),
	    CRAG_ZERO(crag_region, parts), CRAG_PART(crag_region, mapping, crag_mapping));

static CRAG_LAYOUT(crag_part, CRAG_LINK(crag_part, span.region));
CRAG_LAYOUT(crag_window, CRAG_LINK(crag_window, keyed.pd), CRAG_LINK(crag_window, region),
	    CRAG_LINK(crag_window, parts));

void
crag_window_carry(struct crag_image *image, struct crag_window *window)
{
	CRAG_CARRY_ARRAY(image, crag_part, window->parts, window->part_count, window->max_parts);
}

CRAG_LAYOUT(crag_relay, CRAG_LINK(crag_relay, ring), CRAG_FILE(crag_relay, socket),
	    CRAG_LINK(crag_relay, submitted), CRAG_LINK(crag_relay, waiting),
	    CRAG_ZERO(crag_relay, link));

/* A job that has finished keeps the links that it last had. */
CRAG_LAYOUT(crag_relay_job, CRAG_WEAK_LINK(crag_relay_job, link),
	    CRAG_WEAK_LINK(crag_relay_job, list), CRAG_LINK(crag_relay_job, accesses));

/* The accesses of a cancelled job outlast their QP and their frames. */
static CRAG_LAYOUT(crag_access, CRAG_LINK(crag_access, link),
		   CRAG_WEAK_LINK(crag_access, on_fault.fault), CRAG_WEAK_LINK(crag_access, to),
		   CRAG_LINK(crag_access, claim), CRAG_LINK(crag_access, lock));

static size_t
bytes_of(const struct crag_access *access)
{
	return access->kind == CRAG_ACCESS_ATOMIC  ? sizeof(struct crag_atomic)
	       : access->kind == CRAG_ACCESS_STORE ? access->length
						   : 0;
}

void
crag_relay_job_carry(struct crag_image *image, struct crag_relay_job *job)
{
	for (struct crag_access *access = STAILQ_FIRST(&job->accesses); access;
	     access = STAILQ_NEXT(access, link))
		access = CRAG_CARRY_WITH_TAIL(image, crag_access, access, bytes_of(access));
}

void
crag_relay_resume(struct crag_relays *relays, struct crag_relay *relay)
{
	if (relay->listed)
		LIST_INSERT_HEAD(&relays->busy, relay, link);
}

/* The lists of a relay have come whole. Those of an engine are made anew. */
void
crag_relay_job_resume(struct crag_relays *relays, struct crag_relay_job *job)
{
	if (job->list == &relays->unclaimed || job->list == &relays->finished)
		TAILQ_INSERT_TAIL(job->list, job, link);
}
