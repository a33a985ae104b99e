/* SPDX-License-Identifier: BSD-3-Clause */
/* A client's side of the rings. */
#include <sys/uio.h>
#include <unistd.h>

#include "client.h"

#define MAX_PIECES 4
#define LONGEST_POLL 1024

static uint32_t
some_length(void)
{
	uint32_t length = ONE_OF(64, 8, 0, 256, 257, 700, 1024, 5000, 20000, 1);

	return mostly(length == 1 ? below(1200) : length);
}

struct crag_sge
some_piece(struct client *client, uint32_t length)
{
	unsigned int choice = below(32);
	bool windowed = choice >= 28 && client->counts[CRAG_KIND_MW];
	const struct thing *keyed = choice < 24 && client->counts[CRAG_KIND_MR] > 1
					    ? &client->things[CRAG_KIND_MR][choice % 2]
					    : some(client, windowed ? CRAG_KIND_MW : CRAG_KIND_MR);
	struct crag_sge piece = {keyed->iova, length, keyed->number};

	if (!rarely()) {
		piece.addr += (uint64_t)8 * below(256);
		return piece;
	}
	switch (below(4)) {
	case 0:
		piece.addr += REGION_SIZE - length + below(33) - 16;
		break;
	case 1:
		piece.addr -= below(17);
		break;
	case 2:
		piece.addr = foreign.addr;
		piece.lkey = foreign.lkey;
		break;
	default:
		piece.addr += extreme();
	}
	return piece;
}

uint32_t
some_headers(uint8_t bytes[CRAG_MAX_TSO_HEADER], uint32_t payload)
{
	unsigned int how = take(1);
	bool tagged = how & 1, ipv6 = how & 2, udp = (how & 12) == 12;
	uint8_t *l3 = bytes + CRAG_ETH_LEN + (tagged ? CRAG_VLAN_LEN : 0);
	uint8_t *l4 = l3 + (ipv6 ? CRAG_GRH_LEN : CRAG_IPV4_LEN), *end = l4 + (udp ? 8 : 20);

	memset(bytes, 0, CRAG_MAX_TSO_HEADER);
	bytes[0] = how & 16 ? 1 : 2;
	crag_put16(bytes + 12, CRAG_ETHERTYPE_VLAN);
	crag_put16(l3 - 2, ipv6 ? CRAG_ETHERTYPE_IPV6 : CRAG_ETHERTYPE_IPV4);
	l3[0] = ipv6 ? 0x60 : 0x45;
	crag_put16(l3 + (ipv6 ? 4 : 2), end - (ipv6 ? l4 : l3) + payload);
	l3[ipv6 ? 6 : 9] = udp ? IPPROTO_UDP : IPPROTO_TCP;
	l4[1] = how;
	crag_put16(l4 + (udp ? 4 : 12), udp ? 8 + payload : 0x5018);
	if (how >= 0xc0)
		spoil(bytes, end - bytes);
	return end - bytes;
}

static unsigned int
put_pieces(struct client *client, struct crag_sge *list, size_t room)
{
	unsigned int count = ONE_OF(1, 1, 1, 1, 2, MAX_PIECES, 0);

	for (unsigned int i = 0; i < count && (i + 1) * sizeof(*list) <= room; i++)
		list[i] = some_piece(client, some_length());
	return count;
}

static uint8_t
some_opcode(uint32_t type)
{
	static const uint8_t opcodes[] = {IBV_WR_SEND,
					  IBV_WR_SEND_WITH_IMM,
					  IBV_WR_RDMA_WRITE,
					  IBV_WR_RDMA_WRITE_WITH_IMM,
					  IBV_WR_BIND_MW,
					  IBV_WR_LOCAL_INV,
					  IBV_WR_RDMA_READ,
					  IBV_WR_RDMA_READ,
					  IBV_WR_ATOMIC_CMP_AND_SWP,
					  IBV_WR_ATOMIC_FETCH_AND_ADD,
					  IBV_WR_ATOMIC_WRITE,
					  IBV_WR_SEND_WITH_INV,
					  CRAG_WR_MASKED_CMP_AND_SWP,
					  CRAG_WR_MASKED_FETCH_AND_ADD};

	if (type == IBV_QPT_RAW_PACKET)
		return ONE_OF(IBV_WR_SEND, IBV_WR_TSO);
	return opcodes[below(type == IBV_QPT_UD ? 2 : type == IBV_QPT_UC ? 6 : COUNT(opcodes))];
}

