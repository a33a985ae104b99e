/* SPDX-License-Identifier: BSD-3-Clause */
/* What the messages hold, and the check of what arrived. */
#include "daemon/base/log.h"
#include "end.h"

/* Never 0, which is what erased memory holds. */
static uint8_t
pattern(bool of_leader, size_t offset)
{
	return 1 + ((offset + of_leader) * 0x9e3779b97f4a7c15 >> 32) % 255;
}

void
perf_pattern_fill(struct perf_flow *flow, bool leads)
{
	for (size_t i = 0, size = perf_slot_offset(flow, flow->slots); i < size; i++)
		flow->outgoing[i] = pattern(leads, i);
	perf_pattern_erase(flow);
}

void
perf_pattern_erase(struct perf_flow *flow)
{
	memset(flow->incoming, 0, perf_slot_offset(flow, flow->slots));
	memset(flow->stamps, 0, sizeof(flow->stamps));
}

bool
perf_pattern_verify(const struct perf_flow *flow, bool leads, const uint8_t *peer_stamps,
		    bool last_cleared)
{
	const uint8_t *filled = flow->op == PERF_READ ? flow->stamps : peer_stamps;

	for (uint32_t slot = 0; slot < flow->slots; slot++) {
		for (size_t i = 0, at = perf_slot_offset(flow, slot); i < flow->size; i++, at++) {
			bool holds = filled[slot] && !(last_cleared && i + 1 == flow->size);
			uint8_t expected = holds ? pattern(!leads, at) : 0;

			if (holds && !i && flow->op != PERF_READ)
				expected = filled[slot];
			if (flow->incoming[at] != expected) {
				crag_log("byte %zu of message slot %u is %#x, and should be %#x", i,
					 slot, flow->incoming[at], expected);
				return false;
			}
		}
	}
	return true;
}
