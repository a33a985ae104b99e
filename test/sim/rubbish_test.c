/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A client that scribbles on its rings, and a peer that sends nonsense with a right ICRC, crash
 * nothing, touch no memory outside their keys, and leave another connection unharmed.
 */
#include "flow.h"
#include "roce/core/frame.h"

#define OPEN (16 << 10)
#define GUARD 4096
#define DEPTH 16
#define VICTIMS 20

struct stage {
	struct sim_host *hosts[2];
	struct sim_buffer *buffers[2]; /* only the middle of each is registered */
	struct sim_flow *bystander;
	struct sim_pair pair;
	uint32_t ah;
};

static struct stage
set_stage(void)
{
	struct sim_options options = sim_defaults();
	struct stage stage = {0};

	for (int i = 0; i < 2; i++) {
		stage.hosts[i] = sim_host(1 + sim_below(2));
		stage.buffers[i] =
			sim_buffer(stage.hosts[i], sim_below(SIM_WAYS), OPEN + 2 * GUARD);

		struct crag_region *region = &stage.buffers[i]->region;

		region->iova = region->addr += GUARD;
		region->length = OPEN;
		if (region->direct)
			region->direct += GUARD;
	}
	stage.pair = sim_connect(stage.hosts[0], stage.hosts[1], &options);
	stage.bystander = sim_flow(stage.pair.a, stage.pair.b, 50);
	stage.ah = sim_ah(stage.hosts[0], stage.hosts[1]);
	return stage;
}

static void
connect_victims(struct stage *stage)
{
	static const enum ibv_qp_type types[] = {IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD,
						 IBV_QPT_XRC_SEND};
	struct sim_options options = sim_defaults();

	options.type = types[sim_below(5)];
	options.depth = DEPTH;
	options.attr.path_mtu = IBV_MTU_256;
	options.attr.max_rd_atomic = options.attr.max_dest_rd_atomic = sim_below(5);
	options.attr.timeout = 4;
	options.attr.rnr_retry = 2;
	stage->pair = sim_connect(stage->hosts[0], stage->hosts[1], &options);
}

static void
check_stage(const struct stage *stage)
{
	sim_await(sim_flow_advance(stage->bystander), 1000 * SIM_MS);
	sim_flow_check(stage->bystander);
	for (int i = 0; i < 2; i++) {
		sim_buffer_check(stage->buffers[i], 0, GUARD);
		sim_buffer_check(stage->buffers[i], GUARD + OPEN, GUARD);
	}
}

/* Mostly inside the region, and now and then over one of its ends. */
static struct crag_sge
near_region(const struct sim_buffer *buffer, uint32_t length)
{
	uint32_t offset = sim_chance(0.03)
				  ? (sim_below(2) ? OPEN - length + 8 : 0) - sim_below(2) * 8
				  : sim_below(OPEN - length) & -8;

	return (struct crag_sge){buffer->region.iova + (int32_t)offset, length, buffer->region.key};
}

static void
post_plausible(struct stage *stage)
{
	struct sim_pair pair = stage->pair;
	enum ibv_wr_opcode opcode = pair.a->qp.type == IBV_QPT_UD
					    ? IBV_WR_SEND
					    : sim_below(pair.a->qp.type == IBV_QPT_UC ? 4 : 7);
	uint32_t length = opcode > IBV_WR_RDMA_READ ? 8 : sim_below(1500);
	struct crag_sge receive = near_region(stage->buffers[1], 2000);

	sim_post(pair.a, &(struct sim_request){.opcode = opcode,
					       .local = {near_region(stage->buffers[0], length)},
					       .remote = near_region(stage->buffers[1], length),
					       .srqn = pair.b->receives.rq->entry.number,
					       .ah = stage->ah,
					       .qpn = pair.b->qp.entry.number,
					       .qkey = SIM_QKEY});
	sim_post_receive(&pair.b->receives, &receive, 1);
}

static void
spoil(void *bytes, size_t length)
{
	uint8_t *byte = (uint8_t *)bytes + sim_below(length);

	*byte = sim_chance(0.5) ? sim_random() : sim_below(16);
}

static void
spoil_ring(const struct crag_ring *ring)
{
	void *slot = crag_ring_slot(ring, sim_random());

	if (sim_chance(0.05))
		sim_fill((uint32_t *)slot + 1, ring->stride - sizeof(uint32_t));
	else
		spoil(slot, sim_chance(0.5) ? 8 : 48);
}

/* Now and then with positions that make no sense. */
static void
discard_completions(struct sim_cq *cq)
{
	cq->shared.consumed = sim_chance(0.01) ? sim_random() : cq->cq.produced;
}

/* The keys of one host differ by little, so a spoilt key could be the bystander's. */
static void
move_to_own_domain(struct stage *stage)
{
	for (int i = 0; i < 2; i++)
		stage->buffers[i]->region.keyed.pd = stage;
	stage->pair.a->qp.accessor.pd = stage->pair.b->qp.accessor.pd = stage;
	stage->pair.b->receives.rq->pd = stage;
	((struct crag_ah *)crag_table_find(&stage->hosts[0]->shared.ahs, stage->ah))->pd = stage;
}

