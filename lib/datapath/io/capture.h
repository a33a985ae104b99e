/* SPDX-License-Identifier: BSD-3-Clause */
/* An engine's part in a capture: copies frames into a ring that `crag capture` empties. */
#pragma once

#include "abi/monitor.h"
#include "roce/wire/address.h"

struct rte_mbuf;

struct crag_capture_filter {
	uint32_t qpn; /* 0 lets every frame pass */
	/* A connected QP's packets do not name it, so they are known by where they go. */
	bool connected;
	uint32_t peer_qpn;
	struct crag_gid peer;
};

/* Only its engine may touch one, while it has it. It trusts nothing in the ring. */
struct crag_recorder {
	struct crag_capture_ring *ring;
	uint32_t size;
	uint32_t snap_length;
	struct crag_capture_filter filter;
	uint64_t head;
	uint64_t dropped;
};

void crag_recorder_take(struct crag_recorder *recorder, struct rte_mbuf *const *frames,
			unsigned int count, enum crag_capture_way way);
