/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/memory/relay.h"

#include <stdlib.h>
#include <sys/socket.h>

/* After that many loads in vain an atomic claims its word first. */
#define UNCLAIMED_LOADS 1
/* The most jobs that look at a claim again in one round. */
#define RETRIES_A_ROUND 8

static void
end_first(struct crag_accesses *accesses)
{
	struct crag_access *access = STAILQ_FIRST(accesses);

	STAILQ_REMOVE_HEAD(accesses, link);
	if (access->holds_claim)
		access->claim->held = false;
	free(access);
}

void
crag_accesses_fail(struct crag_accesses *accesses)
{
	for (; !STAILQ_EMPTY(accesses); end_first(accesses))
		crag_fault_report(&STAILQ_FIRST(accesses)->on_fault);
}

void
crag_relays_init(struct crag_relays *relays, const struct crag_table *keys,
		 struct crag_atomic_locks *locks, struct crag_copier *copier, unsigned int engine)
{
	*relays = (struct crag_relays){keys, locks, copier, .engine = engine};
	TAILQ_INIT(&relays->unclaimed);
	TAILQ_INIT(&relays->finished);
}

void
crag_relay_init(struct crag_relay *relay, struct crag_relay_ring *ring, int socket)
{
	*relay = (struct crag_relay){.ring = ring, .socket = socket, .epoch = UINT64_MAX};
	TAILQ_INIT(&relay->submitted);
	TAILQ_INIT(&relay->waiting);
}

/* Its region is NULL if that has gone. */
static struct crag_span
find(const struct crag_relays *relays, const struct crag_access *access)
{
	struct crag_keyed *keyed = crag_table_find(relays->keys, access->key >> CRAG_KEY_SHIFT);
	struct crag_region *region = keyed && !keyed->is_window ? (void *)keyed : NULL;

	return (struct crag_span){region && region->serial == access->serial ? region : NULL,
				  access->offset};
}

static struct crag_relay *
relay_of(const struct crag_relays *relays, const struct crag_region *region)
{
	return region && crag_region_is_relayed(region) ? &region->space->relays[relays->engine]
							: NULL;
}

/*
 * An atomic claims its word only for the store, and loads again if another has come between. So a
 * client that has been stopped seldom holds a claim. Returns whether the load may begin.
 */
static bool
begin_atomic(const struct crag_relays *relays, struct crag_access *access, struct crag_span span)
{
	access->lock = crag_atomic_lock_of(relays->locks, crag_span_addr(span));
	access->claim = crag_atomic_claim_of(span.region->space->claims, crag_span_addr(span));
	crag_lock(access->lock);

	bool may = access->holds_claim || !access->claim->held;

	if (may && access->loads >= UNCLAIMED_LOADS)
		access->claim->held = access->holds_claim = true;
	access->atomics = access->claim->atomics;
	crag_unlock(access->lock);
	return may;
}

/* Returns whether what the atomic has loaded is still the word's value, which it then stays. */
static bool
confirm_load(struct crag_access *access)
{
	struct crag_claim *claim = access->claim;

	crag_lock(access->lock);
	if (!claim->held && claim->atomics == access->atomics)
		claim->held = access->holds_claim = true;
	claim->atomics += access->holds_claim;
	crag_unlock(access->lock);
	access->loads++;
	return access->holds_claim;
}

/*
 * The copy that is being put together. The ring gets it when it is whole, and is never read back.
 */
struct submission {
	struct crag_relay *relay;
	struct crag_relay_copy copy;
};

static void
publish_copy(struct submission *submission)
{
	struct crag_relay *relay = submission->relay;

	if (submission->copy.length)
		relay->ring->copies[relay->produced++ % CRAG_RELAY_COPIES] = submission->copy;
}