static void
harass(void (*harm)(struct stage *))
{
	struct stage stage = set_stage();

	for (int victim = 0; victim < VICTIMS; victim++) {
		connect_victims(&stage);
		move_to_own_domain(&stage);
		for (int round = 0; round < 60; round++) {
			if (stage.pair.a->posted - stage.pair.a->qp.sq.retired < DEPTH)
				post_plausible(&stage);
			harm(&stage);
			discard_completions(stage.pair.a->send_cq);
			discard_completions(stage.pair.b->receives.cq);
			sim_flow_advance(stage.bystander);
			sim_step();
		}
	}
	check_stage(&stage);
}

static void
scribble(struct stage *stage)
{
	struct sim_pair pair = stage->pair;

	spoil_ring(&pair.a->qp.sq.ring);
	spoil_ring(&pair.b->receives.rq->ring);
	if (sim_chance(0.1))
		spoil(&pair.a->shared.next, sizeof(pair.a->shared.next));
}

Test(rubbish, in_the_rings)
{
	uint64_t failed = 0, refused = 0;

	sim_for_seeds(60) {
		harass(scribble);
		failed += sim_counter(NULL, req_cqe_error);
		refused += sim_counter(NULL, resp_cqe_error);
	}
	cr_expect(failed > 100 && refused > 20, "%lu and %lu", failed, refused);
}

static void
put_plausible_extension(const struct stage *stage, const struct crag_draft *draft,
			bool to_responder)
{
	static const uint8_t syndromes[] = {CRAG_ACK_NO_CREDITS, CRAG_ACK_NO_CREDITS,
					    CRAG_NAK_SEQUENCE, CRAG_AETH_RNR | 1};
	struct crag_sge target =
		near_region(stage->buffers[1], sim_chance(0.5) ? draft->size : sim_below(2000));
	size_t room = draft->payload - draft->extension;

	if (!to_responder && room) {
		*draft->extension = syndromes[sim_below(4)];
	} else if (room >= CRAG_RETH_LEN) {
		crag_put64(draft->extension, target.addr);
		crag_put32(draft->extension + 8, target.lkey);
		crag_put32(draft->extension + 12, target.length);
	}
	if (draft->extension != draft->bth + CRAG_BTH_LEN)
		crag_put32(draft->bth + CRAG_BTH_LEN,
			   stage->pair.b->qp.type == IBV_QPT_UD
				   ? SIM_QKEY
				   : stage->pair.b->receives.rq->entry.number);
}

/* Near enough to what the QP expects to get past the first checks. */
static void
forge(struct stage *stage)
{
	struct crag_bth bth = {.ack_request = sim_below(2)};

	do
		bth.opcode = sim_chance(0.05) ? sim_below(256)
					      : stage->pair.a->qp.transport | sim_below(32);
	while (!crag_opcodes[bth.opcode].length);

	unsigned int flags = crag_opcodes[bth.opcode].flags;
	bool to_responder = !(flags & CRAG_IS_RESPONSE);
	struct sim_qp *from = to_responder ? stage->pair.a : stage->pair.b;
	struct sim_qp *to = to_responder ? stage->pair.b : stage->pair.a;
	struct crag_worker *worker = from->qp.worker;
	struct crag_route route = sim_route(from->host, to->host);
	const uint32_t sizes[] = {0, 8, 256, 256, sim_below(257), sim_below(CRAG_MAX_MTU + 1)};

	bth.qpn = to->qp.entry.number;
	bth.psn = sim_chance(0.05)
			  ? sim_random()
			  : (to_responder ? to->qp.resp.psn : to->qp.sq.unacked) + sim_below(9) - 4;

	struct crag_draft draft = crag_frame_begin(
		worker, &route, to->host->hop.word, bth,
		flags & CRAG_HAS_PAYLOAD ? sizes[sim_below(6)] : 0, (struct crag_fault_target){0});
	struct crag_frame *frame = draft.frame;

	sim_fill(draft.bth + CRAG_BTH_LEN, draft.payload + draft.size - draft.bth - CRAG_BTH_LEN);
	if (sim_chance(0.9))
		put_plausible_extension(stage, &draft, to_responder);
	crag_frame_seal(frame);
	sim_network_inject(to->host, frame->bytes, frame->length, 0);
	worker->burst.count = 0;
}

Test(rubbish, on_the_wire)
{
	uint64_t invalid = 0, forbidden = 0;

	sim_for_seeds(60) {
		harass(forge);
		sim_equal(sim_counter(NULL, rx_icrc_encapsulated), 0);
		invalid += sim_counter(NULL, resp_invalid_request);
		forbidden += sim_counter(NULL, resp_remote_access_errors);
	}
	cr_expect(invalid > 100 && forbidden > 20, "%lu and %lu", invalid, forbidden);
}
