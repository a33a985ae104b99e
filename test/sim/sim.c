/* SPDX-License-Identifier: BSD-3-Clause */
/* A simulation's life, its memory and its random numbers. */
#include "sim.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct allocation {
	struct allocation *next;
	void *memory;
	void (*release)(void *);
};

struct sim sim;

static struct allocation *allocations;
static struct sigaction before_crash[NSIG];
static char last_words[32];

/* AddressSanitizer calls this before its report. */
void __asan_on_error(void);

void
__asan_on_error(void)
{
	if (write(STDERR_FILENO, last_words, strlen(last_words)) < 0)
		_exit(1);
}

static void
on_crash(int number)
{
	__asan_on_error();
	sigaction(number, &before_crash[number], NULL);
}

static __attribute__((constructor)) void
watch_for_crashes(void)
{
	const struct sigaction action = {.sa_handler = on_crash};

	sigaction(SIGSEGV, &action, &before_crash[SIGSEGV]);
	sigaction(SIGABRT, &action, &before_crash[SIGABRT]);
}

void
sim_begin(unsigned int seed)
{
	sim = (struct sim){
		.seed = seed, .random = seed, .network = {.delay = 5 * SIM_US, .gbps = 100}};
	TAILQ_INIT(&sim.to_switch);
	sim.start = sim.now = SIM_MS + sim_below(UINT32_MAX);
	snprintf(last_words, sizeof(last_words), "seed %u crashed\n", seed);
}

void
sim_end(void)
{
	sim_clients_end();
	for (struct sim_frame *frame; (frame = TAILQ_FIRST(&sim.to_switch)); free(frame))
		TAILQ_REMOVE(&sim.to_switch, frame, link);
	for (struct allocation *last; (last = allocations); free(last)) {
		allocations = last->next;
		if (last->release)
			last->release(last->memory);
		free(last->memory);
	}
}

bool
sim_next_seed(unsigned int run, unsigned int count)
{
	const char *only = getenv("CRAG_SIM_SEED"), *many = getenv("CRAG_SIM_SEEDS");

	if (run >= (only ? 1 : many ? strtoul(many, NULL, 0) : count))
		return false;
	sim_begin(only ? strtoul(only, NULL, 0) : run + 1);
	return true;
}

void *
sim_alloc(size_t size, void (*release)(void *))
{
	struct allocation *new = malloc(sizeof(*new));

	sim_check(new && !posix_memalign(&new->memory, CRAG_CACHE_LINE, size));
	new->next = allocations;
	new->release = release;
	allocations = new;
	return memset(new->memory, 0, size);
}

/* SplitMix64, which gives the same numbers with every C library. */
uint64_t
sim_random(void)
{
	uint64_t z = sim.random += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

uint32_t
sim_below(uint32_t limit)
{
	return (sim_random() >> 32) * limit >> 32;
}

bool
sim_chance(double chance)
{
	return chance > 0 && sim_below(UINT32_MAX) < chance * UINT32_MAX;
}

void
sim_fill(void *bytes, size_t length)
{
	uint8_t *at = bytes;

	for (; length >= 8; length -= 8, at += 8)
		crag_put64(at, sim_random());
	while (length--)
		*at++ = sim_random();
}
