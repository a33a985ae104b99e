/* SPDX-License-Identifier: BSD-3-Clause */
#include "client.h"

#include <sys/socket.h>
#include <unistd.h>

#include "system.h"

struct crag_msg reply;
int packet_socket = -1;

void
client_init(struct client *client)
{
	client->socket = -1;
	memory_open(&client->memory);
}

void
client_connect(struct client *client, uid_t user)
{
	int ends[2];

	require(!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends),
		"cannot make a socket");
	system_peer = user;
	crag_client_accept(crag0, ends[1]);
	*client = (struct client){.socket = ends[0],
				  .inside = LIST_FIRST(&crag0->sessions->clients),
				  .memory = client->memory};
}

void
client_disconnect(struct client *client)
{
	if (client->socket < 0)
		return;
	close(client->socket);
	while (client->fd_count)
		close(client->fds[--client->fd_count]);
	daemon_serve();
	*client = (struct client){.socket = -1, .memory = client->memory};
}

static struct thing *
thing_at(struct client *client, enum crag_kind kind, unsigned int index)
{
	static struct thing nothing;

	nothing = (struct thing){0};
	return client->counts[kind] ? &client->things[kind][index % MAX_KEPT] : &nothing;
}

struct thing *
some(struct client *client, enum crag_kind kind)
{
	return thing_at(client, kind, below(client->counts[kind] ?: 1));
}

struct thing *
newest(struct client *client, enum crag_kind kind)
{
	return thing_at(client, kind, client->counts[kind] - 1);
}

static struct thing *
find(struct client *client, enum crag_kind kind, uint32_t handle)
{
	for (struct thing *at = client->things[kind]; at < client->things[kind] + MAX_KEPT; at++)
		if (at->alive && at->handle == handle)
			return at;
	return NULL;
}

static struct thing *
add(struct client *client, enum crag_kind kind, uint32_t handle, uint32_t number)
{
	require(handle && !find(client, kind, handle), "handle %#x is 0 or in use", handle);

	struct thing *thing = &client->things[kind][client->counts[kind]++ % MAX_KEPT];

	*thing = (struct thing){.handle = handle, .number = number, .alive = true};
	return thing;
}

/* Through the daemon's own mapping, which has the redzones. */
static void *
place(const struct client *client, struct crag_place where, size_t size)
{
	const struct crag_arenas *arenas = &client->inside->arenas;

	require(where.arena < arenas->count &&
			where.offset + size <= arenas->arena[where.arena].size,
		"a reply places a ring outside the arenas");
	return arenas->arena[where.arena].memory + where.offset;
}

static struct crag_ring
ring_at(const struct client *client, struct crag_ring_place ring)
{
	if (!ring.slots)
		return (struct crag_ring){0};
	return (struct crag_ring){place(client, ring.place, (size_t)ring.slots * ring.stride),
				  ring.slots - 1, ring.stride};
}

static void
note_qp(struct client *client, uint32_t type, const struct crag_qp_reply *made)
{
	struct thing *qp = add(client, CRAG_KIND_QP, made->handle, made->qpn);

	qp->type = type;
	qp->sends.ring = ring_at(client, made->sq);
	qp->receives.ring = ring_at(client, made->rq);
	if (made->sq.slots) {
		qp->qp_shared = place(client, made->shared, sizeof(*qp->qp_shared));
		qp->bell = &client->inside->bells[made->engine];
	}
}

static void
note_cq(struct client *client, struct thing *cq, const struct crag_cq_reply *made)
{
	if (!cq)
		return;
	cq->completions.ring = ring_at(client, made->ring);
	cq->cq_shared = place(client, made->shared, sizeof(*cq->cq_shared));
}

