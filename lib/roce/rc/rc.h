/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The connected transports: RC, XRC and UC. Only the QP's engine may call these. `hop` is the word
 * of the QP's next hop.
 */
#pragma once

#include "roce/core/qp.h"
#include "roce/wire/train.h"

/* Sends requests until the burst holds `limit` frames. Returns whether the QP has more to send. */
bool crag_requester_run(struct crag_qp *qp, uint64_t hop, unsigned int limit);

/*
 * Adds the packet at `psn` to the burst once more, and moves no cursor. It belongs to the request
 * at `position`, and takes that many PSNs, which for a READ must lie in one chunk.
 */
void crag_requester_resend(struct crag_qp *qp, uint64_t hop, uint32_t position, uint32_t psn,
			   uint32_t packets);

/* These take a request and a response from the QP's peer. They check the ICRC themselves. */
void crag_responder_receive(struct crag_qp *qp, const struct crag_packet *packet);
void crag_completer_receive(struct crag_qp *qp, const struct crag_packet *packet);
/*
 * Their tuned twins, for a train of an RC message's middle packets. They take its packets for as
 * long as those are the expected ones, and go to one piece of mapped or pinned memory.
 */
void crag_responder_receive_middles(struct crag_qp *qp, struct crag_train *train);
void crag_completer_receive_middles(struct crag_qp *qp, struct crag_train *train);
/* Does what an ACK of all before `psn` does, up to the first response that is missing. */
void crag_completer_acknowledge(struct crag_qp *qp, uint32_t psn);
