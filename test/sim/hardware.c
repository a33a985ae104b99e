/* SPDX-License-Identifier: BSD-3-Clause */
#include "hardware.h"

#include <stdlib.h>

#define MOST_REQUESTS 1024
#define MOST_DEPTH 128
#define ACK_TIMEOUT (2 * SIM_MS)
#define RNR_TIMER 1
#define MIG_REQ 0x40

struct hardware_tally hardware_tally;

/* A READ or an atomic that it serves. PSNs count from the connection's first. */
struct reply {
	uint32_t psn, offset, length;
	uint64_t due, before;
	bool is_atomic;
};

struct request {
	enum ibv_wr_opcode opcode;
	uint32_t offset, length, psn, end;
};

static struct hardware_habits habits;

static struct responder {
	uint32_t expected, answered, msn, write_at, send_at, receives;
	uint8_t nak;
	bool nak_sent;
	uint64_t ack_at; /* or 0 */
	unsigned int waiting, atomic_count;
	struct reply replies[MOST_DEPTH], atomics[MOST_DEPTH];
} resp;

static struct requester {
	uint32_t psn, unacked, end;
	unsigned int count;
	uint64_t heard_at;
	bool rewound;
	struct request list[MOST_REQUESTS];
} req;

static uint32_t
packets_of(uint32_t length)
{
	return length ? (length + MTU - 1) / MTU : 1;
}

static void
note_most(unsigned int *most, unsigned int value)
{
	*most = value > *most ? value : *most;
}

/* `words` are the headers behind the BTH. */
static void
send_packet(uint8_t opcode, uint32_t psn, bool ack_request, const uint32_t *words,
	    unsigned int count, uint32_t offset, uint32_t size)
{
	const struct crag_route *route = &story.b->qp.route;
	uint8_t frame[CRAG_MAX_FRAME] = {0}, *l3 = frame + route->l3, *bth = frame + route->bth;
	uint8_t *payload = bth + CRAG_BTH_LEN + 4ul * count, *icrc = payload + size + (-size & 3);
	uint32_t length = icrc + CRAG_ICRC_LEN - frame;

	crag_route_write(route, crag_hop_load(route->hop), frame, icrc + CRAG_ICRC_LEN - bth);
	crag_put32(bth, (uint32_t)opcode << 24 | (-size & 3) << 20 | CRAG_PKEY);
	crag_put32(bth + 4, story.a->qp.entry.number);
	crag_put32(bth + 8, (ack_request ? CRAG_BTH_ACK_REQUEST : 0) |
				    ((story.first_psn + psn) & CRAG_24_BITS));
	for (size_t i = 0; i < count; i++)
		crag_put32(bth + CRAG_BTH_LEN + 4 * i, words[i]);
	memcpy(payload, story.remote->bytes + offset, size);
	if (habits.sets_spare_bits) {
		bth[1] |= MIG_REQ;
		bth[4] = 0xff;
		bth[8] |= 0x7f;
		if (crag_opcodes[opcode].flags & CRAG_HAS_AETH)
			bth[CRAG_BTH_LEN] |= 0x80;
		memset(payload + size, 0xff, -size & 3);
		crag_put16(l3 + 4, sim_below(UINT16_MAX));
	}
	crag_put32(icrc, __builtin_bswap32(crag_icrc.sum(l3, route->network, icrc - l3)));
	sim_network_send(story.b->host, frame, length < CRAG_MIN_FRAME ? CRAG_MIN_FRAME : length);
}

/* The codes 0 to 4 are exact. From there on the count doubles every second step. */
static uint32_t
aeth(uint8_t nak)
{
	uint32_t code = 0;

	while (code < 30 &&
	       (code < 4 ? code + 1 : (code % 2 ? 4u : 3u) << (code / 2 - 1)) <= resp.receives)
		code++;
	return (nak ?: habits.counts_credits ? code : CRAG_ACK_NO_CREDITS) << 24 | resp.msn;
}

static void
send_reply(const struct reply *reply)
{
	uint32_t words[] = {aeth(0), reply->before >> 32, reply->before};
	uint32_t packets = packets_of(reply->length);

	if (reply->is_atomic) {
		send_packet(CRAG_ATOMIC_ACK, reply->psn, false, words, 3, 0, 0);
		return;
	}
	for (uint32_t i = 0; i < packets; i++) {
		bool last = i + 1 == packets;
		uint8_t opcode = i ? (last ? CRAG_READ_LAST : CRAG_READ_MIDDLE)
				   : (last ? CRAG_READ_ONLY : CRAG_READ_FIRST);

		send_packet(opcode, reply->psn + i, false, words, !i || last,
			    reply->offset + i * MTU, last ? reply->length - i * MTU : MTU);
	}
}

static uint32_t
end_of(const struct reply *reply)
{
	return reply->psn + packets_of(reply->length);
}

static void
drop_oldest_reply(void)
{
	memmove(resp.replies, resp.replies + 1, --resp.waiting * sizeof(*resp.replies));
}

