/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues: events, overrun, resizing, the extended interface and timestamps. */
#include <fcntl.h>
#include <poll.h>
#include <time.h>
#include <unistd.h>

#include "api/fixture.h"

SUITE(completions);

static struct ibv_comp_channel *channel;

/* The receive CQ of `b` reports to the channel. */
static void
open_with_channel(void)
{
	channel = made(ibv_create_comp_channel(host.context));
	succeeds(fcntl(channel->fd, F_SETFL, O_NONBLOCK));
	OPEN(&a, .qp_type = IBV_QPT_RC);
	OPEN(&b, .recv_cq = made(ibv_create_cq(host.context, DEPTH, &b, channel, 0)));
	ends_connect(&a, &b);
}

static void
deliver(unsigned flags)
{
	struct work send = work(IBV_WR_SEND, 8);

	send.wr.send_flags |= flags;
	receive(&b, 8);
	perform(send, IBV_WC_SUCCESS);
	expect_receive(&b, IBV_WC_SUCCESS);
}

static void
expect_cq_events(int count)
{
	struct pollfd ready = {.fd = channel->fd, .events = POLLIN};
	struct ibv_cq *cq;
	void *context;

	while (count--) {
		require_eq(poll(&ready, 1, PATIENCE_SECONDS * 1000), 1);
		succeeds(ibv_get_cq_event(channel, &cq, &context));
		require(cq == b.recv_cq && context == &b, "the event names another CQ");
		ibv_ack_cq_events(cq, 1);
	}
	let_device_run();
	require_eq(ibv_get_cq_event(channel, &cq, &context), -1);
	require_eq(errno, EAGAIN);
}

Test(completions, each_arming_gives_one_event)
{
	open_with_channel();
	deliver(0);
	expect_cq_events(0);
	for (int i = 0; i < 3; i++) {
		succeeds(ibv_req_notify_cq(b.recv_cq, 0));
		succeeds(ibv_req_notify_cq(b.recv_cq, 0));
		expect_cq_events(0);
		deliver(0);
		deliver(0);
		expect_cq_events(1);
	}
}

Test(completions, arming_for_solicited_events_ignores_plain_messages_but_not_errors)
{
	open_with_channel();
	succeeds(ibv_req_notify_cq(b.recv_cq, 1));
	deliver(0);
	expect_cq_events(0);
	deliver(IBV_SEND_SOLICITED);
	expect_cq_events(1);

	succeeds(ibv_req_notify_cq(b.recv_cq, 1));
	receive(&b, 8);
	succeeds(move_to(b.qp, IBV_QPS_ERR));
	expect_cq_events(1);
}

Test(completions, arming_for_solicited_events_does_not_narrow_an_earlier_arming)
{
	open_with_channel();
	succeeds(ibv_req_notify_cq(b.recv_cq, 0));
	succeeds(ibv_req_notify_cq(b.recv_cq, 1));
	deliver(0);
	expect_cq_events(1);
}

Test(completions, a_qp_that_signals_all_needs_no_flag)
{
	OPEN(&a, .sq_sig_all = 1);
	ends_connect(&a, &a);

	struct work write = work_between(&a, &a, IBV_WR_RDMA_WRITE, 0);

	write.wr.send_flags = 0;
	require_eq(perform(write, IBV_WC_SUCCESS).opcode, IBV_WC_RDMA_WRITE);
}

static void
open_with_send_cq(struct ibv_cq *cq)
{
	OPEN(&a, .send_cq = cq, .cap.max_send_wr = 4 * DEPTH);
	OPEN(&b, .qp_type = IBV_QPT_RC);
	ends_connect(&a, &b);
}

Test(completions, an_overrun_raises_an_event_and_overwrites_nothing)
{
	open_with_send_cq(new_cq(4));
	for (int i = 0; i <= a.send_cq->cqe; i++)
		post(&a, work(IBV_WR_RDMA_WRITE, 8));
	expect_event(IBV_EVENT_CQ_ERR, a.send_cq);
	expect_event(IBV_EVENT_QP_FATAL, a.qp);
	expect_state(&a, IBV_QPS_ERR);
	for (int i = 0; i < a.send_cq->cqe; i++)
		expect_send(&a, IBV_WC_SUCCESS);
}

