/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs many operations at once, in both directions, and holds their completions to order. */
#include <string.h>

#include "check/transfer.h"

#define STALL_SECONDS 30
#define RNR_SECONDS 0.03
#define MAX_CHAIN 8
/* Nothing resends on UC and UD, so a batch must fit the queues along the way. */
#define UNRELIABLE_OPS 16
#define UNRELIABLE_BYTES (64u << 10)

/* Where a lane stands. Everything before a cursor has been checked. */
struct progress {
	uint32_t send_cursor;
	uint32_t receive_cursor;
	uint32_t slots_used;
};

static struct {
	struct link *link;
	enum batch_mode mode;
	struct transfer transfers[MAX_OPS];
	struct target targets[MAX_OPS];
	struct progress lanes[MAX_LANES];
	uint32_t count;
	uint32_t post_cursor;
	uint32_t awaited;
	size_t footprint;
	uint64_t serial;
} batch;

void
batch_begin(struct link *link, enum batch_mode mode)
{
	batch.link = link;
	batch.mode = mode;
}

uint64_t
batch_operations_checked(void)
{
	return batch.serial;
}

static void
append(struct op op)
{
	struct transfer *transfer = &batch.transfers[batch.count++];

	transfer->op = op;
	transfer->pattern = (uint64_t)(options.plan.seed & INT32_MAX) << 32 | batch.serial++;
	if (op.follows)
		transfer->pattern = transfer[-1].pattern;
	batch.footprint += op_footprint(batch.link, &op);
}

void
batch_add(struct op op)
{
	bool reliable = link_is_reliable(batch.link);
	/* There is always room for a follower, which cannot be parted from its leader. */
	size_t need = 2 * op_footprint(batch.link, &op) + buffer_overhead(2 * MAX_PIECES);

	if (!op.follows && batch.count &&
	    (batch.count + 2 > (reliable ? MAX_OPS : UNRELIABLE_OPS) ||
	     batch.footprint + need > (reliable ? pool_size() : UNRELIABLE_BYTES)))
		batch_run();
	append(op);
}

/*
 * A lane's last request is signalled, and so are enough others to keep its queue moving. On UC only
 * a receive tells the responder that the WRITEs before it have landed.
 */
static void
close_lanes(void)
{
	uint32_t silent[2][MAX_LANES] = {0};
	bool closed[2][MAX_LANES] = {0};

	for (uint32_t i = batch.count; i--;) {
		struct op *op = &batch.transfers[i].op;
		uint32_t *run = &silent[op->requester][op->lane];

		if (!closed[op->requester][op->lane]) {
			closed[op->requester][op->lane] = true;
			op->unsignalled = false;
			if (!link_is_reliable(batch.link) && !op_takes_receive(op))
				append((struct op){.requester = op->requester,
						   .opcode = IBV_WR_SEND,
						   .lane = op->lane});
		}
		if (*run == SEND_DEPTH - 1)
			op->unsignalled = false;
		*run = op->unsignalled ? *run + 1 : 0;
	}
}

static void
post_receives(void)
{
	for (uint32_t i = 0; i < batch.count; i++) {
		struct transfer *transfer = &batch.transfers[i];
		struct ibv_qp *qp = batch.link->lanes[transfer->op.lane].receiver;
		struct ibv_recv_wr *bad, wr = {.wr_id = RECEIVE_ID | i,
					       .sg_list = transfer->receive.pieces,
					       .num_sge = transfer->receive.count};

		if (op_is_mine(&transfer->op) || !op_takes_receive(&transfer->op))
			continue;
		transfer_describe(transfer);
		must(batch.link->srq ? ibv_post_srq_recv(batch.link->srq, &wr, &bad)
				     : ibv_post_recv(qp, &wr, &bad),
		     "posting the receive");
	}
}

static void
prepare(void)
{
	static struct target mine[MAX_OPS];

	for (uint32_t i = 0; i < batch.count; i++) {
		struct transfer *transfer = &batch.transfers[i];
		const struct op *op = &transfer->op;

		transfer_prepare(batch.link, transfer);
		mine[i] = (struct target){transfer->buffer.pieces[0].addr, transfer->buffer.rkey};
		batch.awaited += op_is_mine(op) ? !op->unsignalled : op_takes_receive(op);
	}
	if (batch.mode != BATCH_LATE_RECEIVES)
		post_receives();
	peer_exchange(mine, batch.count * sizeof(*mine), batch.targets,
		      batch.count * sizeof(*mine));
}

/* Posts neighbours on one lane as a list. Returns false when nothing can be posted. */
static bool
post_chain(void)
{
	struct ibv_send_wr chain[MAX_CHAIN], *bad = chain;
	uint32_t length = 0, lane = 0;

	for (; batch.post_cursor < batch.count && length < MAX_CHAIN; batch.post_cursor++) {
		struct transfer *transfer = &batch.transfers[batch.post_cursor];

		if (!op_is_mine(&transfer->op))
			continue;
		if ((length && transfer->op.lane != lane) ||
		    batch.lanes[transfer->op.lane].slots_used == SEND_DEPTH)
			break;
		lane = transfer->op.lane;
		batch.lanes[lane].slots_used++;
		chain[length] =
			transfer_request(batch.link, transfer, batch.targets[batch.post_cursor]);
		chain[length].wr_id = batch.post_cursor;
		if (length)
			chain[length - 1].next = &chain[length];
		length++;
	}
	if (!length)
		return false;

	int error = ibv_post_send(batch.link->lanes[lane].sender, chain, &bad);

	if (error)
		transfer_describe(&batch.transfers[bad->wr_id]);
	must(error, "ibv_post_send");
	for (uint32_t i = 0; i < length; i++)
		transfer_posted(&batch.transfers[chain[i].wr_id]);
	return true;
}

