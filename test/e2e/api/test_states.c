/* SPDX-License-Identifier: BSD-3-Clause */
/* The QP state machine, as ibv_modify_qp(3) and the kernel's table of transitions have it. */
#include <string.h>

#include "api/fixture.h"

/* perftest passes its peer's figure, whatever this device advertises. */
#define SOFT_ROCE_DEPTH 128

SUITE(states);

static const enum ibv_qp_type types[] = {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD};

/* Makes `a` anew in that state, joined to itself. */
static struct ibv_qp_attr
open_in(enum ibv_qp_type type, enum ibv_qp_state state)
{
	OPEN(&a, .qp_type = type);

	struct ibv_qp_attr attr = attributes_toward(&a);

	succeeds(qp_raise(a.qp, attr, state < IBV_QPS_RTS ? state : IBV_QPS_RTS));
	if (state > IBV_QPS_RTS)
		succeeds(move_to(a.qp, state));
	eventually(!query(a.qp).sq_draining);
	return attr;
}

static bool
is_legal(enum ibv_qp_state from, enum ibv_qp_state to)
{
	switch (to) {
	case IBV_QPS_INIT:
		return from <= IBV_QPS_INIT;
	case IBV_QPS_RTR:
		return from == IBV_QPS_INIT;
	case IBV_QPS_RTS:
		return from >= IBV_QPS_RTR && from <= IBV_QPS_SQE;
	case IBV_QPS_SQD:
		return from == IBV_QPS_RTS || from == IBV_QPS_SQD;
	default:
		return to != IBV_QPS_SQE;
	}
}

static void
try_transition(enum ibv_qp_type type, enum ibv_qp_state from, enum ibv_qp_state to)
{
	struct ibv_qp_attr attr = open_in(type, from);
	bool legal = is_legal(from, to);
	bool step = to >= IBV_QPS_INIT && to <= IBV_QPS_RTS && (!legal || to == from + 1);

	in_case("QP type %d from state %d to %d", type, from, to);
	require_eq(step ? qp_step(a.qp, attr, to) : move_to(a.qp, to), legal ? 0 : EINVAL);
	require_eq(query(a.qp).qp_state, legal ? to : from);
}

Test(states, only_the_legal_transitions_are_taken)
{
	for (size_t i = 0; i < COUNT(types); i++)
		for (enum ibv_qp_state from = IBV_QPS_RESET; from <= IBV_QPS_ERR; from++)
			for (enum ibv_qp_state to = IBV_QPS_RESET; to <= IBV_QPS_ERR; to++)
				/* Only an error leads to SQE. Devices differ on RESET to ERR. */
				if (from != IBV_QPS_SQE && (from || to != IBV_QPS_ERR))
					try_transition(types[i], from, to);
}

static int
optional_mask(enum ibv_qp_type type, enum ibv_qp_state to)
{
	int own = type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;

	if (to == IBV_QPS_INIT)
		return 0;
	if (to == IBV_QPS_RTR)
		return own | IBV_QP_PKEY_INDEX;
	return own | IBV_QP_CUR_STATE | (type == IBV_QPT_RC ? IBV_QP_MIN_RNR_TIMER : 0);
}

static void
try_masks(enum ibv_qp_type type, enum ibv_qp_state to)
{
	const int needs_a_capability = IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE | IBV_QP_CAP;
	const int required = qp_required_mask(type, to), optional = optional_mask(type, to);
	struct ibv_qp_attr attr = open_in(type, to - 1);

	attr.cur_qp_state = to - 1;
	attr.qp_state = to;
	for (int bit = IBV_QP_STATE << 1; bit <= IBV_QP_DEST_QPN; bit <<= 1) {
		if (bit & (optional | needs_a_capability))
			continue;
		in_case("QP type %d to state %d %s attribute %#x", type, to,
			bit & required ? "without" : "with", bit);
		require_eq(ibv_modify_qp(a.qp, &attr, required ^ bit), EINVAL);
		require_eq(query(a.qp).qp_state, to - 1);
	}
	in_case("QP type %d to state %d with all optional attributes", type, to);
	succeeds(ibv_modify_qp(a.qp, &attr, required | optional));
}

Test(states, each_step_needs_its_attributes_and_takes_no_others)
{
	for (size_t i = 0; i < COUNT(types); i++)
		for (enum ibv_qp_state to = IBV_QPS_INIT; to <= IBV_QPS_RTS; to++)
			try_masks(types[i], to);
}

