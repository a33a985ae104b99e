/* SPDX-License-Identifier: BSD-3-Clause */
/* What each operation must do to memory and say in its completions. */
#include "check/transfer.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <sched.h>
#include <string.h>

#define RECEIVE_SLACK 19
/* UDP, BTH, DETH and ICRC. */
#define DATAGRAM_OVERHEAD (8 + 12 + 8 + 4)

static const struct {
	const char *name;
	enum ibv_wc_opcode completion;
	bool immediate;
} opcodes[] = {
	[IBV_WR_SEND] = {"SEND", IBV_WC_SEND, false},
	[IBV_WR_SEND_WITH_IMM] = {"SEND_WITH_IMM", IBV_WC_SEND, true},
	[IBV_WR_RDMA_WRITE] = {"WRITE", IBV_WC_RDMA_WRITE, false},
	[IBV_WR_RDMA_WRITE_WITH_IMM] = {"WRITE_WITH_IMM", IBV_WC_RDMA_WRITE, true},
	[IBV_WR_RDMA_READ] = {"READ", IBV_WC_RDMA_READ, false},
	[IBV_WR_ATOMIC_CMP_AND_SWP] = {"CMP_AND_SWP", IBV_WC_COMP_SWAP, false},
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = {"FETCH_AND_ADD", IBV_WC_FETCH_ADD, false},
};

bool
op_is_mine(const struct op *op)
{
	return op->requester == (options.server ? CLIENT : SERVER);
}

bool
op_has_target(const struct op *op)
{
	return opcodes[op->opcode].completion != IBV_WC_SEND;
}

bool
op_takes_receive(const struct op *op)
{
	return !op_has_target(op) || opcodes[op->opcode].immediate;
}

static bool
op_fetches(const struct op *op)
{
	return op->opcode == IBV_WR_RDMA_READ || opcode_is_atomic(op->opcode);
}

static uint32_t
header_size(const struct link *link)
{
	return link->transport == TRANSPORT_UD ? GRH_SIZE : 0;
}

size_t
op_footprint(const struct link *link, const struct op *op)
{
	size_t receive = link->srq ? SHARED_RECEIVE_MTUS * options.plan.mtu : RECEIVE_SLACK;

	return op->length + receive + GRH_SIZE +
	       buffer_overhead(op->local_pieces + op->receive_pieces + 2);
}

void
transfer_describe(const struct transfer *transfer)
{
	const struct op *op = &transfer->op;

	report_subject("operation %u, the %s's %s of %u bytes on QP %u%s%s%s",
		       (uint32_t)transfer->pattern, op->requester == CLIENT ? "client" : "server",
		       opcodes[op->opcode].name, op->length, op->lane,
		       op->flags & IBV_SEND_INLINE ? ", inline" : "",
		       op->flags & IBV_SEND_FENCE ? ", fenced" : "",
		       op->unsignalled ? ", unsignalled" : "");
}

/* Word 0 is an atomic's target before it runs. Later words serve as operands and immediates. */
static uint64_t
word(const struct transfer *transfer, size_t index)
{
	uint64_t value;

	pattern_fill(&value, sizeof(value), transfer->pattern, index * sizeof(value));
	return value;
}

/* A compare that fails is off by a single bit. */
static uint64_t
compared_value(const struct transfer *transfer)
{
	uint64_t choice = word(transfer, 2);

	return word(transfer, 0) ^ (choice & 1) << (choice >> 58);
}

static void
prepare_receive(const struct link *link, struct transfer *transfer)
{
	const struct op *op = &transfer->op;
	uint32_t length = op_has_target(op) ? 0 : header_size(link) + op->length;
	unsigned pieces = op->receive_pieces;

	if (link->srq) {
		length = SHARED_RECEIVE_MTUS * options.plan.mtu;
		pieces = pieces < SHARED_PIECES ? pieces : SHARED_PIECES;
	} else if (word(transfer, 3) & 1) {
		length += RECEIVE_SLACK;
	}
	buffer_carve(&transfer->receive, length, (int)pieces, false);
	buffer_fill(&transfer->receive, transfer->pattern | PATTERN_INVERSE);
}

