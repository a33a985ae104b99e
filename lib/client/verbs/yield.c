/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/yield.h"

#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define BUSY_ENGINE_NAP_NS 20000
/* Later than the next tick, so that the kernel need not set the CPU's timer for it. */
#define LOST_ENGINE_NS 20000000
#define MOST_CQS_IN_TURN 16
/* A thread whose turn takes longer has other work between its polls, and must not sleep. */
#define LONGEST_TURN_NS 4000

/* The thread's polls since it last found something or gave way. */
static _Thread_local struct {
	const struct vb_cq *first;
	unsigned int count;
	uint64_t since;
} in_vain;

static uint64_t
now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ull + now.tv_nsec;
}

/* See datapath/engine/hand_over.h. */
static void
wait_for_engine(struct vb_context *ctx)
{
	struct crag_doorbell *bell = (struct crag_doorbell *)ctx->doorbells.start;

	if (atomic_exchange(&bell->waiting, CRAG_POLLER_WAITS) == CRAG_ENGINE_NAPS)
		syscall(SYS_futex, &bell->waiting, FUTEX_WAKE, 1);
	if (ctx->page->hand_over_cpu && !vb_daemon_gone(ctx))
		syscall(SYS_futex, &bell->waiting, FUTEX_WAIT, CRAG_POLLER_WAITS,
			&(struct timespec){.tv_nsec = LOST_ENGINE_NS});
}

static void
give_way(struct vb_context *ctx)
{
	const struct crag_device_page *page = ctx->page;
	uint32_t cpu = sched_getcpu();

	if (atomic_load_explicit(&page->hand_over_cpu, memory_order_relaxed) == cpu + 1)
		wait_for_engine(ctx);
	else if (atomic_load_explicit(&page->busy_engines[cpu % CRAG_CPU_SLOTS],
				      memory_order_relaxed))
		/* Not nanosleep, since polling is no cancellation point. */
		syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = BUSY_ENGINE_NAP_NS}, NULL);
	else
		sched_yield();
}

/* Many programs poll several CQs in turn. They give way once a turn has found all of them empty. */
void
vb_yield_if_idle(struct vb_cq *cq, bool found)
{
	if (found) {
		in_vain.count = 0;
	} else if (!in_vain.count++) {
		in_vain.first = cq;
		in_vain.since = now_ns();
	} else if (in_vain.first == cq || in_vain.count > MOST_CQS_IN_TURN) {
		in_vain.count = 0;
		if (now_ns() - in_vain.since > LONGEST_TURN_NS)
			sched_yield();
		else
			give_way(cq->ctx);
	}
}
