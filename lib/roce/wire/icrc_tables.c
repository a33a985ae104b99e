/* SPDX-License-Identifier: BSD-3-Clause */
/* The masks and constants that the ICRC kernels read. */
#include "roce/wire/icrc_private.h"

#define BTH_CONGESTION_BYTE 4
#define UDP_CHECKSUM_FROM_END 2

struct crag_icrc_tables crag_icrc_tables;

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

static void
make_constants(void)
{
	uint64_t power = ICRC_ONE;

	for (int i = 0; i < 33; i++)
		power = icrc_over_x(power);
	for (size_t distance = 0; distance <= ICRC_MAX_DISTANCE; distance++) {
		*icrc_weights(distance) = power;
		for (int i = 0; i < 8; i++)
			power = icrc_times_x(power);
	}

	/* Long division: the quotient gains a one whenever P is subtracted. */
	power = ICRC_ONE;
	for (int i = 0; i < 95; i++) {
		crag_icrc_tables.barrett[0] = crag_icrc_tables.barrett[0] >> 1 | power << 63;
		power = icrc_times_x(power);
	}
	crag_icrc_tables.barrett[1] = ICRC_POLYNOMIAL;
}

void
crag_icrc_make_tables(void)
{
	make_mask(CRAG_NET_IPV4);
	make_mask(CRAG_NET_IPV6);
	make_mask(CRAG_NET_GRH);
	make_constants();
}
