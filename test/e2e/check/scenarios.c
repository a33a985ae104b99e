/* SPDX-License-Identifier: BSD-3-Clause */
/* Which operations each scenario asks for. Both sides must make the very same choices. */
#include <signal.h>
#include <stdio.h>

#include "check/check.h"

#define LARGE_SIZE ((1u << 20) + 1)
#define HUGE_SIZE (1u << 30)
#define LAST_PSN 0xffffff
#define MIX_ROUND 512

/* Ordered so that each transport, and inline data, can do the first few. */
static const enum ibv_wr_opcode opcodes[] = {
	IBV_WR_SEND,	  IBV_WR_SEND_WITH_IMM,	     IBV_WR_RDMA_WRITE_WITH_IMM,  IBV_WR_RDMA_WRITE,
	IBV_WR_RDMA_READ, IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_FETCH_AND_ADD,
};

enum {
	SEND_OPCODES = 2,
	RECEIVED_OPCODES = 3,
	PUSH_OPCODES = 4,
	SIZED_OPCODES = 5
};

static uint64_t state;
static volatile sig_atomic_t told_to_finish;

static uint32_t
pick(uint32_t bound)
{
	static bool seeded;

	if (!seeded)
		state = options.plan.seed;
	seeded = true;
	return random_below(&state, bound);
}

static uint32_t
smaller(uint32_t a, uint32_t b)
{
	return a < b ? a : b;
}

static uint32_t
opcode_count(const struct link *link)
{
	if (link_is_reliable(link))
		return COUNT(opcodes);
	return link->transport == TRANSPORT_UD ? SEND_OPCODES : PUSH_OPCODES;
}

static uint32_t
longest(const struct link *link)
{
	uint32_t mtu = options.plan.mtu, limit = LARGE_SIZE;

	if (link->transport == TRANSPORT_UD)
		limit = mtu;
	else if (link->transport != TRANSPORT_RC)
		limit = SHARED_RECEIVE_MTUS * mtu;
	return smaller(limit, options.plan.max_size);
}

static void
add(const struct link *link, struct op op)
{
	op.length = smaller(op.length, longest(link));
	if (opcode_is_atomic(op.opcode)) {
		op.length = sizeof(uint64_t);
		op.local_pieces = 1;
	}
	batch_add(op);
}

static void
add_both_ways(const struct link *link, struct op op)
{
	for (op.requester = CLIENT; op.requester <= SERVER; op.requester++)
		add(link, op);
}

static void
run_sizes(struct link *link)
{
	const uint32_t mtu = options.plan.mtu;
	const uint32_t sizes[] = {
		0,	 1,	      2,	   3,	    4,	     63,	  64,
		65,	 255,	      256,	   257,	    mtu - 3, mtu - 2,	  mtu - 1,
		mtu,	 mtu + 1,     mtu + 2,	   mtu + 3, 2 * mtu, 2 * mtu - 1, 2 * mtu + 1,
		3 * mtu, 3 * mtu - 1, 3 * mtu + 1, 65536,   200003,  LARGE_SIZE};

	for (uint32_t i = 0; i < smaller(opcode_count(link), SIZED_OPCODES); i++) {
		for (size_t j = 0; j < COUNT(sizes); j++)
			add_both_ways(link, (struct op){.opcode = opcodes[i],
							.length = sizes[j],
							.lane = j % options.plan.lanes});
		batch_run();
	}
}

static void
run_inline(struct link *link)
{
	for (uint32_t length = 0; length <= MAX_INLINE; length++)
		add_both_ways(link, (struct op){.opcode = opcodes[pick(PUSH_OPCODES)],
						.length = length,
						.flags = IBV_SEND_INLINE,
						.local_pieces = length % 5});
}

static void
run_atomics(struct link *link)
{
	for (uint32_t i = 0; i < 2 * SEND_DEPTH; i++)
		add_both_ways(link, (struct op){.opcode = opcodes[SIZED_OPCODES + i % 2]});
}