Test(completions, resizing_a_busy_cq_loses_nothing)
{
	open_with_send_cq(new_cq(DEPTH));
	for (int round = 0; round < 100; round++) {
		int entries = DEPTH << round % 5;

		while (a.sends_posted - a.sends_seen < DEPTH)
			post(&a, work(IBV_WR_RDMA_WRITE, LONG_MESSAGE));
		succeeds(ibv_resize_cq(a.send_cq, entries));
		require(a.send_cq->cqe >= entries, "cqe is only %d", a.send_cq->cqe);
		for (int i = 0; i <= round % DEPTH; i++)
			expect_send(&a, IBV_WC_SUCCESS);
	}
	while (a.sends_seen < a.sends_posted)
		expect_send(&a, IBV_WC_SUCCESS);
	expect_empty(a.send_cq);
}

Test(completions, a_cq_does_not_shrink_below_its_contents)
{
	pair_open(IBV_QPT_RC);
	for (int i = 0; i < DEPTH; i++) {
		receive(&b, 8);
		perform(work(IBV_WR_SEND, 8), IBV_WC_SUCCESS);
	}
	require_eq(ibv_resize_cq(b.recv_cq, 1), EINVAL);
	require_eq(ibv_resize_cq(b.recv_cq, host.limits.max_cqe + 1), EINVAL);
	for (int i = 0; i < DEPTH; i++)
		expect_receive(&b, IBV_WC_SUCCESS);
}

Test(completions, what_was_posted_just_before_a_shrink_counts_as_contents)
{
	pair_open(IBV_QPT_UD);

	struct work send = work(IBV_WR_SEND, 8);

	perform(send, IBV_WC_SUCCESS);
	for (int round = 0; round < 100; round++) {
		post(&a, send);
		post(&a, send);
		require_eq(ibv_resize_cq(a.send_cq, 1), EINVAL);
		expect_send(&a, IBV_WC_SUCCESS);
		expect_send(&a, IBV_WC_SUCCESS);
	}
}

/* The receives of `b` complete on the CQ that is returned. */
static struct ibv_cq_ex *
open_extended(enum ibv_qp_type type, uint64_t fields)
{
	struct ibv_cq_init_attr_ex init = {.cqe = DEPTH, .wc_flags = fields};
	struct ibv_cq_ex *cq = made(ibv_create_cq_ex(host.context, &init));

	OPEN(&a, .qp_type = type);
	OPEN(&b, .qp_type = type, .recv_cq = ibv_cq_ex_to_cq(cq));
	ends_connect(&a, &b);
	return cq;
}

static void
start_poll(struct ibv_cq_ex *cq)
{
	int error;

	eventually((error = ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0})) != ENOENT);
	succeeds(error);
}

Test(completions, an_extended_cq_gives_every_field)
{
	struct ibv_cq_ex *cq =
		open_extended(IBV_QPT_UD, IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM |
						  IBV_WC_EX_WITH_QP_NUM | IBV_WC_EX_WITH_SRC_QP);

	require_eq(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}), ENOENT);
	for (uint32_t i = 0; i < 3; i++) {
		struct work send = work(IBV_WR_SEND_WITH_IMM, i);

		send.wr.imm_data = 0x11223344 + i;
		receive(&b, 100);
		perform(send, IBV_WC_SUCCESS);
	}
	start_poll(cq);
	for (uint32_t i = 0; i < 3; i++) {
		if (i)
			eventually(ibv_next_poll(cq) == 0);
		require_eq(cq->wr_id, i);
		require_eq(cq->status, IBV_WC_SUCCESS);
		require_eq(ibv_wc_read_opcode(cq), IBV_WC_RECV);
		require_eq(ibv_wc_read_byte_len(cq), GRH_SIZE + i);
		require_eq(ibv_wc_read_imm_data(cq), 0x11223344 + i);
		require_eq(ibv_wc_read_wc_flags(cq), IBV_WC_GRH | IBV_WC_WITH_IMM);
		require_eq(ibv_wc_read_qp_num(cq), b.qp->qp_num);
		require_eq(ibv_wc_read_src_qp(cq), a.qp->qp_num);
	}
	require_eq(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
}

