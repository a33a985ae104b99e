/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames made from header templates parse back, and spoilt ones are refused. */
#include "roce/wire/route.h"

#include <criterion/criterion.h>
#include <infiniband/verbs.h>

static const struct crag_gid ipv4[] = {{{[10] = 0xff, 0xff, 198, 51, 100, 255}},
				       {{[10] = 0xff, 0xff, 203, 0, 113, 254}}};
static const struct crag_gid ipv6[] = {{{0x20, 0x01, 0x0d, 0xb8, [15] = 1}},
				       {{0x20, 0x01, 0x0d, 0xb8, [15] = 2}}};
static const uint8_t macs[] = {2, 1, 2, 3, 4, 5, 2, 6, 7, 8, 9, 10};

static uint8_t frame[CRAG_MAX_FRAME + 64];
static struct crag_packet packet;

static struct crag_route
route_of(enum crag_network network, uint16_t vlan, bool back)
{
	const struct crag_gid *gids = network == CRAG_NET_IPV4 ? ipv4 : ipv6;
	struct crag_route_config config = {
		.source = gids[back],
		.destination = gids[!back],
		.vlan = vlan,
		.priority = 5,
		.flow_label = 0xabcde,
		.traffic_class = 0x6a,
		.hop_limit = 255,
		.roce_v1 = network == CRAG_NET_GRH,
	};
	struct crag_route route;

	memcpy(config.source_mac, macs + 6, 6);
	crag_route_init(&route, &config);
	return route;
}

/* `rest` is what lies between the BTH and the ICRC. Returns the frame's length. */
static uint32_t
build(const struct crag_route *route, uint8_t opcode, uint32_t rest)
{
	uint32_t length = CRAG_BTH_LEN + rest + CRAG_ICRC_LEN;

	crag_route_write(route, crag_hop_word(CRAG_HOP_READY, macs), frame, length);
	memset(frame + route->bth, 0, CRAG_BTH_LEN);
	frame[route->bth] = opcode;
	return route->bth + length;
}

static enum crag_parse
parse(uint32_t length)
{
	return crag_packet_parse(frame, length, &packet);
}

static void
parse_back(enum crag_network network, uint16_t vlan)
{
	struct crag_route route = route_of(network, vlan, false);
	struct crag_route back = route_of(network, vlan, true),
			  elsewhere = route_of(network, 9, true);
	uint32_t length = build(&route, CRAG_SEND_ONLY, 100);

	cr_assert_eq(parse(length), CRAG_PARSE_ROCE);
	cr_expect(packet.network == network && packet.vlan == vlan && packet.size == 100);
	cr_expect(!memcmp(frame, macs, sizeof(macs)));
	cr_expect(crag_route_is_from_peer(&back, &packet));
	cr_expect(!crag_route_is_from_peer(&route, &packet));
	cr_expect(!crag_route_is_from_peer(&elsewhere, &packet));
	if (vlan != CRAG_NO_VLAN)
		cr_expect_eq(frame[14] >> 5, 5);
	if (network == CRAG_NET_IPV4)
		cr_expect(packet.l3[1] == 0x6a && packet.l3[6] == 0x40 && packet.l3[8] == 255);
	else
		cr_expect(crag_get32(packet.l3) == 0x66aabcde && packet.l3[7] == 255);
	if (network != CRAG_NET_GRH)
		cr_expect_eq(crag_get16(packet.bth - CRAG_UDP_LEN),
			     ibv_flow_label_to_udp_sport(0xabcde));

	/* What follows the packet is the link's padding. */
	cr_assert_eq(parse(length + 13), CRAG_PARSE_ROCE);
	cr_expect_eq(packet.size, 100);
	while (length--)
		cr_assert_neq(parse(length), CRAG_PARSE_ROCE);
}

Test(route, parses_back_on_every_network)
{
	for (enum crag_network network = 0; network <= CRAG_NET_GRH; network++) {
		parse_back(network, CRAG_NO_VLAN);
		parse_back(network, 4094);
	}
}

Test(route, the_ipv4_checksum_is_right_for_every_length_and_carry)
{
	for (uint32_t host = 0; host <= UINT16_MAX; host += 251) {
		struct crag_route_config config = {ipv4[0], ipv4[1], .vlan = CRAG_NO_VLAN};
		struct crag_route route;

		crag_put16(config.destination.raw + 14, host);
		crag_route_init(&route, &config);
		for (uint32_t size = 0; size <= CRAG_MAX_MTU; size += 4) {
			uint32_t sum = 0;

			build(&route, CRAG_SEND_ONLY, size);
			for (int i = 0; i < CRAG_IPV4_LEN; i += 2)
				sum += crag_get16(frame + route.l3 + i);
			cr_assert_eq(sum % 0xffff, 0, "host %u, size %u", host, size);
		}
	}
}

Test(packet, every_opcode_needs_its_headers_and_takes_no_more_than_its_payload)
{
	struct crag_route route = route_of(CRAG_NET_IPV4, CRAG_NO_VLAN, false);

	for (unsigned int opcode = 0; opcode < 256; opcode++) {
		struct crag_opcode op = crag_opcodes[opcode];
		uint32_t most = op.length + (op.flags & CRAG_HAS_PAYLOAD ? CRAG_MAX_MTU : 0);

		for (uint32_t rest = 0; rest < CRAG_MAX_MTU + 64; rest++) {
			uint32_t length = CRAG_BTH_LEN + rest;
			bool fits = rest % 4 == 0 && length >= op.length && length <= most;

			cr_assert_eq(parse(build(&route, opcode, rest)),
				     fits ? CRAG_PARSE_ROCE : CRAG_PARSE_MALFORMED, "%#x, %u",
				     opcode, rest);
		}
	}
}

Test(packet, a_spoilt_header_is_malformed_or_the_kernels_business)
{
	static const struct {
		const char *what;
		uint8_t at, value;
		enum crag_parse result;
	} cases[] = {
		{"ARP", 13, 0x06, CRAG_PARSE_OTHER},
		{"IP options", 14, 0x46, CRAG_PARSE_OTHER},
		{"a first fragment", 20, 0x20, CRAG_PARSE_OTHER},
		{"a later fragment", 21, 0x01, CRAG_PARSE_OTHER},
		{"TCP", 23, IPPROTO_TCP, CRAG_PARSE_OTHER},
		{"another UDP port", 37, 0, CRAG_PARSE_OTHER},
		{"an IP length too short", 17, 40, CRAG_PARSE_MALFORMED},
		{"a UDP length too long", 38, 1, CRAG_PARSE_MALFORMED},
		{"a pad and no payload", 43, 1 << CRAG_BTH_PAD_SHIFT, CRAG_PARSE_MALFORMED},
		{"another version", 43, 1, CRAG_PARSE_MALFORMED},
		{"MigReq", 43, 0x40, CRAG_PARSE_ROCE},
	};
	struct crag_route route = route_of(CRAG_NET_IPV4, CRAG_NO_VLAN, false);

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		uint32_t length = build(&route, CRAG_SEND_ONLY, 0);

		frame[cases[i].at] = cases[i].value;
		cr_expect_eq(parse(length), cases[i].result, "%s", cases[i].what);
	}
}
