/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses what Soft-RoCE put on the wire. The captures' README says what each file holds. */
#include <criterion/criterion.h>
#include <pcap/pcap.h>
#include <stdlib.h>

#include "roce/wire/route.h"

#define MOST_PACKETS 323
#define FIRST_PSN 0x100
#define IMMEDIATE 0x11223344
#define EXPECT_ROW(values, ...)                                                                    \
	expect_row(values, (const uint32_t[]){__VA_ARGS__},                                        \
		   sizeof((const uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t))

static const struct {
	const char *name;
	unsigned int packets;
} files[] = {
	{"rc-send", 27},
	{"rc-write", 10},
	{"rc-write-imm", 10},
	{"rc-write-long", 143},
	{"rc-read", 16},
	{"rc-atomic", 8},
	{"rc-psn-wrap", 12},
	{"rc-rnr-nak", 8},
	{"rc-nak-sequence", 4},
	{"rc-nak-access", 2},
	{"rc-nak-remote-op", 2},
	{"rc-timeout", 3},
	{"uc", 16},
	{"ud", 4},
	{"cm-rping", 17},
	{"cm-rej", 2},
	{"cm-sidr", 6},
	{"ipv6-rc", 12},
	{"ipv6-ud", 4},
	{"ipv6-cm-rping", 17},
};

static struct frame {
	uint8_t bytes[CRAG_MAX_FRAME];
	uint32_t length;
	struct crag_packet packet;
} frames[MOST_PACKETS];
static unsigned int count;

#define for_each_frame() for (struct frame *frame = frames; frame < frames + count; frame++)

static void
append(const char *name)
{
	char path[4096], error[PCAP_ERRBUF_SIZE];
	struct pcap_pkthdr *header;
	const uint8_t *bytes;

	snprintf(path, sizeof(path), CAPTURES "/%s.pcap", name);

	pcap_t *file = pcap_open_offline(path, error);

	cr_assert(file, "%s", error);
	while (pcap_next_ex(file, &header, &bytes) == 1) {
		struct frame *frame = &frames[count++];

		cr_assert(count <= MOST_PACKETS && header->caplen <= CRAG_MAX_FRAME);
		frame->length = header->caplen;
		memcpy(frame->bytes, bytes, frame->length);
		cr_assert_eq(crag_packet_parse(frame->bytes, frame->length, &frame->packet),
			     CRAG_PARSE_ROCE, "%s", name);
	}
	pcap_close(file);
}

static void
load(const char *name)
{
	count = 0;
	append(name);
}

static void
load_all(void)
{
	for (size_t i = 0; i < sizeof(files) / sizeof(*files); i++) {
		unsigned int before = count;

		append(files[i].name);
		cr_assert_eq(count - before, files[i].packets, "%s", files[i].name);
	}
	cr_assert_eq(count, MOST_PACKETS);
}

struct row {
	uint32_t values[MOST_PACKETS];
	unsigned int count;
};

static void
expect_row(struct row row, const uint32_t *values, unsigned int length)
{
	cr_assert_eq(row.count, length);
	for (unsigned int i = 0; i < length; i++)
		cr_expect_eq(row.values[i], values[i], "value %u is %u", i, row.values[i]);
}

/* The lengths of the messages whose bytes come from the buffer that `flip` stands for. */
static struct row
messages(uint8_t flip)
{
	struct row lengths = {0};

	for_each_frame() {
		const struct crag_packet *packet = &frame->packet;
		uint32_t *length = &lengths.values[lengths.count];

		if (!(packet->op.flags & CRAG_HAS_PAYLOAD))
			continue;
		cr_assert_eq(!*length, !!(packet->op.flags & CRAG_IS_FIRST));
		for (uint32_t i = 0; i < packet->size; i++)
			cr_assert_eq(packet->payload[i], (uint8_t)((*length)++ ^ flip));
		lengths.count += !!(packet->op.flags & CRAG_IS_LAST);
	}
	return lengths;
}

enum field {
	OPCODE,
	PSN,
	IMM,
	SYNDROME,
	RETH_LENGTH,
};

/* One field of the packets that have all of the flags. */
static struct row
column(unsigned int flags, enum field field)
{
	struct row row = {0};

	for_each_frame() {
		const struct crag_packet *packet = &frame->packet;

		if ((packet->op.flags & flags) == flags)
			row.values[row.count++] =
				field == OPCODE ? packet->opcode
				: field == PSN	? packet->psn
				: field == IMM	? crag_packet_imm(packet)
				: field == SYNDROME
					? *crag_packet_extension(packet)
					: crag_get32(crag_packet_extension(packet) + 12);
	}
	return row;
}

Test(capture, every_kernel_reproduces_every_icrc)
{
	const struct crag_icrc_kernel *kernel;

	load_all();
	for (unsigned int i = 0; (kernel = crag_icrc_available(i)); i++)
		for_each_frame()
			cr_assert_eq(kernel->sum(frame->packet.l3, frame->packet.network,
						 frame->packet.length),
				     crag_packet_icrc(&frame->packet), "%s, packet %td",
				     kernel->name, frame - frames);
}

Test(capture, every_packet_runs_between_the_two_hosts)
{
	char source[CRAG_GID_TEXT_MAX], destination[CRAG_GID_TEXT_MAX];

	load_all();
	for_each_frame() {
		struct crag_gid from = crag_packet_source(&frame->packet);
		struct crag_gid to = crag_packet_destination(&frame->packet);
		bool ipv4 = frame->packet.network == CRAG_NET_IPV4, outward = from.raw[15] == 1;

		crag_gid_format(outward ? &from : &to, source);
		crag_gid_format(outward ? &to : &from, destination);
		cr_assert_str_eq(source, ipv4 ? "192.0.2.1" : "2001:db8::1");
		cr_assert_str_eq(destination, ipv4 ? "192.0.2.2" : "2001:db8::2");
		cr_assert_eq(frame->packet.vlan, CRAG_NO_VLAN);
	}
}

Test(capture, every_truncation_is_refused)
{
	struct crag_packet packet;

	load_all();
	for_each_frame() {
		for (uint32_t length = 1; length < frame->length; length++) {
			/* Of its exact size, so that AddressSanitizer sees a read past the end. */
			uint8_t *cut = memcpy(malloc(length), frame->bytes, length);

			cr_assert_neq(crag_packet_parse(cut, length, &packet), CRAG_PARSE_ROCE);
			free(cut);
		}
	}
}

static bool
router_may_change(const struct crag_packet *packet, uint32_t at, uint8_t bit)
{
	uint32_t bth = packet->bth - packet->l3;

	/* The UDP checksum; FECN, BECN and the reserved bits beside them. */
	if (at == bth - 2 || at == bth - 1 || at == bth + 4)
		return true;
	/* DSCP and ECN, the TTL and the checksum; or class, flow label and hop limit. */
	if (packet->network == CRAG_NET_IPV4)
		return at == 1 || at == 8 || at == 10 || at == 11;
	return (at == 0 && bit < 0x10) || (at >= 1 && at <= 3) || at == 7;
}

Test(capture, the_icrc_covers_the_ip_id_and_all_else_that_no_router_changes)
{
	load_all();
	for_each_frame() {
		const struct crag_packet *packet = &frame->packet;
		uint8_t *l3 = frame->bytes + CRAG_ETH_LEN;

		for (uint32_t at = 0; at < (uint32_t)(packet->payload - l3) + CRAG_ICRC_LEN; at++) {
			for (uint8_t bit = 1; bit; bit <<= 1) {
				l3[at] ^= bit;
				cr_assert_eq(crag_packet_intact(packet),
					     router_may_change(packet, at, bit),
					     "bit %#x of byte %u", bit, at);
				l3[at] ^= bit;
			}
		}
	}
}

Test(capture, sends)
{
	load("rc-send");
	EXPECT_ROW(messages(0), 0, 1, 2, 3, 64, 1024, 1025, 2501, 61, 2501, 8);
	EXPECT_ROW(column(CRAG_HAS_IMM, IMM), IMMEDIATE, IMMEDIATE);
	cr_expect_eq(frames[0].packet.psn, FIRST_PSN);
	for_each_frame()
		cr_expect_eq(!!(frame->packet.bth[1] & CRAG_BTH_SOLICITED),
			     frame->packet.size == 8);
}

Test(capture, writes)
{
	for (int immediate = 0; immediate < 2; immediate++) {
		load(immediate ? "rc-write-imm" : "rc-write");
		EXPECT_ROW(messages(0), 0, 61, 1024, 2501);
		EXPECT_ROW(column(CRAG_HAS_RETH, RETH_LENGTH), 0, 61, 1024, 2501);
	}
	EXPECT_ROW(column(CRAG_HAS_IMM, IMM), IMMEDIATE, IMMEDIATE, IMMEDIATE, IMMEDIATE);
}

Test(capture, requests_for_acks_in_a_long_write)
{
	struct row asking = {0};

	load("rc-write-long");
	EXPECT_ROW(messages(0), 140 * 256);
	for_each_frame()
		if (frame->packet.ack_request)
			asking.values[asking.count++] = frame->packet.psn - FIRST_PSN + 1;
	EXPECT_ROW(asking, 66, 132, 140);
}

Test(capture, reads)
{
	load("rc-read");
	EXPECT_ROW(column(CRAG_HAS_RETH, RETH_LENGTH), 0, 61, 1024, 2048, 3501, 4);
	EXPECT_ROW(messages(0xff), 0, 61, 1024, 2048, 3501, 4);
}

Test(capture, atomics)
{
	load("rc-atomic");
	EXPECT_ROW(column(CRAG_IS_ATOMIC, OPCODE), CRAG_COMPARE_SWAP, CRAG_ATOMIC_ACK,
		   CRAG_COMPARE_SWAP, CRAG_ATOMIC_ACK, CRAG_FETCH_ADD, CRAG_ATOMIC_ACK,
		   CRAG_FETCH_ADD, CRAG_ATOMIC_ACK);

	uint64_t word = crag_get64(crag_packet_extension(&frames[0].packet) + 20);

	for (struct frame *frame = frames; frame < frames + count; frame += 2) {
		const uint8_t *request = crag_packet_extension(&frame->packet);

		cr_expect_eq(crag_get64(crag_packet_extension(&frame[1].packet) + CRAG_AETH_LEN),
			     word);
		if (frame->packet.opcode == CRAG_FETCH_ADD)
			word += crag_get64(request + 12);
		else if (word == crag_get64(request + 20))
			word = crag_get64(request + 12);
	}
}

Test(capture, psns_wrap)
{
	load("rc-psn-wrap");
	EXPECT_ROW(column(CRAG_IS_SEND, PSN), 0xfffffe, 0xffffff, 0);
}

Test(capture, naks)
{
	load("rc-rnr-nak");
	EXPECT_ROW(column(CRAG_HAS_AETH, SYNDROME), 0x3a, 0x3a, 0x3a, CRAG_ACK_NO_CREDITS);
	load("rc-nak-sequence");
	append("rc-nak-access");
	append("rc-nak-remote-op");
	EXPECT_ROW(column(CRAG_HAS_AETH, SYNDROME), CRAG_NAK_SEQUENCE, CRAG_NAK_ACCESS,
		   CRAG_NAK_OPERATION);
}

Test(capture, unreliable_connections)
{
	load("uc");
	for_each_frame()
		cr_expect_eq(frame->packet.opcode & CRAG_TRANSPORT_MASK, CRAG_UC);
	EXPECT_ROW(messages(0), 61, 2501, 61, 2501, 61, 2501, 61, 2501);
	EXPECT_ROW(column(CRAG_HAS_IMM, IMM), IMMEDIATE, IMMEDIATE, IMMEDIATE, IMMEDIATE);
}

Test(capture, datagrams)
{
	load("ud");
	append("ipv6-ud");
	EXPECT_ROW(messages(0), 0, 61, 1024, 61, 0, 61, 1024, 61);
	EXPECT_ROW(column(CRAG_HAS_IMM, IMM), IMMEDIATE, IMMEDIATE);
	for_each_frame() {
		uint8_t grh[CRAG_GRH_LEN];
		unsigned int zeros = frame < frames + 4 ? 20 : 0;

		cr_expect_eq(crag_get32(frame->packet.bth + CRAG_BTH_LEN), 0x11111111);
		crag_packet_grh(&frame->packet, grh);
		cr_expect(!memcmp(grh, (uint8_t[20]){0}, zeros));
		cr_expect(!memcmp(grh + zeros, frame->bytes + CRAG_ETH_LEN, CRAG_GRH_LEN - zeros));
	}
}

Test(capture, management_datagrams)
{
	load("cm-rej");
	for_each_frame()
		cr_expect(frame->packet.qpn == 1 && frame->packet.size == 256 &&
			  frame->packet.ack_request);
}