static void
put_bind(struct client *client, struct crag_send_wqe *wqe, size_t room)
{
	struct thing *window = some(client, CRAG_KIND_MW);
	struct crag_wqe_bind *bind = (void *)(wqe + 1);
	struct crag_sge range = some_piece(client, mostly(REGION_SIZE / 2));

	*bind = (struct crag_wqe_bind){range.length, range.lkey, mostly(CRAG_ACCESS_REMOTE),
				       IBV_MW_TYPE_1};
	if (window == client->things[CRAG_KIND_MW])
		bind->type = ONE_OF(IBV_MW_TYPE_2, CRAG_BIND_LIST);
	if (bind->type == CRAG_BIND_LIST)
		wqe->num_sge = put_pieces(client, (void *)(bind + 1), room - sizeof(*bind));
	wqe->imm = window->number;
	wqe->remote.addr = window->iova = range.addr;
	wqe->remote.rkey = window->number ^= rarely();
}

static void
put_raw(struct client *client, struct crag_send_wqe *wqe, size_t room)
{
	uint8_t headers[CRAG_MAX_TSO_HEADER], *body = (uint8_t *)(wqe + 1);
	uint32_t payload = below(48), length = some_headers(headers, payload);

	if (wqe->opcode == IBV_WR_TSO) {
		wqe->num_sge = put_pieces(client, (void *)body, room);
		wqe->tso.mss = mostly(ONE_OF(1400, 100, 4096));
		wqe->tso.header_length = length;
		memcpy(body + room - length, headers, length);
	} else if (below(4) == 3) {
		wqe->num_sge = put_pieces(client, (void *)body, room);
	} else {
		wqe->flags |= IBV_SEND_INLINE;
		wqe->inline_length = length + payload;
		memcpy(body, headers, length);
	}
}

/* Returns the length of the message. */
static uint32_t
put_body(struct client *client, struct crag_send_wqe *wqe, size_t room)
{
	struct crag_wqe_masked *atomic = (void *)(wqe + 1);
	struct crag_sge *list = (void *)(wqe + 1);
	uint32_t length = 0;

	if (wqe->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
	    wqe->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ||
	    wqe->opcode >= CRAG_WR_MASKED_CMP_AND_SWP) {
		*atomic = (struct crag_wqe_masked){
			.operands.swap = 1, .compare_mask = 1, .mask = 0x80};
		atomic->operands.compare_add = below(2);
		atomic->result = some_piece(client, 8);
		wqe->num_sge = 1;
		return 8;
	}
	if (wqe->opcode == IBV_WR_ATOMIC_WRITE ||
	    (wqe->opcode != IBV_WR_RDMA_READ && below(4) == 3)) {
		wqe->flags |= IBV_SEND_INLINE;
		wqe->inline_length = wqe->opcode == IBV_WR_ATOMIC_WRITE ? 8 : below(room + 2);
		return wqe->inline_length;
	}
	wqe->num_sge = put_pieces(client, list, room);
	for (unsigned int i = 0; i < wqe->num_sge; i++)
		length += list[i].length;
	return length;
}

static void
put_destination(struct client *client, const struct thing *qp, struct crag_send_wqe *wqe,
		uint32_t length)
{
	if (qp->type == IBV_QPT_UD) {
		wqe->ud.ah = some(client, CRAG_KIND_AH)->number;
		wqe->ud.qpn =
			below(4) == 3 ? CRAG_QPN_MULTICAST : some(client, CRAG_KIND_QP)->number;
		wqe->ud.qkey = mostly(QKEY);
		return;
	}

	struct crag_sge remote = some_piece(client, length);

	wqe->remote.addr = remote.addr;
	wqe->remote.rkey = remote.lkey;
	wqe->remote.srqn = newest(client, CRAG_KIND_SRQ)->number;
}

