/* SPDX-License-Identifier: BSD-3-Clause */
/* A flow's memory, its CQ and its work requests. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "end.h"

/* Messages cycle through this much memory, so that a wrong address shows. */
#define CYCLE_BYTES (256u << 10)
#define DEPTH_BYTES (2u << 20)
#define USUAL_DEPTH 256u
#define PAGE 4096
#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)

struct region {
	uint64_t outgoing;
	uint64_t rkey;
};

static uint32_t
clamp(uint64_t value, uint32_t least, uint32_t most)
{
	return value < least ? least : value > most ? most : value;
}

static size_t
half_size(const struct perf_flow *flow)
{
	return RTE_ALIGN_CEIL(perf_slot_offset(flow, flow->slots), PAGE);
}

static bool
make_memory(struct perf_flow *flow, const struct perf_end *end)
{
	size_t size = 2 * half_size(flow);
	void *memory = NULL;

	flow->memfd = end->test.heap ? -1 : memfd_create("crag-perf", MFD_CLOEXEC);
	if (end->test.heap)
		memory = aligned_alloc(PAGE, size);
	else if (flow->memfd >= 0 && !ftruncate(flow->memfd, (off_t)size))
		memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, flow->memfd, 0);
	if (!memory || memory == MAP_FAILED)
		return perf_failed("allocate memory for the messages");
	flow->outgoing = memory;
	flow->incoming = flow->outgoing + size / 2;
	perf_pattern_fill(flow, end->peer.leads);
	flow->mr = ibv_reg_mr(end->pd, memory, size,
			      IBV_ACCESS_LOCAL_WRITE | (flow->op == PERF_SEND ? 0 : REMOTE_ACCESS));
	return flow->mr || perf_failed("register memory");
}

static void
make_requests(struct perf_flow *flow, const struct region *theirs)
{
	static const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
						     IBV_WR_SEND};
	bool reads = flow->op == PERF_READ;

	for (uint32_t n = 0; n < RTE_DIM(flow->sends); n++) {
		uint32_t slot = n % flow->slots, lkey = flow->mr->lkey;
		size_t offset = perf_slot_offset(flow, slot);

		flow->from[slot] =
			(struct ibv_sge){(uintptr_t)flow->outgoing + offset, flow->size, lkey};
		flow->into[slot] =
			(struct ibv_sge){(uintptr_t)flow->incoming + offset, flow->size, lkey};
		flow->sends[n] = (struct ibv_send_wr){
			.next = &flow->sends[n + 1],
			.sg_list = reads ? &flow->into[slot] : &flow->from[slot],
			.num_sge = 1,
			.opcode = opcodes[flow->op],
			.send_flags = flow->flags,
			.wr.rdma = {theirs->outgoing + (reads ? 0 : half_size(flow)) + offset,
				    theirs->rkey},
		};
		flow->receives[n] = (struct ibv_recv_wr){
			.next = &flow->receives[n + 1], .sg_list = &flow->into[slot], .num_sge = 1};
	}
}

bool
perf_flow_prepare(struct perf_flow *flow, const struct perf_end *end, uint32_t qp_count)
{
	struct region mine, theirs;

	flow->slots = clamp(CYCLE_BYTES / flow->size, 1, PERF_MAX_SLOTS);
	if (!flow->depth)
		flow->depth =
			clamp(DEPTH_BYTES / flow->size, RTE_MAX(4u, flow->batch), USUAL_DEPTH);
	if (!flow->batch)
		flow->batch = clamp(flow->depth / 8, 1, PERF_MAX_BATCH);
	flow->qp_depth = clamp(flow->depth / qp_count, flow->batch, flow->depth);
	if (flow->op != PERF_READ && flow->size <= end->test.inline_size)
		flow->flags = IBV_SEND_INLINE;
	if (!make_memory(flow, end))
		return false;

	/* The sender may fill all receives before this end polls. */
	uint64_t receives = flow->op == PERF_SEND ? 2ull * qp_count * flow->qp_depth : 0;
	uint32_t entries = clamp(flow->depth + receives, USUAL_DEPTH, CRAG_MAX_CQE);

	flow->cq = ibv_create_cq(end->context, (int)entries, NULL, NULL, 0);
	if (!flow->cq)
		return perf_failed("create a CQ");
	mine = (struct region){(uintptr_t)flow->outgoing, flow->mr->rkey};
	if (!perf_peer_swap(&end->peer, &mine, &theirs, sizeof(mine)))
		return false;
	make_requests(flow, &theirs);
	return true;
}

void
perf_flow_clear(struct perf_flow *flow)
{
	if (!flow->slots)
		return;
	perf_qps_destroy(&flow->qps);
	if (flow->cq)
		ibv_destroy_cq(flow->cq);
	if (flow->mr)
		ibv_dereg_mr(flow->mr);
	if (flow->memfd < 0) {
		free(flow->outgoing);
	} else {
		if (flow->outgoing)
			munmap(flow->outgoing, 2 * half_size(flow));
		close(flow->memfd);
	}
	memset(flow, 0, sizeof(*flow));
}

bool
perf_flow_post_receives(struct perf_flow *flow, uint32_t index, uint32_t count)
{
	struct perf_qp *qp = &flow->qps.each[index];
	struct ibv_recv_wr *first = &flow->receives[qp->receive_slot], *last = first + count - 1;
	struct ibv_recv_wr *bad;

	for (struct ibv_recv_wr *wr = first; wr <= last; wr++)
		wr->wr_id = index;
	qp->receive_slot = (qp->receive_slot + count) % flow->slots;
	last->next = NULL;

	int err = ibv_post_recv(qp->qp, first, &bad);

	last->next = last + 1;
	if (!err)
		return true;
	errno = err;
	return perf_failed("post a receive");
}
