/* SPDX-License-Identifier: BSD-3-Clause */
/* Holds every ICRC kernel equal to a bit-by-bit reference, and inside its buffers. */
#include "roce/wire/icrc.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "roce/wire/icrc_change.h"

#define ARENA 65536
#define CANARY 0xa5
#define MARGIN 64
#define JUMBO 9216

static uint8_t noise[ARENA];
/* Each lies between two pages that fault. */
static uint8_t *packets, *memory;

static uint8_t *
guarded_arena(void)
{
	size_t page = sysconf(_SC_PAGESIZE);
	uint8_t *map = mmap(NULL, ARENA + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	cr_assert_neq(map, MAP_FAILED);
	cr_assert_eq(mprotect(map + page, ARENA, PROT_READ | PROT_WRITE), 0);
	return map + page;
}

static void
set_up(void)
{
	packets = guarded_arena();
	memory = guarded_arena();
	srandom(1);
	for (size_t i = 0; i < ARENA; i++)
		noise[i] = random();
}

TestSuite(icrc, .init = set_up);

static uint8_t
counted_as(enum crag_network network, size_t at, uint8_t byte)
{
	size_t bth = crag_network_len(network);

	if (at == bth + 4 || (network != CRAG_NET_GRH && (at == bth - 2 || at == bth - 1)))
		return 0xff;
	if (network == CRAG_NET_IPV4)
		return at == 1 || at == 8 || at == 10 || at == 11 ? 0xff : byte;
	if (at == 0)
		return byte | 0x0f;
	return at <= 3 || at == 7 ? 0xff : byte;
}

static uint32_t
reference(const uint8_t *l3, enum crag_network network, size_t length)
{
	uint32_t crc = ~0u;

	for (size_t i = 0; i < 8 + length; i++) {
		crc ^= i < 8 ? 0xff : counted_as(network, i - 8, l3[i - 8]);
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
	}
	return ~crc;
}

struct trial {
	enum crag_network network;
	size_t headers, payload;
	/* Into the arenas. A negative one counts back from the end, where -1 touches the guard. */
	long packet_offset, memory_offset;
};

/* Criterion reports every assertion to its runner, which is too slow for millions of them. */
#define REQUIRE(condition)                                                                         \
	do {                                                                                       \
		if (!(condition))                                                                  \
			cr_assert_fail("%s: %s; network %d, %zu + %zu bytes, offsets %ld and %ld", \
				       kernel->name, #condition, trial->network, trial->headers,   \
				       trial->payload, trial->packet_offset,                       \
				       trial->memory_offset);                                      \
	} while (0)

static uint8_t *
place(uint8_t *arena, long offset, size_t length)
{
	return offset < 0 ? arena + ARENA - length + (offset + 1) : arena + offset;
}

static uint8_t *
margin_start(uint8_t *arena, uint8_t *at)
{
	return at - arena < MARGIN ? arena : at - MARGIN;
}

static uint8_t *
margin_end(uint8_t *arena, uint8_t *end)
{
	return arena + ARENA - end < MARGIN ? arena + ARENA : end + MARGIN;
}

static void
paint(uint8_t *arena, uint8_t *at, size_t length)
{
	uint8_t *start = margin_start(arena, at);

	memset(start, CANARY, margin_end(arena, at + length) - start);
}

static bool
margins_intact(uint8_t *arena, uint8_t *at, size_t length)
{
	uint8_t damage = 0;

	for (uint8_t *byte = margin_start(arena, at); byte < at; byte++)
		damage |= *byte ^ CANARY;
	for (uint8_t *byte = margin_end(arena, at + length); byte > at + length; byte--)
		damage |= byte[-1] ^ CANARY;
	return !damage;
}

static void
check(const struct trial *trial)
{
	size_t headers = trial->headers, payload = trial->payload;
	size_t length = headers + (payload + 3) / 4 * 4;
	uint8_t *l3 = place(packets, trial->packet_offset, length);
	uint8_t *buffer = place(memory, trial->memory_offset, payload);
	uint8_t expected[CRAG_ICRC_MAX_HEADERS + JUMBO + 4];
	const struct crag_icrc_kernel *kernel;

	memcpy(expected, noise + random() % (ARENA - sizeof(expected)), headers + payload);
	memset(expected + headers + payload, 0, 3);

	uint32_t icrc = reference(expected, trial->network, length);

	for (unsigned int i = 0; (kernel = crag_icrc_available(i)); i++) {
		paint(packets, l3, length);
		memcpy(l3, expected, headers);
		memcpy(buffer, expected + headers, payload);
		REQUIRE(kernel->fill(l3, trial->network, headers, buffer, payload) == icrc);
		REQUIRE(kernel->sum(l3, trial->network, length) == icrc);
		if (payload % 256 == 0) {
			paint(memory, buffer, payload);
			REQUIRE(kernel->drain(l3, trial->network, headers, buffer, payload) ==
				icrc);
			REQUIRE(!memcmp(buffer, expected + headers, payload));
			REQUIRE(margins_intact(memory, buffer, payload));

			const uint8_t *other = noise + random() % (ARENA - payload);

			REQUIRE(kernel->sum_beside(l3, trial->network, headers, buffer, other,
						   payload) == icrc);
			REQUIRE(!memcmp(buffer, other, payload));
			REQUIRE(margins_intact(memory, buffer, payload));
		}
		REQUIRE(!memcmp(l3, expected, length));
		REQUIRE(margins_intact(packets, l3, length));
	}
}

static size_t
least_headers(enum crag_network network)
{
	return crag_network_len(network) + CRAG_BTH_LEN;
}

static void
check_any_headers(size_t payload, long packet_offset, long memory_offset)
{
	enum crag_network network = random() % 3;
	size_t choices = (CRAG_ICRC_MAX_HEADERS - least_headers(network)) / 4 + 1;

	check(&(struct trial){network, least_headers(network) + random() % choices * 4, payload,
			      packet_offset, memory_offset});
}

Test(icrc, every_header_length_on_every_network)
{
	for (enum crag_network network = CRAG_NET_IPV4; network <= CRAG_NET_GRH; network++)
		for (size_t headers = least_headers(network); headers <= CRAG_ICRC_MAX_HEADERS;
		     headers += 4)
			for (size_t payload = 0; payload <= 600; payload++)
				check(&(struct trial){network, headers, payload, random() % 64,
						      random() % 64});
}

Test(icrc, every_payload_length)
{
	for (size_t payload = 0; payload <= JUMBO; payload++)
		check_any_headers(payload, random() % 64, random() % 64);
}

Test(icrc, every_alignment)
{
	static const size_t payloads[] = {61, 256, 321, 512, 1023};

	for (size_t i = 0; i < sizeof(payloads) / sizeof(*payloads); i++)
		for (long packet = 0; packet < 64; packet++)
			for (long buffer = 0; buffer < 64; buffer++)
				check_any_headers(payloads[i], packet, buffer);
}

Test(icrc, stays_between_guard_pages)
{
	for (size_t payload = 0; payload <= CRAG_MAX_MTU; payload++) {
		check_any_headers(payload, 0, 0);
		check_any_headers(payload, -1, -1);
	}
}

Test(icrc, an_empty_payload_needs_no_source)
{
	const struct crag_icrc_kernel *kernel;

	for (unsigned int i = 0; (kernel = crag_icrc_available(i)); i++)
		cr_assert_eq(kernel->fill(noise, CRAG_NET_IPV4, 44, NULL, 0),
			     reference(noise, CRAG_NET_IPV4, 44), "%s", kernel->name);
}

/* A CNP from a ConnectX-4 Lx, published in scapy's tests. */
Test(icrc, reproduces_a_connectx_packet)
{
	static const uint8_t cnp[56] =
		"\x45\xc2\x00\x3c\x71\x8c\x40\x00\x40\x11\x91\x61\x0a\x00\x11\x01\x0a\x00\x12\x01"
		"\x00\x00\x12\xb7\x00\x28\x00\x00"
		"\x81\x00\xff\xff\x40\x00\x01\x18\x00\x00\x00\x00";
	const uint32_t icrc = 0x2a00fd82;
	const struct crag_icrc_kernel *kernel;

	cr_assert_eq(reference(cnp, CRAG_NET_IPV4, sizeof(cnp)), icrc);
	for (unsigned int i = 0; (kernel = crag_icrc_available(i)); i++)
		cr_assert_eq(kernel->sum(cnp, CRAG_NET_IPV4, sizeof(cnp)), icrc, "%s",
			     kernel->name);
}

Test(icrc, the_best_kernel_is_chosen)
{
	unsigned int last = 0;

	while (crag_icrc_available(last + 1))
		last++;
	cr_assert_str_eq(crag_icrc_available(0)->name, "portable");
	cr_assert_str_eq(crag_icrc.name, crag_icrc_available(last)->name);
}

Test(icrc, a_change_has_the_effect_that_summing_again_shows)
{
	/* IPv4's ID, and UDP's source port. */
	static const uint32_t offsets[] = {4, CRAG_IPV4_LEN};

	for (uint32_t length = 40; length <= CRAG_MAX_MTU + CRAG_MAX_OVERHEAD; length += 4) {
		uint32_t offset = offsets[random() % 2], change = (uint32_t)mrand48();
		uint32_t before = crag_icrc.sum(noise, CRAG_NET_IPV4, length);

		for (int i = 0; i < 4; i++)
			noise[offset + i] ^= change >> 8 * i;

		uint32_t effect = before ^ crag_icrc.sum(noise, CRAG_NET_IPV4, length);

		cr_assert_eq(crag_icrc_effect(change, length - offset), effect);
		cr_assert_eq(crag_icrc_cause(effect, length - offset), change);
	}
}