#define REFUSES_VALUE(state, field, value)                                                         \
	do {                                                                                       \
		struct ibv_qp_attr bad = good;                                                     \
		bad.field = value;                                                                 \
		in_case(#field " = " #value);                                                      \
		require_eq(qp_step(a.qp, bad, state), EINVAL);                                     \
		require_eq(query(a.qp).qp_state, (state)-1);                                       \
	} while (0)

Test(states, a_value_out_of_range_is_refused)
{
	struct ibv_qp_attr good = open_in(IBV_QPT_RC, IBV_QPS_RESET);

	REFUSES_VALUE(IBV_QPS_INIT, port_num, host.limits.phys_port_cnt + 1);
	REFUSES_VALUE(IBV_QPS_INIT, pkey_index, host.limits.max_pkeys);
	succeeds(qp_step(a.qp, good, IBV_QPS_INIT));

	REFUSES_VALUE(IBV_QPS_RTR, path_mtu, 0);
	REFUSES_VALUE(IBV_QPS_RTR, min_rnr_timer, 32);
	REFUSES_VALUE(IBV_QPS_RTR, path_mtu, IBV_MTU_4096 + 1);
	REFUSES_VALUE(IBV_QPS_RTR, ah_attr.is_global, 0);
	REFUSES_VALUE(IBV_QPS_RTR, ah_attr.grh.sgid_index, 255);
	REFUSES_VALUE(IBV_QPS_RTR, max_dest_rd_atomic, SOFT_ROCE_DEPTH + 1);
	good.max_dest_rd_atomic = SOFT_ROCE_DEPTH;
	succeeds(qp_step(a.qp, good, IBV_QPS_RTR));

	REFUSES_VALUE(IBV_QPS_RTS, timeout, 32);
	REFUSES_VALUE(IBV_QPS_RTS, retry_cnt, 8);
	REFUSES_VALUE(IBV_QPS_RTS, rnr_retry, 8);
	REFUSES_VALUE(IBV_QPS_RTS, max_rd_atomic, SOFT_ROCE_DEPTH + 1);
	good.max_rd_atomic = SOFT_ROCE_DEPTH;
	succeeds(qp_step(a.qp, good, IBV_QPS_RTS));
}

Test(states, a_refused_change_applies_none_of_its_attributes)
{
	struct ibv_qp_attr change = {.min_rnr_timer = 3, .path_mtu = IBV_MTU_256};

	pair_open(IBV_QPT_RC);

	struct ibv_qp_attr before = query(a.qp);

	require_eq(ibv_modify_qp(a.qp, &change,
				 IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER | IBV_QP_PATH_MTU),
		   EINVAL);
	require_eq(query(a.qp).qp_access_flags, before.qp_access_flags);
	require_eq(query(a.qp).min_rnr_timer, before.min_rnr_timer);
	require_eq(query(a.qp).path_mtu, before.path_mtu);
	expect_working(&a, &b);
}

Test(states, a_query_returns_what_was_set_with_psns_cut_to_24_bits)
{
	struct ibv_qp_attr set = open_in(IBV_QPT_RC, IBV_QPS_RESET);

	set.sq_psn = 0xab123456;
	set.rq_psn = 0xcd654321;
	succeeds(qp_raise(a.qp, set, IBV_QPS_RTS));

	struct ibv_qp_attr got = query(a.qp);

	require_eq(got.sq_psn, 0x123456);
	require_eq(got.rq_psn, 0x654321);
	require_eq(got.path_mtu, set.path_mtu);
	require_eq(got.dest_qp_num, set.dest_qp_num);
	require_eq(got.qp_access_flags, set.qp_access_flags);
	require_eq(got.max_rd_atomic, set.max_rd_atomic);
	require_eq(got.max_dest_rd_atomic, set.max_dest_rd_atomic);
	require_eq(got.min_rnr_timer, set.min_rnr_timer);
	require_eq(got.timeout, set.timeout);
	require_eq(got.retry_cnt, set.retry_cnt);
	require_eq(got.rnr_retry, set.rnr_retry);
	require_eq(got.port_num, PORT);
	require_eq(got.cap.max_send_wr, a.cap.max_send_wr);
	require_eq(memcmp(&got.ah_attr.grh.dgid, &host.gid, sizeof(host.gid)), 0);
}

Test(states, posting_is_refused_until_the_queue_is_ready)
{
	for (enum ibv_qp_state state = IBV_QPS_RESET; state < IBV_QPS_RTS; state++) {
		in_case("state %d", state);
		open_in(IBV_QPT_RC, state);
		require_eq(try_receive(&a, piece_of(&a, 0, 8)),
			   state == IBV_QPS_RESET ? EINVAL : 0);
		require_eq(try_post(&a, work_between(&a, &a, IBV_WR_SEND, 8)), EINVAL);
		expect_empty(a.send_cq);
	}
}

Test(states, the_first_packet_in_rtr_raises_comm_est_once)
{
	OPEN(&a, .qp_type = IBV_QPT_RC);
	OPEN(&b, .qp_type = IBV_QPT_RC);
	succeeds(qp_raise(a.qp, attributes_toward(&b), IBV_QPS_RTS));
	succeeds(qp_raise(b.qp, attributes_toward(&a), IBV_QPS_RTR));
	require_eq(events_seen(IBV_EVENT_COMM_EST, b.qp), 0);
	expect_working(&a, &b);
	expect_event(IBV_EVENT_COMM_EST, b.qp);
	expect_working(&a, &b);
	let_device_run();
	require_eq(events_seen(IBV_EVENT_COMM_EST, b.qp), 1);
	require_eq(events_seen(IBV_EVENT_COMM_EST, a.qp), 0);
}

Test(states, sqd_finishes_what_has_begun_and_holds_the_rest)
{
	struct ibv_qp_attr drain = {.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1};

	pair_open(IBV_QPT_RC);
	/* Its first packet lands, which shows that it has begun; its last needs a receive. */
	post(&a, work(IBV_WR_RDMA_WRITE_WITH_IMM, LONG_MESSAGE));
	eventually(pattern_mismatch(b.bytes, 1024, a.pattern, 0) == 1024);
	succeeds(ibv_modify_qp(a.qp, &drain, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
	post(&a, work(IBV_WR_RDMA_WRITE, BUFFER_SIZE));
	require(query(a.qp).sq_draining, "drained with a request under way");
	require_eq(events_seen(IBV_EVENT_SQ_DRAINED, a.qp), 0);

	receive(&b, 0);
	expect_send(&a, IBV_WC_SUCCESS);
	expect_event(IBV_EVENT_SQ_DRAINED, a.qp);
	require_eq(query(a.qp).sq_draining, 0);
	expect_empty(a.send_cq);
	expect_copied(&a, &b, 0, LONG_MESSAGE);

	succeeds(move_to(a.qp, IBV_QPS_RTS));
	expect_send(&a, IBV_WC_SUCCESS);
	expect_copied(&a, &b, 0, BUFFER_SIZE);
}

Test(states, sqd_still_receives_takes_new_timers_and_is_silent_unless_asked)
{
	struct ibv_qp_attr timers = {.qp_state = IBV_QPS_SQD, .timeout = 19, .retry_cnt = 3};

	pair_open(IBV_QPT_RC);
	succeeds(move_to(a.qp, IBV_QPS_SQD));
	expect_working(&b, &a);
	eventually(!query(a.qp).sq_draining);
	succeeds(ibv_modify_qp(a.qp, &timers, IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT));
	require_eq(query(a.qp).timeout, timers.timeout);
	require_eq(events_seen(IBV_EVENT_SQ_DRAINED, a.qp), 0);
}

static void
expect_only_the_send_queue_to_stop(uint32_t length)
{
	for (size_t i = 1; i < COUNT(types); i++) {
		in_case("QP type %d, %u bytes", types[i], length);
		pair_open(types[i]);

		struct work bad = work(IBV_WR_SEND, length);

		bad.sge.lkey ^= 1;
		perform(bad, IBV_WC_LOC_PROT_ERR);
		expect_state(&a, IBV_QPS_SQE);
		perform(work(IBV_WR_SEND, 8), IBV_WC_WR_FLUSH_ERR);
		expect_working(&b, &a);
		succeeds(move_to(a.qp, IBV_QPS_RTS));
		expect_working(&a, &b);
	}
}

Test(states, a_send_error_on_uc_and_ud_stops_only_the_send_queue)
{
	expect_only_the_send_queue_to_stop(8);
	expect_only_the_send_queue_to_stop(512);
}