void
ring_doorbell(struct thing *qp)
{
	if (qp->qp_shared)
		crag_doorbell_ring(qp->bell, qp->qp_shared, qp->number);
}

void *
post_send(struct client *client, struct thing *qp)
{
	if (!qp->sends.ring.slots)
		return NULL;

	struct crag_send_wqe *wqe = crag_ring_slot(&qp->sends.ring, qp->sends.position);
	size_t room = qp->sends.ring.stride - sizeof(*wqe);

	*wqe = (struct crag_send_wqe){.opcode = some_opcode(qp->type)};
	wqe->flags = (take(1) & ~IBV_SEND_INLINE) ^ IBV_SEND_SIGNALED;
	wqe->imm =
		newest(client, CRAG_KIND_MW)->handle ? client->things[CRAG_KIND_MW][0].number : 0;
	if (qp->type == IBV_QPT_RAW_PACKET)
		put_raw(client, wqe, room);
	else if (wqe->opcode == IBV_WR_BIND_MW)
		put_bind(client, wqe, room);
	else
		put_destination(client, qp, wqe, put_body(client, wqe, room));
	wqe->seq = ++qp->sends.position;
	ring_doorbell(qp);
	return wqe;
}

void
post_fast_registration(struct client *client, struct thing *qp)
{
	struct thing *window = client->things[CRAG_KIND_MW];
	const struct thing *region = &client->things[CRAG_KIND_MR][below(2)];

	if (!qp->sends.ring.slots || qp->type == IBV_QPT_UD || qp->type == IBV_QPT_RAW_PACKET)
		return;

	struct crag_send_wqe *wqe = crag_ring_slot(&qp->sends.ring, qp->sends.position);
	struct crag_wqe_bind *bind = (void *)(wqe + 1);
	struct crag_sge *list = (void *)(bind + 1);

	window->iova = region->iova;
	*wqe = (struct crag_send_wqe){.opcode = IBV_WR_BIND_MW,
				      .num_sge = 3,
				      .imm = window->number,
				      .remote = {window->iova, window->number, 0}};
	*bind = (struct crag_wqe_bind){.access = CRAG_ACCESS_REMOTE | IBV_ACCESS_LOCAL_WRITE,
				       .type = CRAG_BIND_LIST};
	/* Its ends are the region's, so that a step too far meets a guard. */
	list[0] = (struct crag_sge){region->iova + REGION_SIZE - 520, 520, region->number};
	list[1] = (struct crag_sge){region->iova, 1001, region->number};
	list[2] = (struct crag_sge){region->iova + REGION_SIZE - 8000, 8000, region->number};
	wqe->seq = ++qp->sends.position;
	ring_doorbell(qp);
	daemon_run(3);
}

static struct crag_recv_wqe *
add_receive(struct thing *owner, struct crag_sge piece)
{
	struct queue *queue = &owner->receives;
	struct crag_recv_wqe *wqe = crag_ring_slot(&queue->ring, queue->position);

	wqe->tag = queue->position;
	wqe->num_sge = 1;
	wqe->sge[0] = piece;
	wqe->seq = ++queue->position;
	return wqe;
}

void *
post_receive(struct client *client, struct thing *owner)
{
	if (!owner->receives.ring.slots)
		return NULL;

	struct crag_recv_wqe *wqe = add_receive(owner, (struct crag_sge){0});

	wqe->num_sge = put_pieces(client, wqe->sge, owner->receives.ring.stride - sizeof(*wqe));
	ring_doorbell(owner);
	return wqe;
}

void
post_receives(struct client *client)
{
	const struct thing *region = &client->things[CRAG_KIND_MR][below(REGION_READ_ONLY)];

	for (int kind = CRAG_KIND_SRQ; kind <= CRAG_KIND_QP; kind++)
		for (struct thing *at = client->things[kind]; at < client->things[kind] + MAX_KEPT;
		     at++)
			for (unsigned int i = 0;
			     at->receives.ring.slots && i < 4 && i <= at->receives.ring.mask; i++)
				add_receive(at, (struct crag_sge){region->iova, REGION_SIZE,
								  region->number});
}