void
transfer_prepare(const struct link *link, struct transfer *transfer)
{
	const struct op *op = &transfer->op;
	bool mine = op_is_mine(op), source = mine != op_fetches(op);

	transfer->receive_used = false;
	if (!mine && op_takes_receive(op))
		prepare_receive(link, transfer);
	if (!mine && !op_has_target(op))
		return;
	if (op->follows && source) {
		transfer->buffer = transfer[-1].buffer;
		return;
	}
	buffer_carve(&transfer->buffer, op->length, mine ? (int)op->local_pieces : 1,
		     opcode_is_atomic(op->opcode));
	buffer_fill(&transfer->buffer, transfer->pattern | (source ? 0 : PATTERN_INVERSE));
}

struct ibv_send_wr
transfer_request(const struct link *link, struct transfer *transfer, struct target target)
{
	const struct op *op = &transfer->op;
	struct ibv_send_wr wr = {
		.opcode = op->opcode,
		.send_flags = op->flags | (op->unsignalled ? 0 : IBV_SEND_SIGNALED),
		.sg_list = transfer->buffer.pieces,
		.num_sge = transfer->buffer.count,
		.imm_data = (uint32_t)word(transfer, 1),
		.qp_type.xrc.remote_srqn = link->peer_srqn,
	};

	if (link->ah) {
		wr.wr.ud.ah = link->ah;
		wr.wr.ud.remote_qpn = link->lanes[op->lane].peer_receiver;
		wr.wr.ud.remote_qkey = QKEY;
	} else if (op_has_target(op)) {
		request_aim(&wr, target.addr, target.rkey);
	}
	if (op->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic.compare_add = word(transfer, 1);
	} else if (op->opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
		wr.wr.atomic.compare_add = compared_value(transfer);
		wr.wr.atomic.swap = word(transfer, 1);
	}
	return wr;
}

/* The program owns the buffer again, so a device that still reads it must be caught. */
static void
spoil_source(const struct transfer *transfer)
{
	const struct buffer *source = &transfer->buffer;

	buffer_expect(source, "the source", 0, source->length, transfer->pattern, 0);
	buffer_fill(source, transfer->pattern | PATTERN_INVERSE);
}

void
transfer_posted(const struct transfer *transfer)
{
	if (transfer->op.flags & IBV_SEND_INLINE)
		spoil_source(transfer);
}

void
transfer_completed(const struct transfer *transfer, const struct ibv_wc *wc)
{
	const struct op *op = &transfer->op;

	if (wc)
		expect_field("the completion's opcode", wc->opcode, opcodes[op->opcode].completion);
	if (op_fetches(op)) {
		if (wc)
			expect_field("the completion's byte_len", wc->byte_len, op->length);
		buffer_expect(&transfer->buffer, "the result", 0, op->length, transfer->pattern, 0);
	} else if (!(op->flags & IBV_SEND_INLINE)) {
		spoil_source(transfer);
	}
}

static void
expect_address(const char *name, const void *seen, const union ibv_gid *gid, size_t size)
{
	if (memcmp(seen, gid->raw + sizeof(*gid) - size, size) != 0)
		fail("the GRH has the wrong %s address", name);
}

static void
expect_ipv4_header(const uint8_t *grh, uint32_t udp_length)
{
	const size_t lead = GRH_SIZE - sizeof(struct iphdr);
	struct iphdr ip;
	uint32_t sum = 0;

	for (size_t i = 0; i < lead; i++)
		expect_field("a byte before the IPv4 header", grh[i], 0);
	for (size_t i = lead; i < GRH_SIZE; i += 2)
		sum += grh[i] << 8 | grh[i + 1];
	memcpy(&ip, grh + lead, sizeof(ip));
	/* Soft-RoCE computes no checksum for a packet that stays on its host. */
	if (ip.saddr != ip.daddr)
		expect_field("the IPv4 header's sum", sum % 0xffff, 0);
	expect_field("the GRH's version and header length", grh[lead], 0x45);
	expect_field("the GRH's protocol", ip.protocol, IPPROTO_UDP);
	expect_field("the GRH's total length", ntohs(ip.tot_len), sizeof(ip) + udp_length);
	expect_address("source", &ip.saddr, &device.peer_gid, sizeof(ip.saddr));
	expect_address("destination", &ip.daddr, &device.gid, sizeof(ip.daddr));
}

