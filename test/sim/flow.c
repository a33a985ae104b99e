/* SPDX-License-Identifier: BSD-3-Clause */
#include "flow.h"

#include "roce/core/request.h"

#define GUARD 8
/* The target begins with the word of the atomics, and an area that requests use again and again. */
#define HOT_START 16
#define HOT_LENGTH 6000
#define BYTES_A_MESSAGE 2048
/* More than one READ request can ask for, at the smaller MTUs. */
#define LONGEST (80 << 10)

struct part {
	struct sim_buffer *buffer;
	uint32_t offset;
	uint32_t length;
};

struct list {
	struct part parts[SIM_MAX_SGE];
	unsigned int count;
	uint32_t length;
};

struct message {
	struct sim_request request;
	struct list local;
	struct list remote; /* for a SEND, its receive */
	bool hot;
};

struct area {
	struct sim_buffer *buffer;
	uint32_t used;
};

struct sim_flow {
	struct sim_qp *from, *to;
	struct area local[2], receives[2], target;
	uint32_t budget; /* of bytes, for the messages that are yet to be planned */
	bool hot_read;	 /* since the last fence */
	const struct message *last_read;
	const struct crag_window *window; /* to invalidate, which puts nothing on the wire */
	double eagerness;		  /* to post receives and to poll them */
	uint32_t count, posted, completed, offered, received;
	uint32_t receives_done;
	struct message messages[];
};

static bool
is_send(const struct message *message)
{
	return crag_request_types[message->request.opcode].kind == CRAG_REQUEST_SEND;
}