static void
run_scatter(struct link *link)
{
	const uint32_t sizes[] = {0, 1, 61, options.plan.mtu, 3 * options.plan.mtu + 5};

	for (unsigned pieces = 1; pieces <= MAX_PIECES; pieces++)
		for (size_t i = 0; i < SIZED_OPCODES; i++)
			add_both_ways(link,
				      (struct op){.opcode = opcodes[i],
						  .length = sizes[(i + pieces) % COUNT(sizes)],
						  .local_pieces = pieces,
						  .receive_pieces = MAX_PIECES - pick(pieces)});
}

static void
run_unsignalled(struct link *link)
{
	for (uint32_t i = 0; i < 3 * SEND_DEPTH; i++)
		add_both_ways(link, (struct op){.opcode = opcodes[i % COUNT(opcodes)],
						.length = pick(2 * options.plan.mtu),
						.unsignalled = true});
}

/* Adds a READ or a WRITE, and an operation that depends on its bytes. */
static void
add_dependent_pair(const struct link *link, struct op op)
{
	add(link, op);
	op.follows = true;
	if (op.opcode == IBV_WR_RDMA_READ) {
		op.opcode = opcodes[pick(PUSH_OPCODES)];
		op.flags = IBV_SEND_FENCE;
	} else {
		op.opcode = IBV_WR_RDMA_READ;
		op.flags = 0;
	}
	add(link, op);
}

static void
run_ordering(struct link *link, enum ibv_wr_opcode first)
{
	const uint32_t sizes[] = {1, 8, 64, MAX_INLINE, options.plan.mtu + 1, 65537};

	for (uint32_t i = 0; i < 8 * COUNT(sizes); i++)
		add_dependent_pair(link, (struct op){.requester = i % 2,
						     .opcode = first,
						     .length = sizes[i / 2 % COUNT(sizes)],
						     .unsignalled = pick(2)});
}

static void
run_fence(struct link *link)
{
	run_ordering(link, IBV_WR_RDMA_READ);
}

static void
run_read_back(struct link *link)
{
	run_ordering(link, IBV_WR_RDMA_WRITE);
}

static void
run_rnr(struct link *link)
{
	const uint32_t sizes[] = {8, 2 * options.plan.mtu + 1};

	batch_begin(link, BATCH_LATE_RECEIVES);
	for (size_t i = 0; i < RECEIVED_OPCODES * COUNT(sizes); i++) {
		struct op op = {.opcode = opcodes[i / 2], .length = sizes[i % 2]};

		add_both_ways(link, op);
		for (size_t j = 0; j < COUNT(opcodes); j++) {
			op.opcode = opcodes[j];
			add_both_ways(link, op);
		}
		batch_run();
	}
}

/* Each opcode in turn is the one that crosses the wrap. */
static void
run_wrap(struct link *link)
{
	for (size_t i = 0; i < COUNT(opcodes); i++) {
		link_close(link);
		link_open(link, TRANSPORT_RC, LAST_PSN - !opcode_is_atomic(opcodes[i]));
		for (size_t j = 0; j < COUNT(opcodes); j++)
			add_both_ways(link, (struct op){.opcode = opcodes[(i + j) % COUNT(opcodes)],
							.length = 3 * options.plan.mtu + 1});
		batch_run();
	}
}

static void
run_last_byte(struct link *link)
{
	const uint32_t mtu = options.plan.mtu, sizes[] = {2, 64, 1000, mtu, mtu + 1, 8 * mtu};

	batch_begin(link, BATCH_SPIN);
	for (enum side side = CLIENT; side <= SERVER; side++) {
		for (size_t i = 0; i < 16 * COUNT(sizes); i++)
			add(link, (struct op){.requester = side,
					      .opcode = IBV_WR_RDMA_WRITE,
					      .length = sizes[i % COUNT(sizes)]});
		batch_run();
	}
}

static uint32_t
random_length(void)
{
	const uint32_t mtu = options.plan.mtu;
	const uint32_t bounds[] = {8, 64, MAX_INLINE, MAX_INLINE, mtu, mtu, 4 * mtu, 16 * mtu};

	if (!pick(8))
		return (1 + pick(3)) * mtu - 1;
	return pick(bounds[pick(COUNT(bounds))] + 1);
}

