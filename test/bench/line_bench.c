/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints the nanoseconds that a cache line takes from the first allowed CPU to the next and back.
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#define TRIPS 500
#define BATCHES 40

static _Alignas(128) _Atomic unsigned int line[32];

/* The nth of the CPUs that the process may use. */
static cpu_set_t
allowed_cpu(int n)
{
	cpu_set_t all, one;

	sched_getaffinity(0, sizeof(all), &all);
	CPU_ZERO(&one);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &all) && !n--)
			CPU_SET(cpu, &one);
	return one;
}

static void
await(unsigned int value)
{
	while (atomic_load_explicit(line, memory_order_acquire) != value)
		;
}

static void *
answer(void *unused)
{
	for (unsigned int trip = 0; trip < TRIPS * BATCHES; trip++) {
		await(2 * trip + 1);
		atomic_store_explicit(line, 2 * trip + 2, memory_order_release);
	}
	return unused;
}

int
main(void)
{
	cpu_set_t here = allowed_cpu(0), there = allowed_cpu(1);
	pthread_attr_t placed;
	pthread_t thread;
	long best = 0;

	if (pthread_attr_init(&placed) ||
	    pthread_attr_setaffinity_np(&placed, sizeof(there), &there) ||
	    pthread_create(&thread, &placed, answer, NULL) ||
	    sched_setaffinity(0, sizeof(here), &here))
		errx(1, "cannot run on two CPUs: widen the choice with taskset");
	/* The best batch is one that nothing interrupted. */
	for (unsigned int trip = 0; trip < TRIPS * BATCHES;) {
		struct timespec began, ended;

		clock_gettime(CLOCK_MONOTONIC, &began);
		for (unsigned int end = trip + TRIPS; trip < end; trip++) {
			atomic_store_explicit(line, 2 * trip + 1, memory_order_release);
			await(2 * trip + 2);
		}
		clock_gettime(CLOCK_MONOTONIC, &ended);

		long ns =
			(ended.tv_sec - began.tv_sec) * 1000000000 + ended.tv_nsec - began.tv_nsec;

		best = best && best < ns ? best : ns;
	}
	return printf("%ld\n", best / TRIPS) < 0;
}