Test(completions, an_extended_cq_refuses_what_it_does_not_know)
{
	struct ibv_cq_init_attr_ex field = {.cqe = 1, .wc_flags = 1ull << 40};
	struct ibv_cq_init_attr_ex mask = {.cqe = 1, .comp_mask = 1u << 30};

	require(!ibv_create_cq_ex(host.context, &field), "an unknown field was accepted");
	require(!ibv_create_cq_ex(host.context, &mask), "an unknown comp_mask was accepted");
}

SUITE(timestamps);

#define BOTH_CLOCKS                                                                                \
	(IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)
#define LATE_MS 100
/* A device may read its clock once for a burst of packets. */
#define SLACK_MS 25

struct moment {
	uint64_t ticks;
	uint64_t wall_ns;
};

static uint64_t
nanoseconds(struct timespec time)
{
	return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static struct moment
now(void)
{
	struct ibv_values_ex values = {.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};
	struct timespec wall;

	succeeds(ibv_query_rt_values_ex(host.context, &values));
	clock_gettime(CLOCK_REALTIME, &wall);
	return (struct moment){nanoseconds(values.raw_clock), nanoseconds(wall)};
}

static struct moment
next_stamp(struct ibv_cq_ex *cq)
{
	start_poll(cq);
	require_eq(cq->status, IBV_WC_SUCCESS);

	struct moment stamp = {ibv_wc_read_completion_ts(cq),
			       ibv_wc_read_completion_wallclock_ns(cq)};

	ibv_end_poll(cq);
	return stamp;
}

static void
expect_between(uint64_t stamp, uint64_t first, uint64_t last, uint64_t per_ms)
{
	require(stamp + SLACK_MS * per_ms >= first && stamp <= last + SLACK_MS * per_ms,
		"%lu is not between %lu and %lu", stamp, first, last);
}

Test(timestamps, a_completion_polled_late_carries_its_true_time)
{
	struct ibv_cq_ex *cq = open_extended(IBV_QPT_RC, BOTH_CLOCKS);

	receive(&b, 8);

	struct moment before = now();

	perform(work(IBV_WR_SEND, 8), IBV_WC_SUCCESS);

	struct moment after = now();

	usleep(LATE_MS * 1000);

	struct moment stamp = next_stamp(cq);

	expect_between(stamp.ticks, before.ticks, after.ticks, host.extended.hca_core_clock);
	expect_between(stamp.wall_ns, before.wall_ns, after.wall_ns, 1000000);
	require(now().ticks - after.ticks >= (LATE_MS - 1) * host.extended.hca_core_clock,
		"the device clock is slower than hca_core_clock says");
}

Test(timestamps, never_go_back_on_a_qp)
{
	struct ibv_cq_ex *cq = open_extended(IBV_QPT_RC, BOTH_CLOCKS);
	uint64_t first = 0, last = 0;

	require(host.extended.completion_timestamp_mask, "timestamps are not advertised");
	for (int round = 0; round < 20; round++) {
		for (uint32_t i = 0; i < DEPTH; i++) {
			receive(&b, LONG_MESSAGE);
			post(&a, work(IBV_WR_SEND, i % 2 ? 8 : LONG_MESSAGE));
		}
		for (int i = 0; i < DEPTH; i++) {
			uint64_t ticks = next_stamp(cq).ticks;

			require(ticks >= last, "%lu came after %lu", ticks, last);
			first = first ? first : ticks;
			last = ticks;
			expect_send(&a, IBV_WC_SUCCESS);
		}
	}
	require(last > first, "the clock stands still");
}