static void
note(struct client *client, const struct crag_msg *msg)
{
	static const enum crag_kind plain[CRAG_OP_END] = {
		[CRAG_OP_ALLOC_PD] = CRAG_KIND_PD,
		[CRAG_OP_ALLOC_MW] = CRAG_KIND_MW,
		[CRAG_OP_CREATE_CHANNEL] = CRAG_KIND_CHANNEL,
		[CRAG_OP_CREATE_AH] = CRAG_KIND_AH,
		[CRAG_OP_OPEN_XRCD] = CRAG_KIND_XRCD,
		[CRAG_OP_CREATE_FLOW] = CRAG_KIND_FLOW,
		[CRAG_OP_CM_CREATE_CHANNEL] = CRAG_KIND_CM_CHANNEL,
		[CRAG_OP_CM_CREATE_ID] = CRAG_KIND_CM_ID,
	};
	/* A reply that makes something begins with its handle, and then any number that it has. */
	const uint32_t *words = (const void *)reply.body;
	const void *made = reply.body, *asked = msg->body;
	const struct crag_destroy_request *destroyed = asked;
	const struct crag_cm_event *event = made;
	enum crag_op op = msg->header.op;
	struct thing *thing;

	if (plain[op])
		add(client, plain[op], words[0], words[1]);
	else if (op == CRAG_OP_REG_MR)
		add(client, CRAG_KIND_MR, words[0], words[1])->iova =
			((const struct crag_mr_request *)asked)->iova;
	else if (op == CRAG_OP_OPEN_RELAY)
		client->relay = place(client, ((const struct crag_relay_reply *)made)->rings,
				      ENGINES * sizeof(*client->relay));
	else if (op == CRAG_OP_CREATE_QP)
		note_qp(client, ((const struct crag_qp_request *)asked)->type, made);
	else if (op == CRAG_OP_OPEN_QP)
		note_qp(client, IBV_QPT_XRC_RECV, made);
	else if (op == CRAG_OP_CREATE_CQ)
		note_cq(client, add(client, CRAG_KIND_CQ, words[0], 0), made);
	else if (op == CRAG_OP_RESIZE_CQ)
		note_cq(client, find(client, CRAG_KIND_CQ, words[0]), made);
	else if (op == CRAG_OP_CREATE_SRQ)
		add(client, CRAG_KIND_SRQ, words[0], words[1])->receives.ring =
			ring_at(client, ((const struct crag_srq_reply *)made)->ring);
	else if (op == CRAG_OP_CM_GET_EVENT && event->listener)
		add(client, CRAG_KIND_CM_ID, event->id, 0);
	else if (op == CRAG_OP_DESTROY &&
		 (thing = find(client, destroyed->kind, destroyed->handle)))
		*thing = (struct thing){
			.handle = thing->handle, .number = thing->number, .iova = thing->iova};
}

int
client_send(struct client *client, const struct crag_msg *msg)
{
	if (client->socket < 0)
		return -EPIPE;
	require(!crag_msg_send(client->socket, msg, 0), "cannot send a request");
	daemon_serve();

	int err = crag_msg_receive(client->socket, &reply, 0);

	if (err == -EPIPE || err == -ECONNRESET) {
		client_disconnect(client);
		return -EPIPE;
	}
	require(!err, "request %u got no reply: %s", msg->header.op, strerror(-err));
	require(reply.header.op == msg->header.op && reply.header.status <= 0, "a reply is wrong");
	require(!reply.header.status || (reply.header.size && !reply.fds.count),
		"the refusal of request %u gives no reason, or a descriptor", msg->header.op);
	/* Sockets of events stay open and unread. */
	while (reply.fds.count && client->fd_count < COUNT(client->fds))
		client->fds[client->fd_count++] = reply.fds.fd[--reply.fds.count];
	crag_fds_close(&reply.fds);
	if (!reply.header.status)
		note(client, msg);
	return reply.header.status;
}

int
client_call(struct client *client, enum crag_op op, const void *body, size_t size, int fd)
{
	struct crag_msg msg = {.header = {.version = CRAG_ABI_VERSION, .op = op, .size = size},
			       .fds = {fd >= 0, {fd}}};

	if (size)
		memcpy(msg.body, body, size);
	return client_send(client, &msg);
}