static void
run_responder(void)
{
	while (resp.waiting && resp.replies->due <= sim.now) {
		send_reply(resp.replies);
		note_most(&resp.answered, end_of(resp.replies));
		drop_oldest_reply();
	}
	if (resp.waiting || !(resp.nak || (resp.ack_at && resp.ack_at <= sim.now)))
		return;
	send_packet(CRAG_ACK, resp.expected - !resp.nak, false, &(uint32_t){aeth(resp.nak)}, 1, 0,
		    0);
	hardware_tally.acks++;
	resp.ack_at = resp.nak = 0;
}

static void
ack_later(void)
{
	resp.ack_at = resp.ack_at ?: sim.now + habits.ack_delay;
}

static uint32_t
offset_of(const struct crag_packet *packet)
{
	uint64_t offset =
		crag_get64(crag_packet_extension(packet)) - sim_piece(story.remote, 0, 0).addr;

	sim_check(offset < STORY_BUFFER);
	return offset;
}

static void
queue_reply(struct reply reply)
{
	while (resp.waiting && end_of(&resp.replies[resp.waiting - 1]) > reply.psn)
		resp.waiting--;
	/* A repeat that crossed its response gives way to the next request. */
	if (resp.waiting == habits.depth && end_of(resp.replies) <= resp.answered)
		drop_oldest_reply();
	sim_assert(resp.waiting < habits.depth, "more than %u READs and atomics", habits.depth);
	reply.due = sim.now + habits.read_delay;
	resp.replies[resp.waiting++] = reply;
	note_most(&hardware_tally.most_reads, resp.waiting);
}

/* Returns how many PSNs it takes. */
static uint32_t
serve_read(const struct crag_packet *packet, uint32_t psn)
{
	uint32_t length = crag_get32(crag_packet_extension(packet) + 12);

	queue_reply((struct reply){.psn = psn, .offset = offset_of(packet), .length = length});
	return packets_of(length);
}

static void
serve_atomic(const struct crag_packet *packet, uint32_t psn)
{
	uint64_t *word = (uint64_t *)(story.remote->bytes + offset_of(packet));
	struct reply reply = {.psn = psn, .before = *word, .is_atomic = true};

	*word += crag_get64(crag_packet_extension(packet) + 12);
	resp.atomics[resp.atomic_count++ % habits.depth] = reply;
	queue_reply(reply);
}

static void
serve_duplicate(const struct crag_packet *packet, uint32_t psn)
{
	if (packet->op.flags & CRAG_IS_READ) {
		sim_check(psn + serve_read(packet, psn) <= resp.expected);
	} else if (packet->op.flags & CRAG_IS_ATOMIC) {
		for (unsigned int i = 0; i < habits.depth; i++)
			if (resp.atomics[i].is_atomic && resp.atomics[i].psn == psn)
				queue_reply(resp.atomics[i]);
	} else {
		ack_later();
	}
}

static void
store(const struct crag_packet *packet)
{
	uint32_t *at = packet->op.flags & CRAG_IS_SEND ? &resp.send_at : &resp.write_at;

	if (packet->op.flags & CRAG_HAS_RETH)
		*at = offset_of(packet);
	sim_check(*at + packet->size <= STORY_BUFFER);
	memcpy(story.remote->bytes + *at, packet->payload, packet->size);
	*at += packet->size;
	if (packet->ack_request)
		ack_later();
}

static void
take_request(const struct crag_packet *packet, uint32_t psn)
{
	unsigned int flags = packet->op.flags;
	bool needs_receive = (flags & CRAG_IS_SEND) && (flags & CRAG_IS_FIRST);

	if (psn < resp.expected) {
		serve_duplicate(packet, psn);
	} else if (psn > resp.expected) {
		resp.nak = resp.nak_sent ? resp.nak : CRAG_NAK_SEQUENCE;
		resp.nak_sent = true;
	} else if (needs_receive && !resp.receives) {
		resp.nak = CRAG_AETH_RNR | RNR_TIMER;
		resp.nak_sent = true;
	} else {
		if (flags & CRAG_IS_ATOMIC)
			serve_atomic(packet, psn);
		else if (!(flags & CRAG_IS_READ))
			store(packet);
		resp.expected += flags & CRAG_IS_READ ? serve_read(packet, psn) : 1;
		resp.receives -= needs_receive;
		resp.msn += !!(flags & CRAG_IS_LAST);
		resp.nak = 0;
		resp.nak_sent = false;
	}
}