static bool
takes_receive(const struct message *message)
{
	return is_send(message) || message->request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static struct part
carve(struct area *area, uint32_t length)
{
	struct part part = {area->buffer, area->used + 1 + sim_below(GUARD), length};

	area->used = part.offset + length;
	return part;
}

/* Takes each part from either of two areas. */
static struct list
scatter(struct area *areas, uint32_t length)
{
	struct list list = {.count = sim_chance(0.5) ? 1 : 1 + sim_below(SIM_MAX_SGE),
			    .length = length};

	for (unsigned int i = 0; i < list.count; i++) {
		uint32_t size = i + 1 == list.count ? length : sim_below(length + 1);

		list.parts[i] = carve(&areas[sim_below(2)], size);
		length -= size;
	}
	return list;
}

static struct list
single(struct part part)
{
	return (struct list){{part}, 1, part.length};
}

static void
gather_model(const struct list *list, uint8_t *to)
{
	for (const struct part *part = list->parts; part < list->parts + list->count; part++)
		to = mempcpy(to, part->buffer->model + part->offset, part->length);
}

static void
scatter_model(const struct list *list, const uint8_t *from, uint32_t length)
{
	for (const struct part *part = list->parts; length; part++) {
		uint32_t size = crag_min(part->length, length);

		memcpy(part->buffer->model + part->offset, from, size);
		from += size;
		length -= size;
	}
}

static void
copy_model(const struct list *from, const struct list *to)
{
	static uint8_t bytes[LONGEST];

	gather_model(from, bytes);
	scatter_model(to, bytes, from->length);
}

static void
to_pieces(const struct list *list, struct crag_sge *pieces)
{
	for (const struct part *part = list->parts; part < list->parts + list->count; part++)
		*pieces++ = sim_piece(part->buffer, part->offset, part->length);
}

static void
check_list(const struct list *list)
{
	for (const struct part *part = list->parts; part < list->parts + list->count; part++)
		sim_buffer_check(part->buffer, part->offset, part->length);
}

static uint32_t
pick_length(const struct sim_flow *flow)
{
	uint32_t mtu = crag_qp_mtu(&flow->from->qp), kind = sim_below(32);
	uint32_t length = kind < 2    ? 0
			  : kind < 16 ? sim_below(SIM_MAX_INLINE)
			  : kind < 22 ? sim_below(mtu)
			  : kind < 28 ? (1 + sim_below(3)) * mtu + sim_below(3) - 1
			  : kind < 31 ? sim_below(8 * mtu)
				      : sim_below(LONGEST);

	return crag_min(length, flow->budget);
}

static struct list
pick_target(struct sim_flow *flow, struct message *message, uint32_t length)
{
	message->hot = length <= HOT_LENGTH && sim_chance(0.3);
	if (!message->hot)
		return single(carve(&flow->target, length));
	return single((struct part){flow->target.buffer,
				    HOT_START + sim_below(HOT_LENGTH - length + 1), length});
}

static void
plan_atomic(struct sim_flow *flow, struct message *message)
{
	uint64_t *word = (uint64_t *)flow->target.buffer->model;
	struct crag_wqe_atomic *operands = &message->request.atomic;

	message->hot = true;
	message->local = scatter(flow->local, sizeof(*word));
	message->remote = single((struct part){flow->target.buffer, 0, sizeof(*word)});
	if (message->request.opcode == IBV_WR_ATOMIC_WRITE) {
		message->request.flags = IBV_SEND_INLINE;
		copy_model(&message->local, &message->remote);
		return;
	}
	copy_model(&message->remote, &message->local);
	sim_fill(operands, sizeof(*operands));
	if (message->request.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		*word += operands->compare_add;
	} else if (sim_chance(0.7)) {
		operands->compare_add = *word;
		*word = operands->swap;
	}
}

static void
plan_read(struct sim_flow *flow, struct message *message)
{
	message->local = scatter(flow->local, pick_length(flow));
	message->remote = pick_target(flow, message, message->local.length);
	copy_model(&message->remote, &message->local);
	flow->hot_read |= message->hot;
	flow->last_read = message;
}

static void
plan_send_or_write(struct sim_flow *flow, struct message *message)
{
	struct sim_request *request = &message->request;

	if (flow->last_read && flow->last_read->local.length <= flow->budget && sim_chance(0.1)) {
		/* Only the fence makes these the bytes that the READ fetched. */
		message->local = flow->last_read->local;
		request->flags |= IBV_SEND_FENCE;
	} else {
		message->local = scatter(flow->local, pick_length(flow));
		if (message->local.length <= SIM_MAX_INLINE && sim_chance(0.4))
			request->flags |= IBV_SEND_INLINE;
	}

	uint32_t length = message->local.length;

	message->remote = is_send(message) ? scatter(flow->receives, length + sim_below(GUARD))
					   : pick_target(flow, message, length);
	if (message->hot && flow->hot_read)
		request->flags |= IBV_SEND_FENCE;
	flow->hot_read &= !(request->flags & IBV_SEND_FENCE);
	copy_model(&message->local, &message->remote);
}

static enum ibv_wr_opcode
pick_opcode(void)
{
	if (sim_chance(0.1))
		return sim_chance(0.5) ? IBV_WR_LOCAL_INV : IBV_WR_ATOMIC_WRITE;
	return sim_below(IBV_WR_ATOMIC_FETCH_AND_ADD + 1);
}

static void
plan(struct sim_flow *flow, uint32_t index)
{
	struct message *message = &flow->messages[index];
	struct sim_request *request = &message->request;
	uint32_t mask = flow->from->qp.sq.ring.mask;

	request->opcode = pick_opcode();
	request->imm = sim_random();
	request->srqn = flow->to->receives.rq->entry.number;
	/* A full queue must hold a signalled request, or it would never drain. */
	request->unsignalled = (index & mask) && index + 1 != flow->count && sim_chance(0.4);
	if (request->opcode == IBV_WR_RDMA_READ)
		plan_read(flow, message);
	else if (request->opcode == IBV_WR_LOCAL_INV)
		request->imm = flow->window->key;
	else if (request->opcode > IBV_WR_RDMA_READ)
		plan_atomic(flow, message);
	else
		plan_send_or_write(flow, message);
	flow->budget -= crag_min(message->local.length, flow->budget);
	to_pieces(&message->local, request->local);
	if (!is_send(message))
		to_pieces(&message->remote, &request->remote);
}

struct sim_flow *
sim_flow(struct sim_qp *from, struct sim_qp *to, unsigned int messages)
{
	struct sim_flow *flow = sim_alloc(sizeof(*flow) + messages * sizeof(struct message), NULL);

	flow->from = from;
	flow->to = to;
	flow->count = messages;
	flow->budget = messages * BYTES_A_MESSAGE;
	flow->eagerness = sim_chance(0.5) ? 1 : 0.05;

	size_t size = flow->budget + messages * (SIM_MAX_SGE + 2) * GUARD + HOT_START + HOT_LENGTH;

	for (int i = 0; i < 2; i++) {
		flow->local[i].buffer = sim_buffer(from->host, sim_below(SIM_WAYS), size);
		flow->receives[i].buffer = sim_buffer(to->host, sim_below(SIM_WAYS), size);
	}
	flow->target.buffer = sim_buffer(to->host, sim_below(SIM_WAYS), size);
	flow->window = sim_window(flow->local[0].buffer, from->qp.entry.number);
	flow->target.used = HOT_START + HOT_LENGTH;
	for (uint32_t i = 0; i < messages; i++)
		plan(flow, i);
	return flow;
}

/* Later requests may have changed the hot area, and a SEND's bytes are checked at its receive. */
static void
check_written(const struct message *message)
{
	if (!message->hot && !is_send(message))
		check_list(&message->remote);
}

static void
take_completion(struct sim_flow *flow, const struct crag_cqe *cqe)
{
	const struct message *message;

	sim_assert(!cqe->status, "request %u failed with %u: %s", cqe->tag, cqe->status,
		   flow->from->qp.failure);
	do {
		sim_check(flow->completed < flow->posted);
		message = &flow->messages[flow->completed++];
		check_list(&message->local);
		check_written(message);
	} while (message->request.unsignalled);
	sim_equal(cqe->tag, (uint16_t)(flow->completed - 1));
	sim_equal(cqe->opcode, crag_request_types[message->request.opcode].completion);
	sim_equal(cqe->byte_len, message->local.length);
}

static void
take_receive(struct sim_flow *flow, const struct crag_cqe *cqe)
{
	const struct message *message;

	sim_assert(!cqe->status, "receive %u failed with %u: %s", cqe->tag, cqe->status,
		   flow->to->qp.failure);
	do {
		sim_check(flow->received < flow->posted);
		message = &flow->messages[flow->received++];
		check_written(message);
	} while (!takes_receive(message));

	bool has_imm = message->request.opcode != IBV_WR_SEND;

	sim_equal(cqe->tag, (uint16_t)flow->receives_done++);
	sim_equal(cqe->opcode, is_send(message) ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM);
	sim_equal(cqe->byte_len, message->local.length);
	sim_equal(cqe->wc_flags, has_imm ? IBV_WC_WITH_IMM : 0);
	sim_equal(cqe->imm, has_imm ? message->request.imm : 0);
	if (is_send(message))
		check_list(&message->remote);
}

static void
serve_receives(struct sim_flow *flow)
{
	struct sim_rq *rq = &flow->to->receives;
	struct crag_cqe cqe;

	while (sim_poll(rq->cq, &cqe))
		take_receive(flow, &cqe);
	for (uint32_t n = 1 + sim_below(16); n && flow->offered < flow->count &&
					     rq->posted - flow->receives_done <= rq->rq->ring.mask;
	     n--) {
		const struct message *message = &flow->messages[flow->offered++];
		struct crag_sge pieces[SIM_MAX_SGE];

		to_pieces(&message->remote, pieces);
		if (takes_receive(message))
			sim_post_receive(rq, pieces, is_send(message) ? message->remote.count : 0);
	}
}

bool
sim_flow_advance(struct sim_flow *flow)
{
	struct crag_cqe cqe;

	while (sim_poll(flow->from->send_cq, &cqe))
		take_completion(flow, &cqe);
	for (uint32_t n = sim_below(8);
	     n && flow->posted < flow->count &&
	     flow->posted - flow->completed <= flow->from->qp.sq.ring.mask;
	     n--)
		sim_post(flow->from, &flow->messages[flow->posted++].request);
	if (sim_chance(flow->eagerness))
		serve_receives(flow);
	return flow->completed == flow->count && flow->offered == flow->count &&
	       flow->receives_done == flow->to->receives.posted;
}

void
sim_flow_check(const struct sim_flow *flow)
{
	size_t size = flow->target.buffer->length;
	struct crag_cqe cqe;

	for (int i = 0; i < 2; i++) {
		sim_buffer_check(flow->local[i].buffer, 0, size);
		sim_buffer_check(flow->receives[i].buffer, 0, size);
	}
	sim_buffer_check(flow->target.buffer, 0, size);
	sim_check(!sim_poll(flow->from->send_cq, &cqe));
	sim_check(!sim_poll(flow->to->receives.cq, &cqe));
	sim_equal(flow->from->qp.state, IBV_QPS_RTS);
	sim_equal(flow->to->qp.state, IBV_QPS_RTS);
}
