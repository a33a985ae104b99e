/* SPDX-License-Identifier: BSD-3-Clause */
/* The portable ICRC kernel, the kernels' tables, and the choice among them. */
#include <isa-l/crc.h>
#include <string.h>

#include "roce/wire/icrc_private.h"

#define BTH_CONGESTION_BYTE 4
#define UDP_CHECKSUM_FROM_END 2

struct crag_icrc_tables crag_icrc_tables;
struct crag_icrc_kernel crag_icrc;

static const struct crag_icrc_kernel *kernels[4];
static unsigned int kernel_count;

static uint32_t
portable_sum(const uint8_t *l3, enum crag_network network, size_t length)
{
	size_t head = length < ICRC_MASKED_LEN ? length : ICRC_MASKED_LEN;
	uint8_t masked[ICRC_MASKED_LEN] = {0};

	memcpy(masked, l3, head);
	for (size_t i = 0; i < sizeof(masked); i++)
		masked[i] |= crag_icrc_tables.ones[network][i];

	uint32_t crc = crc32_gzip_refl(~ICRC_SEED, masked, head);

	return length > head ? crc32_gzip_refl(crc, l3 + head, length - head) : crc;
}

static uint32_t
portable_fill(uint8_t *l3, enum crag_network network, size_t headers, const void *from,
	      size_t payload)
{
	if (payload)
		memcpy(l3 + headers, from, payload);
	memset(l3 + headers + payload, 0, icrc_pad(payload));
	return portable_sum(l3, network, headers + payload + icrc_pad(payload));
}

static uint32_t
portable_drain(const uint8_t *l3, enum crag_network network, size_t headers, void *to,
	       size_t payload)
{
	if (payload)
		memcpy(to, l3 + headers, payload);
	return portable_sum(l3, network, headers + payload);
}

static const struct crag_icrc_kernel portable = {"portable", portable_sum, portable_fill,
						 portable_drain};

static void
make_mask(enum crag_network network)
{
	/* Type of service, time to live and checksum; traffic class, flow label and hop limit. */
	static const uint8_t ipv4[12] = {[1] = 0xff, [8] = 0xff, [10] = 0xff, [11] = 0xff};
	static const uint8_t ipv6[12] = {0x0f, 0xff, 0xff, 0xff, [7] = 0xff};
	uint8_t *ones = crag_icrc_tables.ones[network];
	uint8_t *bth = ones + crag_network_len(network);

	memcpy(ones, network == CRAG_NET_IPV4 ? ipv4 : ipv6, sizeof(ipv4));
	if (network != CRAG_NET_GRH)
		crag_put16(bth - UDP_CHECKSUM_FROM_END, 0xffff);
	bth[BTH_CONGESTION_BYTE] = 0xff;
}

static uint64_t
times_x(uint64_t value)
{
	return (value & 1 ? value ^ ICRC_POLYNOMIAL : value) >> 1;
}

static uint64_t
over_x(uint64_t value)
{
	return value >> 31 ? (value << 1) ^ ICRC_POLYNOMIAL : value << 1;
}

static void
make_constants(void)
{
	const uint64_t one = 1u << 31;
	uint64_t power = one;

	for (int i = 0; i < 33; i++)
		power = over_x(power);
	for (size_t distance = 0; distance <= ICRC_MAX_DISTANCE; distance++) {
		*icrc_weights(distance) = power;
		for (int i = 0; i < 8; i++)
			power = times_x(power);
	}

	/* Long division: the quotient gains a one whenever P is subtracted. */
	power = one;
	for (int i = 0; i < 95; i++) {
		crag_icrc_tables.barrett[0] = crag_icrc_tables.barrett[0] >> 1 | power << 63;
		power = times_x(power);
	}
	crag_icrc_tables.barrett[1] = ICRC_POLYNOMIAL;
}

static void
find_kernels(void)
{
	kernels[kernel_count++] = &portable;
#ifdef __x86_64__
	__builtin_cpu_init();
	if (!__builtin_cpu_supports("pclmul") || !__builtin_cpu_supports("sse4.1"))
		return;
	kernels[kernel_count++] = &crag_icrc_128;
	if (!__builtin_cpu_supports("vpclmulqdq") || !__builtin_cpu_supports("avx2"))
		return;
	kernels[kernel_count++] = &crag_icrc_256;
	if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
		kernels[kernel_count++] = &crag_icrc_512;
#endif
}

/* In the same object as crag_icrc, so that a static link cannot leave it out. */
__attribute__((constructor(101))) static void
choose_kernel(void)
{
	make_mask(CRAG_NET_IPV4);
	make_mask(CRAG_NET_IPV6);
	make_mask(CRAG_NET_GRH);
	make_constants();
	find_kernels();
	crag_icrc = *kernels[kernel_count - 1];
}

const struct crag_icrc_kernel *
crag_icrc_available(unsigned int index)
{
	return index < kernel_count ? kernels[index] : NULL;
}