static void
post_requests(void)
{
	while (post_chain())
		;
}

/* Moves the cursor past the lane's next request of this side, or of the peer. */
static struct transfer *
next_on_lane(uint32_t *cursor, uint32_t lane, bool mine)
{
	while (*cursor < batch.count) {
		struct transfer *transfer = &batch.transfers[(*cursor)++];

		if (transfer->op.lane == lane && op_is_mine(&transfer->op) == mine) {
			transfer_describe(transfer);
			return transfer;
		}
	}
	fail("a completion that nothing on QP %u accounts for", lane);
}

static void
on_send(const struct transfer *named, const struct ibv_wc *wc)
{
	uint32_t lane = named->op.lane;
	struct progress *progress = &batch.lanes[lane];
	const struct transfer *transfer;

	expect_field("the completion's qp_num", wc->qp_num, batch.link->lanes[lane].sender->qp_num);
	if (named->op.unsignalled)
		fail("it has a completion");
	do {
		transfer = next_on_lane(&progress->send_cursor, lane, true);
		if (transfer != named && !transfer->op.unsignalled)
			fail("a later request completed first");
		transfer_completed(transfer, transfer == named ? wc : NULL);
		progress->slots_used--;
	} while (transfer != named);
}

/* A receive completion also promises that the lane's earlier WRITEs and atomics have landed. */
static void
on_receive(struct transfer *owner, const struct ibv_wc *wc)
{
	const struct transfer *transfer;
	uint32_t lane = 0;

	while (batch.link->lanes[lane].receiver->qp_num != wc->qp_num)
		if (++lane == options.plan.lanes)
			fail("the receive's qp_num %#x is not a QP of ours", wc->qp_num);
	if (owner->receive_used)
		fail("its receive completed twice");
	owner->receive_used = true;
	do {
		transfer = next_on_lane(&batch.lanes[lane].receive_cursor, lane, false);
		if (op_has_target(&transfer->op))
			transfer_expect_target(transfer);
	} while (!op_takes_receive(&transfer->op));
	if (!batch.link->srq)
		expect_field("the receive's wr_id", wc->wr_id,
			     RECEIVE_ID | (transfer - batch.transfers));
	transfer_received(batch.link, transfer, owner, wc);
}

static void
on_completion(const struct ibv_wc *wc)
{
	bool receive = (wc->wr_id & RECEIVE_ID) == RECEIVE_ID;
	uint64_t index = receive ? wc->wr_id ^ RECEIVE_ID : wc->wr_id;

	if (index >= batch.count || op_is_mine(&batch.transfers[index].op) == receive)
		fail("a completion with the unknown wr_id %#lx", wc->wr_id);
	transfer_describe(&batch.transfers[index]);
	if (wc->status != IBV_WC_SUCCESS)
		fail("its %s completed with \"%s\"", receive ? "receive" : "request",
		     ibv_wc_status_str(wc->status));
	if (receive)
		on_receive(&batch.transfers[index], wc);
	else
		on_send(&batch.transfers[index], wc);
}

static void
post_receives_late(void)
{
	struct ibv_wc wc;

	peer_barrier();
	if (device_next_completion(&wc, RNR_SECONDS))
		fail("a completion (%s) before any receive was posted",
		     ibv_wc_status_str(wc.status));
	peer_barrier();
	post_receives();
}

static void
each_target(void (*check)(const struct transfer *transfer))
{
	for (uint32_t i = 0; i < batch.count; i++) {
		const struct transfer *transfer = &batch.transfers[i];

		if (!op_is_mine(&transfer->op) && op_has_target(&transfer->op)) {
			transfer_describe(transfer);
			check(transfer);
		}
	}
}

static void
fail_stalled(void)
{
	for (uint32_t i = batch.count; i--;) {
		const struct transfer *transfer = &batch.transfers[i];
		const struct op *op = &transfer->op;
		const struct progress *lane = &batch.lanes[op->lane];

		if (op_is_mine(op) ? i >= lane->send_cursor
				   : i >= lane->receive_cursor && op_takes_receive(op))
			transfer_describe(transfer);
	}
	fail("no completion%s for %d s, with %u to come", options.events ? " event" : "",
	     STALL_SECONDS, batch.awaited);
}

void
batch_run(void)
{
	if (!batch.count)
		return;
	close_lanes();
	prepare();
	post_requests();
	if (batch.mode == BATCH_LATE_RECEIVES)
		post_receives_late();
	if (batch.mode == BATCH_SPIN)
		each_target(transfer_spin);
	for (; batch.awaited; batch.awaited--) {
		struct ibv_wc wc;

		if (!device_next_completion(&wc, STALL_SECONDS))
			fail_stalled();
		on_completion(&wc);
		post_requests();
	}
	report_subject("%s", "");
	peer_barrier();
	each_target(transfer_expect_target);
	report_subject("operations %lu to %lu", batch.serial - batch.count, batch.serial - 1);
	pool_recycle();
	report_subject("%s", "");
	memset(batch.lanes, 0, sizeof(batch.lanes));
	batch.count = 0;
	batch.post_cursor = 0;
	batch.footprint = 0;
}
