/* SPDX-License-Identifier: BSD-3-Clause */
/* What receive.c and transmit.c ask of the other files of this folder. */
#pragma once

#include "datapath/io/io.h"

/* Checks a packet for QP 1, and queues it for the control thread. */
void crag_io_take_mad(struct crag_io *io, const struct crag_packet *packet);

/* Takes the frame, and drops it if the kernel is not keeping up. */
void crag_io_to_kernel(struct crag_io *io, struct rte_mbuf *frame);

/*
 * Takes the buffer of a frame whose egress is OFFLOAD. Returns what is ready for the port, or NULL.
 */
struct rte_mbuf *crag_io_offload(struct crag_io *io, struct rte_mbuf *buffer,
				 const struct crag_frame *frame);

static inline void
crag_backlog_consume(struct crag_backlog *backlog, unsigned int count)
{
	backlog->count -= count;
	if (backlog->count && count)
		memmove(backlog->frames, backlog->frames + count, backlog->count * sizeof(void *));
}
