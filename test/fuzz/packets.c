/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The input plays the network, against a live QP of any type that has work of its own under way.
 * A packet begins as one that the QP could expect. It is then spoilt, and mostly gets a right ICRC.
 */
#include "client.h"
#include "roce/cm/mad.h"

#define CM_PORT 7000

static struct client client;
static struct thing *qp;
/* What is left of the WRITE that the peer has begun. */
static uint32_t write_left;

struct draft {
	uint8_t opcode;
	uint32_t qpn, psn, size;
	uint8_t generation;
	bool to_group;
	uint8_t extension[CRAG_ICRC_MAX_HEADERS]; /* the headers behind the BTH */
	uint8_t lead[CRAG_MAD_SIZE];		  /* of the payload */
};

static void
deliver(uint8_t *frame, uint32_t length)
{
	struct crag_packet packet;

	if (rarely())
		spoil(frame, length < 128 ? length : 128);
	if (!rarely() && crag_packet_parse(frame, length, &packet) == CRAG_PARSE_ROCE)
		crag_put32(
			(uint8_t *)packet.l3 + packet.length,
			__builtin_bswap32(crag_icrc.sum(packet.l3, packet.network, packet.length)));
	daemon_receive(below(ENGINES), frame, rarely() ? below(length + 1) : length);
}

static void
send_draft(const struct draft *draft)
{
	static uint8_t frame[MAX_FRAME];
	const struct course *path = &paths[qp->network];
	uint32_t headers = crag_opcodes[draft->opcode].length ?: CRAG_BTH_LEN,
		 pad = -draft->size % 4;
	uint32_t length = headers + draft->size + pad + CRAG_ICRC_LEN, flags = take(1);
	struct crag_route route;

	crag_route_init(&route, &(struct crag_route_config){
					.source = path->peer,
					.destination = draft->to_group ? path->group : path->own,
					.vlan = flags % 64 == 63 ? 100 : CRAG_NO_VLAN,
					.hop_limit = 64,
					/* ECN's "congestion experienced". */
					.traffic_class = flags % 8 == 7 ? 3 : 0,
					.roce_v1 = qp->network == NETWORK_V1});
	crag_route_write(&route, crag_hop_word(CRAG_HOP_READY, crag0->port.mac), frame, length);

	uint8_t *bth = frame + route.bth;

	crag_put32(bth, (uint32_t)draft->opcode << 24 |
				((flags & CRAG_BTH_SOLICITED) | pad << CRAG_BTH_PAD_SHIFT) << 16 |
				CRAG_PKEY);
	crag_put32(bth + 4, draft->qpn);
	crag_put32(bth + 8, (flags & 64 ? 0 : CRAG_BTH_ACK_REQUEST) | draft->generation << 24 |
				    (draft->psn & CRAG_24_BITS));
	memcpy(bth + CRAG_BTH_LEN, draft->extension, headers - CRAG_BTH_LEN);
	memset(bth + headers, 0x55, length - headers);
	memcpy(bth + headers, draft->lead, sizeof(draft->lead));
	deliver(frame, route.bth + length);
}

static uint32_t
near(uint32_t psn)
{
	return below(4) == 3 ? psn + (int8_t)take(1) / (int)ONE_OF(32, 32, 1) : mostly(psn);
}

static uint32_t
some_size(uint16_t flags, uint32_t mtu, uint32_t last)
{
	if (rarely())
		return below(CRAG_MAX_MTU + 8);
	if (flags & CRAG_IS_ATOMIC_WRITE)
		return 8;
	if (!(flags & CRAG_HAS_PAYLOAD))
		return 0;
	return flags & CRAG_IS_LAST && last <= mtu ? last : mtu;
}

static uint8_t
request_opcode(const struct crag_qp *inside)
{
	uint16_t within = inside->resp.message;

	if (inside->type == IBV_QPT_UD)
		return mostly(CRAG_UD | (CRAG_SEND_ONLY + below(2)));
	if (within & CRAG_IS_SEND)
		return mostly(inside->transport | ONE_OF(CRAG_SEND_MIDDLE, CRAG_SEND_LAST,
							 CRAG_SEND_LAST_IMM, CRAG_SEND_LAST_INV));
	if (within & CRAG_IS_WRITE)
		return mostly(inside->transport |
			      (write_left > 1u << inside->mtu_shift ? CRAG_WRITE_MIDDLE
								    : CRAG_WRITE_LAST + below(2)));
	if (rarely())
		return ONE_OF(CRAG_MASKED_COMPARE_SWAP, CRAG_MASKED_FETCH_ADD, CRAG_CNP);
	return mostly(inside->transport |
		      ONE_OF(CRAG_SEND_ONLY, CRAG_SEND_FIRST, CRAG_SEND_ONLY_IMM, CRAG_WRITE_FIRST,
			     CRAG_WRITE_ONLY, CRAG_WRITE_ONLY_IMM, CRAG_READ_REQUEST,
			     CRAG_READ_REQUEST, CRAG_COMPARE_SWAP, CRAG_FETCH_ADD,
			     CRAG_ATOMIC_WRITE, CRAG_SEND_ONLY_INV));
}