/* The library would copy wherever the daemon says. */
static void
serve_relay(struct client *client, struct crag_relay_ring *ring)
{
	if (ring->produced - ring->consumed > CRAG_RELAY_COPIES)
		ring->consumed = ring->produced;
	for (; ring->consumed != ring->produced; ring->consumed++) {
		struct crag_relay_copy *copy = &ring->copies[ring->consumed % CRAG_RELAY_COPIES];
		struct iovec staged = {ring->bytes + copy->offset, copy->length};
		struct iovec range = {(void *)copy->addr, copy->length};
		bool store = copy->flags & CRAG_RELAY_STORE;

		require(crag_range_within(copy->offset, copy->length, 0, CRAG_RELAY_BYTES) &&
				copy->tail <= copy->length,
			"a copy lies outside its relay");
		require(!store || !copy->length ||
				memory_writable(&client->memory, copy->addr, copy->length),
			"%u bytes are meant for memory that no key makes writable", copy->length);

		ssize_t done = (store ? process_vm_writev : process_vm_readv)(getpid(), &staged, 1,
									      &range, 1, 0);

		copy->done = done < 0 ? 0 : done;
	}
}

unsigned int
poll_cq(struct client *client, struct thing *cq, unsigned int *errors)
{
	struct queue *queue = &cq->completions;
	unsigned int count;

	if (!queue->ring.slots)
		return 0;
	for (count = 0; count < LONGEST_POLL && crag_ring_has(&queue->ring, queue->position);
	     count++) {
		const struct crag_cqe *cqe = crag_ring_slot(&queue->ring, queue->position++);

		*errors += cqe->status != IBV_WC_SUCCESS;
		if (client->scribbled)
			continue;
		require(cqe->status <= IBV_WC_GENERAL_ERR, "a completion has status %u",
			cqe->status);
	}
	cq->cq_shared->consumed = queue->position;
	return count;
}

void
poll_all(struct client *client)
{
	for (int i = 0; client->relay && i < ENGINES; i++)
		serve_relay(client, &client->relay[i]);
	for (int i = 0; i < MAX_KEPT; i++)
		poll_cq(client, &client->things[CRAG_KIND_CQ][i], &(unsigned int){0});
}

void
disturb(struct client *client)
{
	struct thing *qp = some(client, CRAG_KIND_QP), *cq = some(client, CRAG_KIND_CQ);
	struct crag_modify_request change;
	enum crag_kind kind;

	switch (below(12)) {
	case 0:
	case 1:
		change = transition(qp, ONE_OF(IBV_QPS_SQD, IBV_QPS_RTS, IBV_QPS_ERR), NULL);
		change.mask &= IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY;
		client_call(client, CRAG_OP_MODIFY_QP, &change, sizeof(change), -1);
		break;
	case 2:
		kind = ONE_OF(CRAG_KIND_MR, CRAG_KIND_MW, CRAG_KIND_AH, CRAG_KIND_SRQ, CRAG_KIND_QP,
			      CRAG_KIND_FLOW);
		CALL(client, DESTROY, destroy_request, kind, some(client, kind)->handle);
		break;
	case 3:
		memory_cut(&client->memory, below(64));
		break;
	case 4:
		port_blocked ^= true;
		break;
	case 5:
		CALL(client, RESIZE_CQ, resize_request, cq->handle, 1 + below(128));
		break;
	case 6:
		if (cq->cq_shared) {
			cq->cq_shared->armed_at = cq->completions.position;
			cq->cq_shared->arm |= ONE_OF(CRAG_ARM_ANY, CRAG_ARM_SOLICITED);
		}
		break;
	case 7:
		CALL(client, ARM_SRQ, srq_limit, newest(client, CRAG_KIND_SRQ)->handle, below(8));
		break;
	default:
		daemon_wait(ONE_OF(20 * US, 300 * US, 2 * MS, 70 * MS));
		daemon_run(1);
	}
}
