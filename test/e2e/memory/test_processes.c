/* SPDX-License-Identifier: BSD-3-Clause */
/* A region belongs to the program that registered it: across fork, exec and a change of user. */
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "memory/pages.h"

SUITE(processes);

static void
await_stop(pid_t pid)
{
	int status;

	require_eq(waitpid(pid, &status, WUNTRACED), pid);
	require(WIFSTOPPED(status), "the helper ended with wait status %#x", status);
}

static void
resume_and_join(pid_t pid)
{
	succeeds(kill(pid, SIGCONT));
	helper_join(pid);
}

static void
keep_the_inherited_bytes(void)
{
	raise(SIGSTOP);
	expect_untouched(&b);
}

static void
keep_bytes_of_its_own(void)
{
	pattern_fill(b.bytes, BUFFER_SIZE, NEW, 0);
	raise(SIGSTOP);
	expect_bytes(b.bytes, BUFFER_SIZE, NEW, 0);
}

static void
unmap_the_inherited_bytes(void)
{
	succeeds(munmap(b.bytes, BUFFER_SIZE));
	raise(SIGSTOP);
}

Test(processes, after_fork_the_parent_keeps_its_pages_and_the_child_is_not_reached)
{
	void (*const children[])(void) = {keep_the_inherited_bytes, keep_bytes_of_its_own,
					  unmap_the_inherited_bytes};

	for (size_t i = 0; i < COUNT(children); i++) {
		in_case("child %zu", i);
		pair_open(IBV_QPT_RC);
		adopt(&b, private_pages(NULL, BUFFER_SIZE), ACCESS_ALL);

		pid_t child = helper_start(children[i]);

		await_stop(child);
		/* The parent's store would part it from pages that were left to copy-on-write. */
		b.pattern = OLD;
		expect_reachable();
		resume_and_join(child);
		expect_reachable();
	}
}

Test(processes, memory_that_is_registered_after_fork_is_the_parents_alone)
{
	pair_open(IBV_QPT_RC);
	b.bytes = private_pages(NULL, BUFFER_SIZE);
	pattern_fill(b.bytes, BUFFER_SIZE, b.pattern, 0);

	pid_t child = helper_start(keep_the_inherited_bytes);

	await_stop(child);
	b.mr = register_again(&b, host.pd, ACCESS_ALL);
	perform(work(IBV_WR_RDMA_WRITE, BUFFER_SIZE), IBV_WC_SUCCESS);
	expect_copied(&a, &b, 0, BUFFER_SIZE);
	resume_and_join(child);
}

static struct {
	unsigned access;
	bool lingers;
	uint32_t qpn, rkey;
	atomic_bool written;
} * target;

static int
linger(void *unused)
{
	(void)unused;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pause();
}

static void
be_written_to_and_exec(void)
{
	host_open();
	OPEN(&b, .qp_type = IBV_QPT_RC);
	adopt(&b, private_pages(LANDING, BUFFER_SIZE), target->access);
	succeeds(qp_raise(b.qp, attributes_toward(&a), IBV_QPS_RTS));
	target->qpn = b.qp->qp_num;
	target->rkey = b.mr->rkey;
	raise(SIGSTOP);
	eventually(target->written);
	expect_copied(&a, &b, 0, BUFFER_SIZE);
	/* It holds the old program's descriptors and memory, so the daemon sees no end of it. */
	if (target->lingers)
		require(clone(linger, private_pages(NULL, BUFFER_SIZE) + BUFFER_SIZE, CLONE_VM,
			      NULL) > 0,
			"clone: errno %d", errno);
	succeeds(execlp("next-program", "next-program", NULL));
}

static void
write_to_target(void)
{
	struct work request = work_between(&a, &a, IBV_WR_RDMA_WRITE, BUFFER_SIZE);

	request_aim(&request.wr, (uintptr_t)LANDING, target->rkey);
	post(&a, request);
}

/* The WRITE after the exec may succeed on the old pages, fail, or get no answer. */
Test(processes, after_exec_the_next_program_is_not_reached)
{
	target = shared_pages(sizeof(*target));
	for (int i = 0; i < 4; i++) {
		target->access = i % 2 ? ON_DEMAND : ACCESS_ALL;
		target->lingers = i / 2;
		target->written = false;
		in_case("access %#x, %s", target->access, i / 2 ? "a process lingers" : "alone");
		OPEN(&a, .qp_type = IBV_QPT_RC);

		pid_t pid = helper_start(be_written_to_and_exec);

		await_stop(pid);
		succeeds(qp_raise(a.qp, qp_attributes(host.gid_index, host.gid, target->qpn),
				  IBV_QPS_RTS));
		succeeds(kill(pid, SIGCONT));
		write_to_target();
		expect_send(&a, IBV_WC_SUCCESS);
		target->written = true;
		await_stop(pid);
		write_to_target();
		let_device_run();
		resume_and_join(pid);
		succeeds(ibv_destroy_qp(a.qp));
	}
}

static void
stop_being_dumpable(void)
{
	drop_root(ALICE);
	succeeds(prctl(PR_SET_DUMPABLE, 0));
}

static void
use_the_heap(void)
{
	pair_open(IBV_QPT_RC);
	expect_reachable();
	expect_working(&a, &b);
	b.mr = register_again(&b, host.pd, ON_DEMAND);
	expect_reachable();
}

static void
open_when_not_dumpable(void)
{
	stop_being_dumpable();
	host_open();
	use_the_heap();
}

static void
open_while_dumpable(void)
{
	host_open();
	pair_open(IBV_QPT_RC);
	stop_being_dumpable();
	expect_reachable();
	use_the_heap();
}

Test(processes, one_that_is_not_dumpable_uses_its_heap)
{
	helper_join(helper_start(open_when_not_dumpable));
}

Test(processes, one_that_stops_being_dumpable_goes_on_using_its_heap)
{
	helper_join(helper_start(open_while_dumpable));
}
