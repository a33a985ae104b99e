/* SPDX-License-Identifier: BSD-3-Clause */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "datapath/raw/inet.h"

#define ROUNDS 200000
#define MAX_LENGTH 160

/* Random bytes, with the fields that lead further into a frame usually made plausible. */
static uint8_t *
random_frame(uint32_t length)
{
	static const uint8_t protocols[] = {IPPROTO_TCP, IPPROTO_UDP, IPPROTO_HOPOPTS};
	uint8_t bytes[MAX_LENGTH];
	uint32_t l3 = CRAG_ETH_LEN + (random() % 2) * CRAG_VLAN_LEN;
	uint8_t *ip = bytes + l3;

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = random();
	crag_put16(bytes + CRAG_ETH_LEN - 2, CRAG_ETHERTYPE_VLAN);
	if (random() % 2) {
		crag_put16(ip - 2, CRAG_ETHERTYPE_IPV4);
		ip[0] = 0x44 + random() % 4;
		crag_put16(ip + 2, random() % MAX_LENGTH);
		crag_put16(ip + 6, random() % 8 ? 0 : random());
		ip[9] = protocols[random() % 2];
	} else {
		crag_put16(ip - 2, CRAG_ETHERTYPE_IPV6);
		ip[0] = 0x60;
		crag_put16(ip + 4, random() % MAX_LENGTH);
		ip[6] = protocols[random() % 3];
		ip[CRAG_GRH_LEN] = protocols[random() % 3];
		ip[CRAG_GRH_LEN + 1] = random() % 3;
	}

	/* Of the exact size, so that a sanitizer sees any access beyond it. */
	uint8_t *frame = malloc(length);

	cr_assert(frame);
	return memcpy(frame, bytes, length);
}

static uint32_t
plain_sum(const uint8_t *bytes, uint32_t length)
{
	uint32_t sum = 0;

	for (uint32_t i = 0; i < length; i++)
		sum += bytes[i] << (i % 2 ? 0 : 8);
	return sum;
}

static bool
plainly_intact(const uint8_t *frame, const struct crag_inet *inet)
{
	const uint8_t *ip = frame + inet->l3;
	uint32_t length = inet->end - inet->l4;
	uint32_t sum = (inet->version == 4 ? plain_sum(ip + 12, 8) : plain_sum(ip + 8, 32)) +
		       inet->protocol + length + plain_sum(frame + inet->l4, length);

	return sum % 0xffff == 0 &&
	       (inet->version == 6 || plain_sum(ip, inet->l4 - inet->l3) % 0xffff == 0);
}

Test(inet, any_frame_is_dissected_within_its_bytes_and_summed_as_the_plain_way_does)
{
	unsigned int whole = 0, wrong = 0;

	srandom(1);
	for (int round = 0; round < ROUNDS; round++) {
		uint32_t length = CRAG_ETH_LEN + random() % (MAX_LENGTH - CRAG_ETH_LEN);
		uint8_t *frame = random_frame(length);
		struct crag_inet inet = crag_inet_dissect(frame, length);

		wrong += inet.l3 > length || inet.l4 > length || inet.payload > length;
		crag_inet_sum_network(frame, &inet);
		if (crag_inet_whole(&inet, length)) {
			whole++;
			crag_inet_sum_transport(frame, &inet);
			wrong += !plainly_intact(frame, &inet) ||
				 !crag_inet_intact(frame, &inet, length);
			frame[inet.l4] ^= 1;
		}
		wrong += crag_inet_intact(frame, &inet, length);
		free(frame);
	}
	cr_assert_eq(wrong, 0);
	cr_assert_gt(whole, ROUNDS / 20);
}
