/* SPDX-License-Identifier: BSD-3-Clause */
/* Shows ThreadSanitizer that an lcore's work ends before DPDK's wait for it does. */
#include <stdatomic.h>
#include <stdbool.h>

#include <rte_launch.h>
#include <rte_lcore.h>

static struct job {
	lcore_function_t *function;
	void *argument;
	atomic_bool done;
} jobs[RTE_MAX_LCORE];

/* The linker's --wrap gives these their names. */
__typeof__(rte_eal_remote_launch) launch __asm__("__wrap_rte_eal_remote_launch");
__typeof__(rte_eal_remote_launch) real_launch __asm__("__real_rte_eal_remote_launch");
void wait_for_all(void) __asm__("__wrap_rte_eal_mp_wait_lcore");

static int
run(void *argument)
{
	struct job *job = argument;
	int result = job->function(job->argument);

	job->done = true;
	return result;
}

int
launch(lcore_function_t *function, void *argument, unsigned int lcore)
{
	jobs[lcore].function = function;
	jobs[lcore].argument = argument;
	return real_launch(run, &jobs[lcore], lcore);
}

void
wait_for_all(void)
{
	unsigned int lcore;

	RTE_LCORE_FOREACH_WORKER(lcore) {
		rte_eal_wait_lcore(lcore);
		atomic_exchange(&jobs[lcore].done, false);
	}
}
