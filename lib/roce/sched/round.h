/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A worker's round. The worker is handed its clock and its packets, so it runs on an lcore and in
 * simulation alike. Only its engine may call these. A round is:
 *
 *   crag_worker_begin      the time
 *   crag_worker_receive    for each packet; the frames must last until...
 *   crag_worker_settle     finishes the copies, then publishes completions
 *   crag_worker_deliver_held  if any QP is in `sr.ready`
 *   crag_worker_doorbell   for each client
 *   crag_worker_transmit   runs the timers that are due, and fills `burst`
 *
 * Between rounds a worker holds no pointer that it found in a table, and no pending copy but those
 * of stalled QPs.
 */
#pragma once

#include "roce/core/watch.h"
#include "roce/wire/train.h"

void crag_worker_begin(struct crag_worker *worker, uint64_t now);

/*
 * Returns NULL once it has dealt with the packet, or else the worker that must be given it.
 * Of the packets for QP 1 it takes only the offers of selective repeat.
 * A multicast packet reaches only this worker's QPs: give it to every worker.
 */
struct crag_worker *crag_worker_receive(struct crag_worker *worker,
					const struct crag_packet *packet);

/*
 * Its tuned twin, which takes as many of a train's first packets as need no more than the usual
 * steps of an RC QP. That may be none. The rest are for crag_worker_receive.
 */
void crag_worker_receive_train(struct crag_worker *worker, struct crag_train *train);

void crag_worker_settle(struct crag_worker *worker);

/* Delivers early packets whose turn has come, and settles. Returns whether there were any. */
bool crag_worker_deliver_held(struct crag_worker *worker);

/* Adds to the burst, and finishes its frames. One whose egress is NONE is not to be sent. */
void crag_worker_transmit(struct crag_worker *worker);

/*
 * Around a sleep, during which no other engine waits for this one. The first returns the time by
 * which the next round must begin, or CRAG_NEVER.
 */
uint64_t crag_worker_pause(struct crag_worker *worker);
void crag_worker_resume(struct crag_worker *worker, uint64_t now);
