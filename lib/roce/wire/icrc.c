/* SPDX-License-Identifier: BSD-3-Clause */
/* The portable ICRC kernel, and the choice among the kernels. */
#include <isa-l/crc.h>
#include <string.h>

#include "roce/wire/icrc_private.h"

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
portable_sum_beside(const uint8_t *l3, enum crag_network network, size_t headers, void *to,
		    const void *from, size_t payload)
{
	if (payload)
		memcpy(to, from, payload);
	return portable_sum(l3, network, headers + payload);
}

static uint32_t
portable_drain(const uint8_t *l3, enum crag_network network, size_t headers, void *to,
	       size_t payload)
{
	return portable_sum_beside(l3, network, headers, to, l3 + headers, payload);
}

static const struct crag_icrc_kernel portable = {"portable", portable_sum, portable_fill,
						 portable_drain, portable_sum_beside};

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
	crag_icrc_make_tables();
	find_kernels();
	crag_icrc = *kernels[kernel_count - 1];
}

const struct crag_icrc_kernel *
crag_icrc_available(unsigned int index)
{
	return index < kernel_count ? kernels[index] : NULL;
}