static void
send_request(const struct request *request)
{
	struct crag_sge far = sim_piece(story.local, request->offset, 0);
	uint32_t done = (req.psn - request->psn) * MTU, left = request->length - done;
	uint64_t addr = far.addr + done;
	bool last = left <= MTU;

	if (request->opcode == IBV_WR_RDMA_WRITE) {
		uint8_t opcode = done ? (last ? CRAG_WRITE_LAST : CRAG_WRITE_MIDDLE)
				      : (last ? CRAG_WRITE_ONLY : CRAG_WRITE_FIRST);

		send_packet(opcode, req.psn, req.psn + 1 == req.end,
			    (uint32_t[]){addr >> 32, addr, far.lkey, left}, done ? 0 : 4,
			    request->offset + done, last ? left : MTU);
		req.psn++;
		return;
	}
	if (request->opcode == IBV_WR_RDMA_READ)
		send_packet(CRAG_READ_REQUEST, req.psn, false,
			    (uint32_t[]){addr >> 32, addr, far.lkey, left}, 4, 0, 0);
	else
		send_packet(CRAG_FETCH_ADD, req.psn, false,
			    (uint32_t[]){addr >> 32, addr, far.lkey, 0, 1, 0, 0}, 7, 0, 0);
	req.psn = request->end;
}

static void
run_requester(void)
{
	unsigned int reads = 0;

	if (req.unacked == req.end || sim.now - req.heard_at > ACK_TIMEOUT) {
		req.psn = req.unacked;
		req.heard_at = sim.now;
	}
	for (unsigned int i = hardware_tally.completed; i < req.count; i++) {
		reads += req.list[i].opcode != IBV_WR_RDMA_WRITE;
		if (reads > habits.depth)
			break;
		while (req.psn < req.list[i].end)
			send_request(&req.list[i]);
		note_most(&hardware_tally.most_reads, reads);
	}
	note_most(&hardware_tally.most_psns, req.psn - req.unacked);
}

/* Returns false if a READ or an atomic before `end` still lacks its response. */
static bool
acknowledge(uint32_t end, bool by_response)
{
	while (req.unacked < end) {
		const struct request *oldest = &req.list[hardware_tally.completed];

		if (oldest->opcode != IBV_WR_RDMA_WRITE && !by_response)
			return false;
		hardware_tally.completed += ++req.unacked == oldest->end;
		req.psn = req.psn < req.unacked ? req.unacked : req.psn;
		req.heard_at = sim.now;
		req.rewound = false;
	}
	return true;
}

static void
take_result(const struct crag_packet *packet, uint32_t psn)
{
	const struct request *oldest = &req.list[hardware_tally.completed];
	uint32_t done = (psn - oldest->psn) * MTU, left = oldest->length - done;
	uint8_t *to = story.remote->bytes + oldest->offset + done;

	if (packet->opcode == CRAG_ATOMIC_ACK) {
		*(uint64_t *)to = crag_get64(crag_packet_extension(packet) + CRAG_AETH_LEN);
	} else {
		sim_equal(packet->size, left < MTU ? left : MTU);
		memcpy(to, packet->payload, packet->size);
	}
	acknowledge(psn + 1, true);
}

static void
take_response(const struct crag_packet *packet, uint32_t psn)
{
	uint8_t syndrome = packet->op.flags & CRAG_HAS_AETH ? *crag_packet_extension(packet)
							    : CRAG_ACK_NO_CREDITS;
	bool is_nak = syndrome == CRAG_NAK_SEQUENCE, is_result = packet->opcode != CRAG_ACK;

	/* Any other credit count would hold back its SENDs. */
	sim_assert(is_nak || syndrome == CRAG_ACK_NO_CREDITS, "syndrome %#x", syndrome);
	if (psn < req.unacked || psn >= req.end)
		return;

	bool in_order = acknowledge(psn + !(is_nak || is_result), false);

	if (in_order && is_result) {
		take_result(packet, psn);
	} else if ((is_nak || !in_order) && !req.rewound) {
		req.psn = req.unacked;
		req.rewound = true;
	}
}

static void
run(struct sim_host *host)
{
	struct crag_packet packet;

	for (struct sim_frame *frame; (frame = TAILQ_FIRST(&host->inbox)) && frame->due <= sim.now;
	     free(frame)) {
		TAILQ_REMOVE(&host->inbox, frame, link);
		sim_equal(crag_packet_parse(frame->bytes, frame->length, &packet), CRAG_PARSE_ROCE);
		if (packet.opcode != CRAG_CNP)
			(packet.op.flags & CRAG_IS_RESPONSE ? take_response : take_request)(
				&packet, (packet.psn - story.first_psn) & CRAG_24_BITS);
	}
	run_responder();
	run_requester();
}

void
hardware_begin(struct hardware_habits chosen)
{
	habits = chosen;
	for (habits.depth = 1; habits.depth < chosen.depth;)
		habits.depth *= 2;
	resp = (struct responder){0};
	req = (struct requester){.heard_at = sim.now};
	hardware_tally = (struct hardware_tally){0};
	story.b->host->run = run;
}

void
hardware_add_receives(unsigned int count)
{
	resp.receives += count;
	if (habits.counts_credits)
		resp.ack_at = sim.now;
}

void
hardware_post(enum ibv_wr_opcode opcode, uint32_t offset, uint32_t length)
{
	uint32_t end = req.end + packets_of(length);

	sim_check(req.count < MOST_REQUESTS);
	req.list[req.count++] = (struct request){opcode, offset, length, req.end, end};
	req.end = end;
}
