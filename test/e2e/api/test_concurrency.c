/* SPDX-License-Identifier: BSD-3-Clause */
/* Threads that share objects, and children of a process that has the device open. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/fixture.h"

#define THREADS 4
#define ADDS 2000

SUITE(threads);

static atomic_uint completed;
static atomic_bool seen[THREADS * ADDS];

static void
run_threads(void *(*body)(void *))
{
	pthread_t threads[THREADS];
	uint32_t numbers[THREADS];

	for (uint32_t i = 0; i < THREADS; i++) {
		numbers[i] = i;
		succeeds(pthread_create(&threads[i], NULL, body, &numbers[i]));
	}
	for (int i = 0; i < THREADS; i++)
		succeeds(pthread_join(threads[i], NULL));
}

/* Each addition returns the count before it, so no two may return the same. */
static void
tally(uint64_t fetched)
{
	require(fetched < COUNT(seen) && !atomic_exchange(&seen[fetched], true),
		"an addition returned %lu", fetched);
	completed++;
}

static void
tally_completions(void)
{
	struct ibv_wc wcs[4];
	int count = ibv_poll_cq(a.send_cq, COUNT(wcs), wcs);

	for (int i = 0; i < count; i++) {
		require_eq(wcs[i].status, IBV_WC_SUCCESS);
		tally(((uint64_t *)a.bytes)[wcs[i].wr_id]);
	}
	if (count <= 0)
		be_patient();
}

static void *
add_on_the_shared_qp(void *number)
{
	struct work add = work(IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
	struct ibv_send_wr *bad;

	add.wr.sg_list = &add.sge;
	for (uint32_t i = 0; i < ADDS; i++) {
		int error;

		add.wr.wr_id = *(uint32_t *)number * ADDS + i;
		add.sge = piece_of(&a, add.wr.wr_id * 8, 8);
		while ((error = ibv_post_send(a.qp, &add.wr, &bad)) == ENOMEM)
			tally_completions();
		succeeds(error);
	}
	while (completed < COUNT(seen))
		tally_completions();
	return NULL;
}

static void
count_with(void *(*body)(void *))
{
	pair_open(IBV_QPT_RC);
	*(uint64_t *)b.bytes = 0;
	run_threads(body);
	require_eq(completed, COUNT(seen));
	require_eq(*(uint64_t *)b.bytes, COUNT(seen));
}

Test(threads, share_one_qp_and_one_cq)
{
	count_with(add_on_the_shared_qp);
}

static void *
add_on_qps_of_its_own(void *unused)
{
	const int each = 50;

	for (int round = 0; round < ADDS / each; round++) {
		struct end own;

		OPEN(&own, .qp_type = IBV_QPT_RC);
		ends_connect(&own, &own);

		struct work add = work_between(&own, &b, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);

		for (int i = 0; i < each; i++) {
			add.sge = piece_of(&own, i * 8, 8);
			post(&own, add);
		}
		for (int i = 0; i < each; i++) {
			expect_send(&own, IBV_WC_SUCCESS);
			tally(((uint64_t *)own.bytes)[i]);
		}
		succeeds(ibv_destroy_qp(own.qp));
		succeeds(ibv_destroy_cq(own.send_cq));
		succeeds(ibv_dereg_mr(own.mr));
	}
	return unused;
}

Test(threads, make_use_and_destroy_objects_at_once)
{
	count_with(add_on_qps_of_its_own);
}

SUITE(fork);

static void
use_the_device_anew(void)
{
	host_open();
	pair_open(IBV_QPT_RC);
	expect_working(&a, &b);
	succeeds(ibv_close_device(host.context));
}

/* As a library's exit handler does. Whether the calls succeed is left open. */
static void
tear_down_what_was_inherited(void)
{
	ibv_destroy_qp(a.qp);
	ibv_dereg_mr(b.mr);
	ibv_destroy_cq(a.send_cq);
	ibv_close_device(host.context);
}

static void
sleep_until_killed(void)
{
	pause();
}

static void
expect_parent_undisturbed(void (*child)(void))
{
	pair_open(IBV_QPT_RC);
	post(&a, work(IBV_WR_SEND, LONG_MESSAGE));
	helper_join(helper_start(child));
	receive(&b, LONG_MESSAGE);
	expect_send(&a, IBV_WC_SUCCESS);
	expect_receive(&b, IBV_WC_SUCCESS);
	expect_copied(&a, &b, 0, LONG_MESSAGE);
	succeeds(ibv_destroy_qp(a.qp));
}

Test(fork, a_child_opens_the_device_itself)
{
	expect_parent_undisturbed(use_the_device_anew);
}

Test(fork, a_child_cannot_destroy_its_parents_objects)
{
	expect_parent_undisturbed(tear_down_what_was_inherited);
}

Test(fork, data_reaches_the_parent_while_a_child_shares_its_pages)
{
	pair_open(IBV_QPT_RC);

	pid_t child = helper_start(sleep_until_killed);

	perform(work(IBV_WR_RDMA_WRITE, BUFFER_SIZE), IBV_WC_SUCCESS);
	expect_copied(&a, &b, 0, BUFFER_SIZE);
	succeeds(kill(child, SIGKILL));
	require_eq(waitpid(child, NULL, 0), child);
	expect_working(&a, &b);
}
