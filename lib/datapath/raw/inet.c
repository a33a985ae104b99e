/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/raw/inet.h"

#include <rte_ip.h>

#define IPV4_FRAGMENT_BITS 0x3fff
#define IPV4_CHECKSUM 10
#define IPV6_OPTION_UNIT 8
#define TCP_LEN 20
#define TCP_FLAGS 13
#define TCP_FIN 0x01
#define TCP_PSH 0x08
#define TCP_CWR 0x80
#define ALL_ONES 0xffff

/* These two return whether the next header follows. */
static bool
dissect_ipv4(const uint8_t *frame, uint32_t length, struct crag_inet *inet)
{
	const uint8_t *ip = frame + inet->l3;

	if (length < inet->l3 + CRAG_IPV4_LEN || ip[0] >> 4 != 4)
		return false;

	uint32_t size = (ip[0] & 0xf) * 4u;

	if (size < CRAG_IPV4_LEN || length < inet->l3 + size)
		return false;
	inet->version = 4;
	inet->protocol = ip[9];
	inet->l4 = inet->l3 + size;
	inet->end = inet->l3 + crag_get16(ip + 2);
	return !(crag_get16(ip + 6) & IPV4_FRAGMENT_BITS);
}

static bool
dissect_ipv6(const uint8_t *frame, uint32_t length, struct crag_inet *inet)
{
	const uint8_t *ip = frame + inet->l3;

	if (length < inet->l3 + CRAG_GRH_LEN || ip[0] >> 4 != 6)
		return false;
	inet->version = 6;
	inet->protocol = ip[6];
	inet->l4 = inet->l3 + CRAG_GRH_LEN;
	inet->end = inet->l4 + crag_get16(ip + 4);
	while (inet->protocol == IPPROTO_HOPOPTS || inet->protocol == IPPROTO_DSTOPTS) {
		const uint8_t *options = frame + inet->l4;

		if (length < inet->l4 + 2 ||
		    length < inet->l4 + (options[1] + 1) * IPV6_OPTION_UNIT)
			return false;
		inet->protocol = options[0];
		inet->l4 += (options[1] + 1) * IPV6_OPTION_UNIT;
	}
	return true;
}

static void
dissect_transport(const uint8_t *frame, uint32_t length, struct crag_inet *inet)
{
	uint32_t room = length - inet->l4;

	if (inet->protocol == IPPROTO_UDP && room >= CRAG_UDP_LEN) {
		inet->payload = inet->l4 + CRAG_UDP_LEN;
	} else if (inet->protocol == IPPROTO_TCP && room >= TCP_LEN) {
		uint32_t size = (frame[inet->l4 + 12] >> 4) * 4u;

		if (size >= TCP_LEN && size <= room)
			inet->payload = inet->l4 + size;
	}
}

struct crag_inet
crag_inet_dissect(const uint8_t *frame, uint32_t length)
{
	struct crag_inet inet = {.l3 = CRAG_ETH_LEN};

	if (length >= CRAG_ETH_LEN + CRAG_VLAN_LEN &&
	    crag_get16(frame + inet.l3 - 2) == CRAG_ETHERTYPE_VLAN)
		inet.l3 += CRAG_VLAN_LEN;

	uint16_t type = crag_get16(frame + inet.l3 - 2);

	if ((type == CRAG_ETHERTYPE_IPV4 && dissect_ipv4(frame, length, &inet)) ||
	    (type == CRAG_ETHERTYPE_IPV6 && dissect_ipv6(frame, length, &inet)))
		dissect_transport(frame, length, &inet);
	return inet;
}

static uint16_t
fold(uint64_t sum)
{
	return rte_raw_cksum(&sum, sizeof(sum));
}

/* The ones' complement sum, in host order. The compiler sums whole vectors of these words at once.
 */