static void
expect_ipv6_header(const uint8_t *grh, uint32_t udp_length)
{
	struct ip6_hdr ip;

	memcpy(&ip, grh, sizeof(ip));
	expect_field("the GRH's version", grh[0] >> 4, 6);
	expect_field("the GRH's next header", ip.ip6_nxt, IPPROTO_UDP);
	expect_field("the GRH's payload length", ntohs(ip.ip6_plen), udp_length);
	expect_address("source", &ip.ip6_src, &device.peer_gid, sizeof(ip.ip6_src));
	expect_address("destination", &ip.ip6_dst, &device.gid, sizeof(ip.ip6_dst));
}

static void
expect_grh(const struct op *op, const struct buffer *receive)
{
	uint32_t udp_length = DATAGRAM_OVERHEAD + (opcodes[op->opcode].immediate ? 4 : 0) +
			      (op->length + 3) / 4 * 4;
	struct in6_addr own;
	uint8_t grh[GRH_SIZE];

	buffer_copy_out(receive, grh, sizeof(grh));
	memcpy(&own, &device.gid, sizeof(own));
	if (IN6_IS_ADDR_V4MAPPED(&own))
		expect_ipv4_header(grh, udp_length);
	else
		expect_ipv6_header(grh, udp_length);
}

void
transfer_received(const struct link *link, const struct transfer *transfer,
		  const struct transfer *owner, const struct ibv_wc *wc)
{
	const struct op *op = &transfer->op;
	const struct buffer *receive = &owner->receive;
	bool immediate = opcodes[op->opcode].immediate;
	uint32_t header = header_size(link), end = op_has_target(op) ? 0 : header + op->length;

	expect_field("the receive's opcode", wc->opcode,
		     op_has_target(op) ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV);
	expect_field("the receive's byte_len", wc->byte_len, header + op->length);
	/* The GRH flag means something on UD alone. */
	expect_field("the receive's wc_flags", wc->wc_flags | (header ? 0 : IBV_WC_GRH),
		     IBV_WC_GRH | (immediate ? IBV_WC_WITH_IMM : 0));
	if (immediate)
		expect_field("the immediate", wc->imm_data, (uint32_t)word(transfer, 1));
	if (header) {
		expect_field("src_qp", wc->src_qp, link->lanes[op->lane].peer_sender);
		expect_grh(op, receive);
	}
	buffer_expect(receive, "the receive", header, end, transfer->pattern, 0);
	buffer_expect(receive, "the receive, beyond the message,", end, receive->length,
		      owner->pattern | PATTERN_INVERSE, end);
}

void
transfer_expect_target(const struct transfer *transfer)
{
	const struct op *op = &transfer->op;
	uint64_t seen, expected = word(transfer, 0);

	if (!opcode_is_atomic(op->opcode)) {
		buffer_expect(&transfer->buffer, "the target", 0, op->length, transfer->pattern, 0);
		return;
	}
	if (op->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		expected += word(transfer, 1);
	else if (compared_value(transfer) == expected)
		expected = word(transfer, 1);
	buffer_copy_out(&transfer->buffer, &seen, sizeof(seen));
	expect_field("the target", seen, expected);
}

void
transfer_spin(const struct transfer *transfer)
{
	uint32_t length = transfer->op.length, tail = length > 64 ? length - 64 : 0;
	const uint8_t *last = (uint8_t *)(uintptr_t)transfer->buffer.pieces[0].addr + length - 1;
	uint8_t expected;

	pattern_fill(&expected, 1, transfer->pattern, length - 1);
	for (unsigned spins = 1; __atomic_load_n(last, __ATOMIC_ACQUIRE) != expected; spins++) {
		if (spins % 65536 == 0) {
			peer_watch(-1, 0);
			sched_yield();
		}
	}
	/* The bytes nearest the end are the likeliest to be late, so they are read first. */
	buffer_expect(&transfer->buffer, "the target", tail, length, transfer->pattern, tail);
	transfer_expect_target(transfer);
}
