/* SPDX-License-Identifier: BSD-3-Clause */
#include "batch.h"

const struct operation operations[OPERATION_COUNT] = {
	{"send", IBV_WR_SEND, .takes_receive = true},
	{"send-imm", IBV_WR_SEND_WITH_IMM, .takes_receive = true, .has_immediate = true},
	{"write", IBV_WR_RDMA_WRITE, .fetches = false},
	{"write-imm", IBV_WR_RDMA_WRITE_WITH_IMM, .takes_receive = true, .has_immediate = true},
	{"read", IBV_WR_RDMA_READ, .fetches = true},
	{"fetch-add", IBV_WR_ATOMIC_FETCH_AND_ADD, .fetches = true, .is_atomic = true},
	{"compare-swap", IBV_WR_ATOMIC_CMP_AND_SWP, .fetches = true, .is_atomic = true},
};

bool
batch_is_valid(const struct batch *batch)
{
	return batch->operation < OPERATION_COUNT && batch->count <= BATCH_MAX_COUNT &&
	       (uint64_t)batch->count * batch->size <= BATCH_MAX_BYTES;
}

uint64_t
batch_word(const struct batch *batch, uint32_t index)
{
	uint64_t word = ((uint64_t)batch->seed << 32 | index) * 0x9e3779b97f4a7c15ull;

	return word ^ word >> 29;
}

void
batch_fill(const struct batch *batch, uint64_t *buffer, bool is_target)
{
	uint32_t words = (batch->count * batch->size + BATCH_GUARD + 7) / 8;

	for (uint32_t i = 0; i < words; i++)
		buffer[i] = batch_word(batch, i) ^ -(uint64_t)is_target;
}

uint32_t
batch_check(const struct batch *batch, const uint64_t *buffer, bool is_target)
{
	uint32_t length = batch->count * batch->size, index = 0;
	uint64_t flip = -(uint64_t)!is_target;

	if (!is_target && !operations[batch->operation].is_atomic)
		return BATCH_INTACT;
	while (index < length / 8 && buffer[index] == (batch_word(batch, index) ^ flip))
		index++;
	for (uint32_t at = index * 8; at < length + BATCH_GUARD; at++) {
		uint64_t word = batch_word(batch, at / 8) ^ (at < length ? flip : ~flip);

		if (((const uint8_t *)buffer)[at] != ((const uint8_t *)&word)[at % 8])
			return at;
	}
	return BATCH_INTACT;
}