/* A resolver that ThreadSanitizer has instrumented crashes, since it runs before the sanitizer. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
__attribute__((target_clones("avx2", "default")))
#endif
static uint16_t
sum_of(const uint8_t *bytes, uint32_t length)
{
	uint32_t low = 0, high = 0, words = length / sizeof(uint32_t);

	for (size_t i = 0; i < words; i++) {
		uint32_t word;

		memcpy(&word, bytes + i * sizeof(word), sizeof(word));
		low += word & ALL_ONES;
		high += word >> 16;
	}
	return be16toh(
		fold((uint64_t)low + high +
		     rte_raw_cksum(bytes + words * sizeof(uint32_t), length % sizeof(uint32_t))));
}

/* rte_ipv6_phdr_cksum would be wrong for a datagram behind IPv6 options. */
static uint32_t
pseudo_sum(const uint8_t *frame, const struct crag_inet *inet, uint32_t length)
{
	const uint8_t *ip = frame + inet->l3;

	return (inet->version == 4 ? sum_of(ip + 12, 8) : sum_of(ip + 8, 32)) + inet->protocol +
	       length;
}

static uint16_t
transport_sum(const uint8_t *frame, const struct crag_inet *inet)
{
	uint32_t length = inet->end - inet->l4;

	return fold(pseudo_sum(frame, inet, length) + sum_of(frame + inet->l4, length));
}

static uint32_t
checksum_offset(const struct crag_inet *inet)
{
	return inet->l4 + (inet->protocol == IPPROTO_TCP ? 16 : 6);
}

bool
crag_inet_intact(const uint8_t *frame, const struct crag_inet *inet, uint32_t length)
{
	if (!crag_inet_whole(inet, length) ||
	    (inet->version == 4 && sum_of(frame + inet->l3, inet->l4 - inet->l3) != ALL_ONES))
		return false;
	/* Only over IPv4 may UDP do without a checksum. */
	if (inet->protocol == IPPROTO_UDP && !crag_get16(frame + checksum_offset(inet)))
		return inet->version == 4;
	return transport_sum(frame, inet) == ALL_ONES;
}

void
crag_inet_sum_network(uint8_t *frame, const struct crag_inet *inet)
{
	uint8_t *ip = frame + inet->l3;

	if (inet->version != 4)
		return;
	crag_put16(ip + IPV4_CHECKSUM, 0);
	crag_put16(ip + IPV4_CHECKSUM, ~sum_of(ip, inet->l4 - inet->l3));
}

void
crag_inet_sum_transport(uint8_t *frame, const struct crag_inet *inet)
{
	crag_put16(frame + checksum_offset(inet), 0);

	uint16_t checksum = ~transport_sum(frame, inet);

	crag_put16(frame + checksum_offset(inet),
		   !checksum && inet->protocol == IPPROTO_UDP ? ALL_ONES : checksum);
}

void
crag_inet_seed_transport(uint8_t *frame, const struct crag_inet *inet, bool large)
{
	crag_put16(frame + checksum_offset(inet),
		   fold(pseudo_sum(frame, inet, large ? 0 : inet->end - inet->l4)));
}

void
crag_inet_finish_sum(uint8_t *bytes, uint32_t length, uint32_t field, uint16_t surplus)
{
	uint16_t checksum = ~fold(sum_of(bytes, length) + (uint16_t)~surplus);

	crag_put16(bytes + field, checksum ?: ALL_ONES);
}

void
crag_inet_segment(uint8_t *frame, const struct crag_inet *inet, struct crag_segment segment)
{
	uint8_t *ip = frame + inet->l3, *tcp = frame + inet->l4;
	uint32_t length = inet->payload - inet->l3 + segment.size;

	if (inet->version == 4) {
		crag_put16(ip + 2, length);
		crag_put16(ip + 4, crag_get16(ip + 4) + segment.index);
	} else {
		crag_put16(ip + 4, length - CRAG_GRH_LEN);
	}
	crag_put32(tcp + 4, crag_get32(tcp + 4) + segment.offset);
	if (segment.index)
		tcp[TCP_FLAGS] &= ~TCP_CWR;
	if (!segment.last)
		tcp[TCP_FLAGS] &= ~(TCP_FIN | TCP_PSH);
}