/* `ahead` packets have been sent since the engine last ran. */
static void
send_request(const struct crag_qp *inside, uint32_t ahead)
{
	struct draft draft = {.opcode = request_opcode(inside), .qpn = qp->number};
	struct crag_opcode op = crag_opcodes[draft.opcode];
	uint32_t mtu = inside->type == IBV_QPT_UD ? 1024 : 1u << inside->mtu_shift;
	bool continues = (op.flags & CRAG_IS_WRITE) && !(op.flags & CRAG_IS_FIRST);

	draft.psn = near(inside->resp.psn + ahead);
	draft.size = some_size(op.flags, mtu, continues ? write_left : take(1));
	if (inside->type == IBV_QPT_UD) {
		draft.to_group = below(4) == 3;
		draft.qpn = draft.to_group ? CRAG_QPN_MULTICAST : draft.qpn;
		crag_put32(draft.extension, QKEY);
		crag_put32(draft.extension + 4, PEER_QPN);
	} else {
		crag_put32(draft.extension, newest(&client, CRAG_KIND_SRQ)->number);
	}
	if (op.flags & (CRAG_HAS_RETH | CRAG_IS_ATOMIC)) {
		uint8_t *reth = draft.extension + op.extension - CRAG_BTH_LEN;
		bool whole = (op.flags & CRAG_IS_LAST) && !(op.flags & CRAG_IS_READ);
		uint32_t length = whole ? draft.size : ONE_OF(700, 512, 8, 0, 5000, 20000);
		struct crag_sge target = some_piece(&client, mostly(length));

		crag_put64(reth, target.addr);
		crag_put32(reth + 8, target.lkey);
		crag_put32(reth + 12, write_left = target.length);
	}
	if (op.flags & CRAG_HAS_IETH)
		crag_put32(draft.extension + op.length - CRAG_BTH_LEN - CRAG_IMM_LEN,
			   some_piece(&client, 0).lkey);
	write_left -= draft.size;
	send_draft(&draft);
}

/* To the oldest request that has no answer yet, as that request calls for. */
static void
send_response(const struct crag_qp *inside)
{
	const struct crag_sq *sq = &inside->sq;
	const struct crag_sent *sent = &sq->sent[sq->acked & sq->sent_mask];
	uint32_t mtu = 1u << inside->mtu_shift, done = (sq->unacked - sent->psn) * mtu;
	uint32_t left = sent->length - done;
	struct draft draft = {.opcode = CRAG_ACK, .qpn = qp->number, .psn = sq->unacked};

	if (rarely())
		draft.opcode = CRAG_READ_FIRST + below(6);
	else if (below(4) == 3)
		draft.psn = sq->high - 1;
	else if (sent->opcode == IBV_WR_RDMA_READ && left > mtu)
		draft.opcode = done ? CRAG_READ_MIDDLE : CRAG_READ_FIRST;
	else if (sent->opcode == IBV_WR_RDMA_READ)
		draft.opcode = done ? CRAG_READ_LAST : CRAG_READ_ONLY;
	else if (sent->opcode == IBV_WR_ATOMIC_WRITE)
		draft.opcode = CRAG_READ_ONLY, left = 0;
	else if (sent->opcode > IBV_WR_RDMA_READ && sent->opcode != IBV_WR_SEND_WITH_INV)
		draft.opcode = CRAG_ATOMIC_ACK;
	draft.opcode |= inside->transport;
	draft.generation = near(inside->sr.generation) & CRAG_BTH_GENERATION_MASK;
	draft.psn = near(draft.psn);
	draft.size = some_size(crag_opcodes[draft.opcode].flags, mtu, left);
	draft.extension[0] =
		below(4) == 3 ? ONE_OF(CRAG_NAK_SEQUENCE, CRAG_AETH_RNR | 1, CRAG_NAK_SEQUENCE,
				       CRAG_NAK_INVALID, CRAG_NAK_ACCESS, CRAG_NAK_OPERATION)
			      : mostly(CRAG_ACK_NO_CREDITS);
	send_draft(&draft);
}

static struct crag_probe
some_probe(const struct crag_qp *inside)
{
	return (struct crag_probe){.psn = near(inside->resp.psn),
				   .nonce = mostly(1),
				   .number = near(inside->sr.sack.probe.number + 1),
				   .time = near(inside->sr.sack.probe.time) << below(20),
				   .survey = below(3),
				   .path = take(1)};
}

static void
send_offer(const struct crag_qp *inside)
{
	struct draft draft = {.opcode = CRAG_UD | CRAG_SEND_ONLY, .qpn = CRAG_MAD_QPN};
	uint8_t bytes[CRAG_DETH_LEN + CRAG_MAD_SIZE];

	crag_offer_put(bytes,
		       &(struct crag_offer){mostly(qp->number), mostly(inside->attr.dest_qpn),
					    some_probe(inside)});
	memcpy(draft.extension, bytes, CRAG_DETH_LEN);
	memcpy(draft.lead, bytes + CRAG_DETH_LEN, CRAG_MAD_SIZE);
	draft.size = some_size(CRAG_HAS_PAYLOAD, CRAG_MAD_SIZE, 0);
	send_draft(&draft);
}

