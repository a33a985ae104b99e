/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Prints the speed of each ICRC kernel as JSON. Calls are independent and their buffers are in the
 * cache, as for the packets of one burst.
 */
#include <jansson.h>
#include <stdlib.h>
#include <time.h>

#include "roce/wire/icrc.h"

#define BURST 32
#define BURSTS 100
#define ROUNDS 51
/* An odd number of cache lines, so that the buffers spread over the cache's sets. */
#define STRIDE (69 * 64)
/* Where malloc puts a large block. */
#define MEMORY_OFFSET 16
#define MIDDLE_HEADERS (CRAG_IPV4_LEN + CRAG_UDP_LEN + CRAG_BTH_LEN)
#define WRITE_HEADERS (MIDDLE_HEADERS + CRAG_RETH_LEN)
#define ACK_HEADERS (MIDDLE_HEADERS + CRAG_AETH_LEN)

enum call {
	SUM,
	FILL,
	DRAIN
};

static const struct figure {
	const char *name;
	enum call call;
	size_t headers, payload;
} figures[] = {
	{"sum_4096_gbps", SUM, MIDDLE_HEADERS, CRAG_MAX_MTU},
	{"fill_4096_gbps", FILL, MIDDLE_HEADERS, CRAG_MAX_MTU},
	{"drain_4096_gbps", DRAIN, MIDDLE_HEADERS, CRAG_MAX_MTU},
	{"sum_write_64_ns", SUM, WRITE_HEADERS, 64},
	{"fill_write_64_ns", FILL, WRITE_HEADERS, 64},
	{"sum_ack_ns", SUM, ACK_HEADERS, 0},
};

static _Alignas(64) uint8_t frames[BURST][STRIDE];
static _Alignas(64) uint8_t memory[MEMORY_OFFSET + BURST * CRAG_MAX_MTU];

static double
now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void
burst(const struct crag_icrc_kernel *kernel, const struct figure *figure)
{
	size_t headers = figure->headers, payload = figure->payload;

	for (size_t i = 0; i < BURST; i++) {
		uint8_t *l3 = frames[i] + CRAG_ETH_LEN;
		uint8_t *buffer = memory + MEMORY_OFFSET + i * payload;

		if (figure->call == SUM)
			kernel->sum(l3, CRAG_NET_IPV4, headers + payload);
		else if (figure->call == FILL)
			kernel->fill(l3, CRAG_NET_IPV4, headers, buffer, payload);
		else
			kernel->drain(l3, CRAG_NET_IPV4, headers, buffer, payload);
	}
}

static int
ascending(const void *a, const void *b)
{
	double difference = *(const double *)a - *(const double *)b;

	return (difference > 0) - (difference < 0);
}

static double
median_ns(const struct crag_icrc_kernel *kernel, const struct figure *figure)
{
	double rounds[ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		double start = now_ns();

		for (int i = 0; i < BURSTS; i++)
			burst(kernel, figure);
		rounds[round] = (now_ns() - start) / (BURSTS * BURST);
	}
	qsort(rounds, ROUNDS, sizeof(*rounds), ascending);
	return rounds[ROUNDS / 2];
}

static json_t *
measure(const struct crag_icrc_kernel *kernel)
{
	json_t *result = json_object();

	for (size_t i = 0; i < sizeof(figures) / sizeof(*figures); i++) {
		double ns = median_ns(kernel, &figures[i]);
		double value = figures[i].payload == CRAG_MAX_MTU ? CRAG_MAX_MTU * 8 / ns : ns;

		json_object_set_new(result, figures[i].name, json_real(value));
	}
	return result;
}

int
main(void)
{
	const struct crag_icrc_kernel *kernel;
	json_t *kernels = json_object();

	memset(frames, 0x5a, sizeof(frames));
	memset(memory, 0xc3, sizeof(memory));
	for (unsigned int i = 1; (kernel = crag_icrc_available(i)); i++)
		json_object_set_new(kernels, kernel->name, measure(kernel));
	/* Last, because ISA-L leaves the wide registers dirty, which halves the speed of SSE code.
	 */
	kernel = crag_icrc_available(0);
	json_object_set_new(kernels, kernel->name, measure(kernel));

	json_t *report = json_pack("{s:s, s:o}", "chosen", crag_icrc.name, "kernels", kernels);
	int err = json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(4));

	putchar('\n');
	json_decref(report);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}