/* Returns false if the ring has no room. */
static bool
add_access(struct submission *submission, struct crag_access *access, struct crag_span span)
{
	struct crag_relay *relay = submission->relay;
	struct crag_relay_copy *copy = &submission->copy;
	uint8_t flags = access->kind == CRAG_ACCESS_STORE ? CRAG_RELAY_STORE : 0;
	uint32_t place = relay->bytes_produced % CRAG_RELAY_BYTES;
	uint32_t skipped = place + access->length > CRAG_RELAY_BYTES ? CRAG_RELAY_BYTES - place : 0;
	uint32_t end = relay->bytes_produced + skipped + access->length;

	if (end - relay->bytes_consumed > CRAG_RELAY_BYTES ||
	    relay->produced - relay->consumed + 2 > CRAG_RELAY_COPIES)
		return false;
	place = skipped ? 0 : place;
	relay->bytes_produced = end;
	if (!copy->length || copy->tail || copy->tag != span.region->tag ||
	    (copy->flags & CRAG_RELAY_STORE) != flags || copy->offset + copy->length != place ||
	    copy->addr + copy->length != crag_span_addr(span)) {
		publish_copy(submission);
		*copy = (struct crag_relay_copy){span.region->tag, crag_span_addr(span), place,
						 .flags = flags |
							  (copy->length ? CRAG_RELAY_CHAINED : 0)};
	}
	access->copy = relay->produced;
	access->lead = copy->length;
	access->place = place;
	copy->length += access->length;
	copy->tail = access->last ? crag_last_word(crag_span_addr(span), access->length) : 0;
	if (flags)
		memcpy(relay->ring->bytes + place, access->bytes, access->length);
	return true;
}