static void
send_probe(const struct crag_qp *inside)
{
	struct crag_probe probe = some_probe(inside);
	struct draft draft = {.opcode = CRAG_PROBE, .qpn = qp->number, .psn = probe.psn};

	crag_probe_put(draft.extension, &probe);
	send_draft(&draft);
}

static void
send_sack(const struct crag_qp *inside)
{
	const struct crag_selective *sr = &inside->sr;
	struct draft draft = {.opcode = CRAG_SACK, .qpn = qp->number};
	struct crag_sack sack = {
		.number = near(sr->sack_taken + 1),
		.generation = near(sr->generation),
		.time = mostly(0),
		.probe = {.psn = near(inside->sq.psn),
			  .nonce = mostly(sr->nonce),
			  .number = near(sr->probes),
			  .time = mostly(inside->worker->now) - (take(1) << below(20)),
			  .survey = mostly(sr->paths.survey)},
		.paths = take(1),
		.duplicates = below(2),
		.read_depth = take(1),
	};

	draft.psn = near(below(2) ? inside->sq.unacked : inside->sq.high);
	sack.served = near(draft.psn);
	draft.size = rarely() ? below(CRAG_MAX_MTU) : 8 * below(3);
	take_bytes(draft.lead, crag_min(draft.size, 16));
	crag_sack_put(draft.extension, &sack);
	send_draft(&draft);
}

/* The manager has a target of its own. This is for the way to it, and for its answers' way out. */
static void
send_mad(void)
{
	const struct course *path = &paths[qp->network];
	struct draft draft = {.opcode = CRAG_UD | CRAG_SEND_ONLY, .qpn = CRAG_MAD_QPN};
	struct crag_mad mad = {.service_id = CRAG_QOS_TCP << 16 | CM_PORT,
			       .sender_id = 1,
			       .pkey = CRAG_PKEY,
			       .mtu = IBV_MTU_1024,
			       .sender_gid = path->peer,
			       .receiver_gid = path->own};

	mad.type = CRAG_MAD_REQ + below(CRAG_MAD_END - CRAG_MAD_REQ);
	crag_mad_put_ip_header(&mad, &(struct crag_mad_ip_header){path->peer, path->own, 1});
	crag_mad_encode(&mad, draft.lead);
	draft.size = some_size(CRAG_HAS_PAYLOAD, CRAG_MAD_SIZE, 0);
	crag_put32(draft.extension, CRAG_MAD_QKEY);
	crag_put32(draft.extension + 4, CRAG_MAD_QPN);
	send_draft(&draft);
	daemon_run(1);
	daemon_serve();
}

static void
send_other(void)
{
	static uint8_t frame[MAX_FRAME];
	uint32_t payload = ONE_OF(16, 0, 1400, 4200),
		 length = some_headers(frame, payload) + payload;

	if (rarely())
		take_bytes(frame, length = take(1));
	deliver(frame, length);
}

static void
act(void)
{
	const struct crag_qp *inside = crag_table_find(&crag0->shared.qps, qp->number);
	unsigned int choice = below(40);
	bool roce = inside && qp->type != IBV_QPT_RAW_PACKET;

	if (choice >= 32 && roce) {
		(choice < 33 ? send_offer : choice < 35 ? send_probe : send_sack)(inside);
	} else if (choice < 10 && roce) {
		for (uint32_t i = 0, burst = ONE_OF(1, 1, 1, 2, 6); i < burst; i++)
			send_request(inside, i);
	} else if (choice < 18 && roce && qp->sends.ring.slots) {
		send_response(inside);
	} else if (choice < 19) {
		send_other();
	} else if (choice < 23) {
		post_send(&client, qp);
	} else if (choice < 25) {
		post_receives(&client);
	} else if (choice < 26) {
		post_receive(&client,
			     qp->receives.ring.slots ? qp : newest(&client, CRAG_KIND_SRQ));
	} else if (choice < 27) {
		send_mad();
	} else if (choice < 29) {
		disturb(&client);
	} else if (inside && inside->state != IBV_QPS_RTS) {
		setup_connection(&client, qp, NULL);
	} else {
		poll_all(&client);
	}
	daemon_run(ONE_OF(2, 2, 2, 0, 1, 6));
}

int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc, (void)argv;
	stage_open();
	client_init(&client);
	return 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	stage_begin(data, size);

	enum ibv_qp_type type = ONE_OF(IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD,
				       IBV_QPT_XRC_SEND, IBV_QPT_XRC_RECV, IBV_QPT_RAW_PACKET);

	write_left = 0;
	setup_basics(&client, ONE_OF(0, USER));
	setup_windows(&client);
	qp = setup_qp(&client, type, below(NETWORKS));
	setup_connection(&client, qp, NULL);
	post_receives(&client);
	if (below(2))
		post_fast_registration(&client, qp);
	while (input_left())
		act();
	stage_end(&client, 1);
	return 0;
}