/* One choice a statement, since the order of a call's or an initialiser's parts is not fixed. */
static void
add_random(const struct link *link)
{
	uint32_t choice = pick(opcode_count(link));
	struct op op = {.opcode = opcodes[choice]};

	op.requester = pick(2);
	op.lane = pick(options.plan.lanes);
	op.length = random_length();
	op.unsignalled = pick(2);
	op.local_pieces = pick(4) ? 0 : 1 + pick(MAX_PIECES);
	op.receive_pieces = pick(4) ? 0 : 1 + pick(MAX_PIECES);
	if (choice < PUSH_OPCODES && op.length <= MAX_INLINE && pick(2))
		op.flags |= IBV_SEND_INLINE;
	if (choice < RECEIVED_OPCODES && !pick(4))
		op.flags |= IBV_SEND_SOLICITED;

	bool can_lead = op.opcode == IBV_WR_RDMA_WRITE ||
			(op.opcode == IBV_WR_RDMA_READ && !options.plan.unfenced);

	if (link_is_reliable(link) && can_lead && !pick(8))
		add_dependent_pair(link, op);
	else
		add(link, op);
}

static void
run_round(const struct link *link)
{
	for (unsigned i = 0; i < MIX_ROUND; i++)
		add_random(link);
	batch_run();
}

static void
on_finish(int number)
{
	(void)number;
	told_to_finish = true;
}

static void
run_mix(struct link *link)
{
	const struct plan *plan = &options.plan;
	double end = seconds_now() + plan->seconds;
	bool done = false, peer_done = false;

	signal(SIGUSR1, on_finish);
	for (uint32_t round = 1; !done && !peer_done; round++) {
		run_round(link);
		if (round == 1)
			puts("mix: under way");
		done = told_to_finish ||
		       (plan->seconds ? seconds_now() > end : round == plan->rounds);
		peer_exchange(&done, sizeof(done), &peer_done, sizeof(peer_done));
	}
}

static void
run_transport(struct link *link)
{
	run_sizes(link);
	run_round(link);
}

static void
run_huge(struct link *link)
{
	const enum ibv_wr_opcode huge[] = {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ};
	struct op op = {.length = smaller(HUGE_SIZE, options.plan.max_size)};

	pool_close();
	pool_open(device.pd, op.length + buffer_overhead(MAX_PIECES));
	batch_begin(link, BATCH_PLAIN);
	for (size_t i = 0; i < COUNT(huge); i++) {
		op.opcode = huge[i];
		batch_add(op);
		batch_run();
	}
	pool_close();
	pool_open(device.pd, MEMORY_STATIC_SIZE);
}

const struct scenario scenarios[] = {
	{"sizes", "SEND, WRITE and READ, empty to 1 MiB", run_sizes, TRANSPORT_RC, true},
	{"inline", "every inline length", run_inline, TRANSPORT_RC, true},
	{"atomics", "fetch-and-add, compare-and-swap", run_atomics, TRANSPORT_RC, true},
	{"scatter", "lists of 1 to 32 odd and empty pieces", run_scatter, TRANSPORT_RC, true},
	{"unsignalled", "queues full of silent requests", run_unsignalled, TRANSPORT_RC, true},
	{"fence", "a fenced request sends what a READ fetched", run_fence, TRANSPORT_RC, true},
	{"read-back", "a READ fetches what a WRITE stored", run_read_back, TRANSPORT_RC, true},
	{"rnr", "receives that are posted late", run_rnr, TRANSPORT_RC, true},
	{"wrap", "each opcode across PSN 2^24", run_wrap, TRANSPORT_RC, true},
	{"last-byte", "a spinning reader sees the last byte last", run_last_byte, TRANSPORT_RC,
	 true},
	{"mix", "all of RC at random, deeply pipelined", run_mix, TRANSPORT_RC, true},
	{"uc", "sizes and a mix on UC; needs a lossless link", run_transport, TRANSPORT_UC, false},
	{"ud", "the same on UD, with the GRH", run_transport, TRANSPORT_UD, false},
	{"srq", "the same on RC with a shared queue", run_transport, TRANSPORT_RC_SRQ, false},
	{"xrc", "the same on XRC", run_transport, TRANSPORT_XRC, false},
	{"huge", "SEND, WRITE and READ of 1 GiB", run_huge, TRANSPORT_RC, false},
	{0},
};
