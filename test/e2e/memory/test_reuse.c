/* SPDX-License-Identifier: BSD-3-Clause */
/* Once a QP is in error or gone, or a region is, its buffers are the program's again. */
#include "memory/pages.h"

#define MESSAGES 8
#define MESSAGE_SIZE 64

SUITE(reuse);

static void
ask_for_error(void)
{
	succeeds(move_to(b.qp, IBV_QPS_ERR));
}

static void
fail_a_request(void)
{
	struct work request = work_between(&b, &a, IBV_WR_RDMA_WRITE, LONG_MESSAGE);

	request.sge.lkey ^= 1;
	post(&b, request);
	expect_send(&b, IBV_WC_LOC_PROT_ERR);
}

static void
poll_all(void)
{
	for (int i = 0; i < MESSAGES; i++)
		expect_receive(&b, IBV_WC_SUCCESS);
}

static void
reset_qp(void)
{
	succeeds(move_to(b.qp, IBV_QPS_RESET));
}

static void
destroy_qp(void)
{
	succeeds(ibv_destroy_qp(b.qp));
}

static void
deregister(void)
{
	succeeds(ibv_dereg_mr(b.mr));
}

struct step {
	const char *name;
	void (*take)(void);
};

/* Leaves `b` with small messages that have arrived and are not polled. */
static void
receive_unpolled(void)
{
	pair_open(IBV_QPT_RC);
	adopt(&b, private_pages(NULL, BUFFER_SIZE), IBV_ACCESS_LOCAL_WRITE);
	for (int i = 0; i < MESSAGES; i++) {
		succeeds(try_receive(&b, piece_of(&b, i * MESSAGE_SIZE, MESSAGE_SIZE)));
		perform(work(IBV_WR_SEND, MESSAGE_SIZE), IBV_WC_SUCCESS);
	}
}

static void
expect_left_alone_after(void (*stop)(void))
{
	const struct step steps[] = {{"polling", poll_all},
				     {"RESET", reset_qp},
				     {"ibv_destroy_qp", destroy_qp},
				     {"ibv_dereg_mr", deregister}};

	for (size_t i = 0; i < COUNT(steps); i++) {
		in_case("%s, with the buffer reused", steps[i].name);
		receive_unpolled();
		stop();
		pattern_fill(b.bytes, BUFFER_SIZE, b.pattern, 0);
		steps[i].take();
		let_device_run();
		expect_untouched(&b);

		in_case("%s, with the buffer unmapped", steps[i].name);
		receive_unpolled();
		stop();
		succeeds(munmap(b.bytes, BUFFER_SIZE));
		steps[i].take();
	}
}

Test(reuse, after_an_error_that_was_asked_for)
{
	expect_left_alone_after(ask_for_error);
}

Test(reuse, after_a_failed_request)
{
	expect_left_alone_after(fail_a_request);
}

Test(reuse, amid_a_stream_of_writes)
{
	const struct step steps[] = {{"ERR", ask_for_error},
				     {"RESET", reset_qp},
				     {"ibv_destroy_qp", destroy_qp},
				     {"ibv_dereg_mr", deregister}};

	for (size_t i = 0; i < 4 * COUNT(steps); i++) {
		unsigned access = i / COUNT(steps) % 2 ? ON_DEMAND : ACCESS_ALL;

		in_case("%s, access %#x", steps[i % COUNT(steps)].name, access);
		pair_open(IBV_QPT_RC);
		adopt(&b, private_pages(NULL, BUFFER_SIZE), access);
		for (int n = 0; n < DEPTH; n++)
			post(&a, work(IBV_WR_RDMA_WRITE, BUFFER_SIZE));
		expect_send(&a, IBV_WC_SUCCESS);
		steps[i % COUNT(steps)].take();
		pattern_fill(b.bytes, BUFFER_SIZE, b.pattern, 0);
		let_device_run();
		expect_untouched(&b);
		succeeds(ibv_destroy_qp(a.qp));
	}
}