/* Submits the job's first accesses, as far as they go to this relay and can fail together. */
static bool
submit(const struct crag_relays *relays, struct crag_relay *relay, struct crag_relay_job *job)
{
	const struct crag_access *first = STAILQ_FIRST(&job->accesses);
	struct submission submission = {.relay = relay};
	struct crag_access *access;

	STAILQ_FOREACH(access, &job->accesses, link) {
		struct crag_span span = find(relays, access);

		if (relay_of(relays, span.region) != relay ||
		    access->on_fault.fault != first->on_fault.fault ||
		    crag_fault_cancels(&access->on_fault) ||
		    (access != first && (access->kind == CRAG_ACCESS_ATOMIC || first->claim)) ||
		    !add_access(&submission, access, span))
			break;
		job->submitted++;
	}
	if (!job->submitted)
		return false;
	publish_copy(&submission);
	job->end = relay->produced;
	job->end_of_bytes = relay->bytes_produced;
	relay->ring->produced = relay->produced;
	if (relay->ring->asleep && atomic_exchange(&relay->ring->asleep, 0))
		send(relay->socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	return true;
}

static void
append(struct crag_relay_jobs *list, struct crag_relay_job *job)
{
	job->list = list;
	TAILQ_INSERT_TAIL(list, job, link);
}

static void
queue(struct crag_relays *relays, struct crag_relay *relay, struct crag_relay_job *job,
      bool has_waited)
{
	if (!relay->listed)
		LIST_INSERT_HEAD(&relays->busy, relay, link);
	relay->listed = true;
	if (job->epoch < relay->epoch)
		relay->epoch = job->epoch;
	job->list = &relay->waiting;
	if ((has_waited || TAILQ_EMPTY(&relay->waiting)) && submit(relays, relay, job))
		append(&relay->submitted, job);
	else if (has_waited)
		TAILQ_INSERT_HEAD(&relay->waiting, job, link);
	else
		append(&relay->waiting, job);
}

/* An access that was deferred only to keep its order. Returns false if its word is claimed. */
static bool
do_here(const struct crag_relays *relays, struct crag_relay_job *job, struct crag_span span)
{
	const struct crag_access *access = STAILQ_FIRST(&job->accesses);

	if (access->kind == CRAG_ACCESS_ATOMIC)
		return crag_span_try_atomic(relays->copier, relays->locks, span,
					    (const void *)access->bytes, &access->on_fault,
					    &job->before);
	crag_span_store(relays->copier, span, access->bytes, access->length, access->last,
			&access->on_fault);
	return true;
}

static void
advance(struct crag_relays *relays, struct crag_relay_job *job, bool has_waited)
{
	for (struct crag_access *access; (access = STAILQ_FIRST(&job->accesses));
	     end_first(&job->accesses)) {
		struct crag_span span = find(relays, access);
		struct crag_relay *relay = relay_of(relays, span.region);

		if (relay || !span.region)
			crag_copier_finish(relays->copier);
		if (job->cancelled || crag_fault_cancels(&access->on_fault))
			continue;
		if (!span.region) {
			crag_fault_report(&access->on_fault);
			continue;
		}
		if (relay &&
		    (access->kind != CRAG_ACCESS_ATOMIC || begin_atomic(relays, access, span))) {
			queue(relays, relay, job, has_waited);
			return;
		}
		if (relay || !do_here(relays, job, span)) {
			append(&relays->unclaimed, job);
			return;
		}
	}
	crag_copier_finish(relays->copier);
	append(&relays->finished, job);
}

void
crag_relays_start(struct crag_relays *relays, struct crag_relay_job *job)
{
	advance(relays, job, false);
}

void
crag_relays_cancel(struct crag_relays *relays, struct crag_relay_job *job)
{
	struct crag_accesses submitted = STAILQ_HEAD_INITIALIZER(submitted);

	for (uint32_t i = 0; i < job->submitted; i++) {
		struct crag_access *access = STAILQ_FIRST(&job->accesses);

		STAILQ_REMOVE_HEAD(&job->accesses, link);
		STAILQ_INSERT_TAIL(&submitted, access, link);
	}
	while (!STAILQ_EMPTY(&job->accesses))
		end_first(&job->accesses);
	STAILQ_CONCAT(&job->accesses, &submitted);
	if (!job->submitted) {
		TAILQ_REMOVE(job->list, job, link);
		append(&relays->finished, job);
	}
}

/* Returns whether the atomic goes on: as a store, or to load again. */
static bool
take_operand(struct crag_relay_job *job, struct crag_access *access, const uint8_t *loaded)
{
	uint64_t after;

	if (!confirm_load(access))
		return true;
	memcpy(&job->before, loaded, sizeof(job->before));
	if (!crag_atomic_outcome((const void *)access->bytes, job->before, &after))
		return false;
	memcpy(access->bytes, &after, sizeof(after));
	access->kind = CRAG_ACCESS_STORE;
	access->last = true;
	return true;
}

static void
take_answers(struct crag_relay *relay, struct crag_relay_job *job, bool answered)
{
	const struct crag_relay_ring *ring = relay->ring;

	for (; job->submitted; job->submitted--) {
		struct crag_access *access = STAILQ_FIRST(&job->accesses);
		const uint8_t *bytes = ring->bytes + access->place;
		uint32_t done = ring->copies[access->copy % CRAG_RELAY_COPIES].done;

		if (!job->cancelled) {
			if (!answered || done < access->lead + access->length)
				crag_fault_report(&access->on_fault);
			else if (access->kind == CRAG_ACCESS_LOAD)
				memcpy(access->to, bytes, access->length);
			else if (access->kind == CRAG_ACCESS_ATOMIC &&
				 take_operand(job, access, bytes))
				continue;
		}
		end_first(&job->accesses);
	}
	relay->consumed = job->end;
	relay->bytes_consumed = job->end_of_bytes;
}

static uint64_t
oldest_epoch(const struct crag_relay_jobs *jobs, uint64_t oldest)
{
	const struct crag_relay_job *job;

	TAILQ_FOREACH(job, jobs, link)
		oldest = job->epoch < oldest ? job->epoch : oldest;
	return oldest;
}

static void
poll_relay(struct crag_relays *relays, struct crag_relay *relay, bool closing)
{
	uint32_t consumed = relay->ring->consumed, produced = relay->produced;
	struct crag_relay_job *job;
	bool answered = false;

	/* The client writes `consumed`, so it must not pass what this very call submits. */
	while ((job = TAILQ_FIRST(&relay->submitted)) &&
	       (closing ||
		((int32_t)(consumed - job->end) >= 0 && (int32_t)(produced - job->end) >= 0))) {
		TAILQ_REMOVE(&relay->submitted, job, link);
		answered = true;
		take_answers(relay, job, !closing);
		advance(relays, job, false);
	}
	if (!answered && job)
		return;
	while ((job = TAILQ_FIRST(&relay->waiting))) {
		TAILQ_REMOVE(&relay->waiting, job, link);
		advance(relays, job, true);
		if (TAILQ_FIRST(&relay->waiting) == job)
			break;
	}
	relay->epoch = oldest_epoch(&relay->waiting, oldest_epoch(&relay->submitted, UINT64_MAX));
	if (TAILQ_EMPTY(&relay->submitted) && TAILQ_EMPTY(&relay->waiting)) {
		LIST_REMOVE(relay, link);
		relay->listed = false;
	}
}

void
crag_relays_poll(struct crag_relays *relays)
{
	for (struct crag_relay *relay = LIST_FIRST(&relays->busy), *next; relay; relay = next) {
		next = LIST_NEXT(relay, link);
		poll_relay(relays, relay, false);
	}
	for (int n = 0; n < RETRIES_A_ROUND && !TAILQ_EMPTY(&relays->unclaimed); n++) {
		struct crag_relay_job *job = TAILQ_FIRST(&relays->unclaimed);

		TAILQ_REMOVE(&relays->unclaimed, job, link);
		advance(relays, job, false);
	}
}

void
crag_relay_close(struct crag_relays *relays, struct crag_relay *relay)
{
	if (relay->listed)
		poll_relay(relays, relay, true);
}
