/* SPDX-License-Identifier: BSD-3-Clause */
/* The unreliable datagram transport. Only the QP's engine may call these. */
#pragma once

#include "roce/core/qp.h"

/* Sends until the burst holds `limit` frames. Returns whether the QP has more to send. */
bool crag_datagram_run(struct crag_qp *qp, unsigned int limit);

/* Checks the ICRC and the address of a unicast packet, and delivers it. */
void crag_datagram_receive(struct crag_qp *qp, const struct crag_packet *packet);
/* For a packet whose ICRC and address the caller has checked. */
void crag_datagram_deliver(struct crag_qp *qp, const struct crag_packet *packet);

/* Whether the packet is to an address of the device, on its VLAN and in its version of RoCE. */
bool crag_datagram_is_ours(const struct crag_worker *worker, const struct crag_packet *packet);
