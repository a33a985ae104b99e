/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the files of this folder share. selective.c drives the two ends: sender.c with turn.c, and
 * receiver.c. The first uses the scoreboard, window.c, paths.c and probes.c, and the second
 * replays.c.
 */
#pragma once

#include "roce/core/runqueue.h"
#include "roce/selective/scoreboard.h"
#include "roce/selective/selective.h"

static inline bool
crag_burst_has_room(const struct crag_qp *qp)
{
	return qp->worker->burst.count < qp->worker->burst.room;
}

static inline void
crag_selective_show(struct crag_qp *qp)
{
	qp->agreed = qp->selective & (CRAG_SR_REQUESTER | CRAG_SR_RESPONDER);
}

/* Whether the QP sends long messages while another of its engine waits for single packets. */
static inline bool
crag_delays_waiter(const struct crag_qp *qp)
{
	const struct crag_selective_worker *worker = &qp->worker->sr;

	return worker->waiter != qp && worker->has_core && qp->worker->now < worker->waits_until &&
	       crag_sq_record(&qp->sq, qp->sq.retired)->length > crag_qp_mtu(qp);
}

/* sender.c */
extern const struct crag_scheme crag_selective_scheme;
void crag_sender_take_sack(struct crag_qp *qp, const struct crag_packet *packet);
/* For a response that is out of order, or of another generation. It checks the ICRC itself. */
void crag_sender_take_response(struct crag_qp *qp, const struct crag_packet *packet);

/* window.c: keeps the requester's window at what the delay allows. */
void crag_window_apply(struct crag_qp *qp);
void crag_window_measured(struct crag_qp *qp, uint64_t round_trip);
/* Call it when the QP's `epoch_end` has passed. It may pause the QP. */
void crag_window_end_epoch(struct crag_qp *qp);
/* Whether the QP must send nothing now. If so, its timer is set. */
bool crag_window_paused(struct crag_qp *qp);
/* After a turn in which a QP with CRAG_SR_NARROW has sent that many new PSNs. */
void crag_window_pace(struct crag_qp *qp, uint32_t packets);
/* The most frames of a turn, for a QP with CRAG_SR_SHORT_TURNS. */
unsigned int crag_window_turn(const struct crag_qp *qp);

/* By how much a usable path may be slower than the fastest. */
#define CRAG_SKEW_NS 100000

/* paths.c. The first begins a survey, unless the last was recent. */
void crag_paths_survey(struct crag_qp *qp);
/* At the end of a round trip. */
void crag_paths_review(struct crag_qp *qp, bool busy);
void crag_paths_take_sack(struct crag_qp *qp, const struct crag_sack *sack);
uint8_t crag_paths_choose(struct crag_paths *paths);

/* probes.c. The burst must have room. `survey` is 0, or names the survey that tries `path`. */
void crag_probe_send(struct crag_qp *qp, uint64_t hop, uint8_t survey, uint8_t path);
/* For a QP with CRAG_SR_OFFERING: sends an offer if one is due. */
void crag_offer_send(struct crag_qp *qp, uint64_t hop);

/* receiver.c. The second checks the ICRC itself. */
void crag_receiver_take_probe(struct crag_qp *qp, const struct crag_probe *probe, bool direct);
void crag_receiver_take_unexpected(struct crag_qp *qp, const struct crag_packet *packet);
void crag_receiver_send_sack(struct crag_qp *qp, uint64_t hop);

/* replays.c: repeats the responses that a duplicate request asks for. */
void crag_replays_ask(struct crag_qp *qp, uint32_t psn, uint32_t packets);
/* Sends until the burst holds `limit` frames. */
void crag_replays_run(struct crag_qp *qp, uint64_t hop, unsigned int limit);
/* The first PSN whose response has yet to be sent, or repeated. */
uint32_t crag_replays_served(const struct crag_qp *qp);
void crag_replays_free(struct crag_qp *qp);
void crag_replays_resume(struct crag_qp *qp);
