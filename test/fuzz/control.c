/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The input plays two clients on their control sockets. A request begins as a valid one, on objects
 * that may be stale or the other's; then its body, header and descriptors are spoilt. Work is
 * posted in between, so that objects are changed and destroyed while the engines use them.
 */
#include <fcntl.h>
#include <rdma/rdma_cma.h>
#include <sys/socket.h>
#include <unistd.h>

#include "abi/monitor.h"
#include "client.h"

#define CLIENTS 2
#define CM_PORT 7000
/* Sets an address beyond what any process has. */
#define NOWHERE (1ull << 62)

#define BODY(type, ...)                                                                            \
	(*(struct crag_##type *)msg->body = (struct crag_##type){__VA_ARGS__},                     \
	 msg->header.size = sizeof(struct crag_##type))

static struct client clients[CLIENTS], *client;

static uint32_t
handle(enum crag_kind kind)
{
	return (below(2) ? some(client, kind) : newest(client, kind))->handle;
}

static uint32_t
perhaps(enum crag_kind kind)
{
	return below(4) == 3 ? handle(kind) : 0;
}

static struct thing *
any_qp(void)
{
	return some(&clients[below(CLIENTS)], CRAG_KIND_QP);
}

static void
pass(struct crag_msg *msg, int fd)
{
	if (msg->fds.count < CRAG_MSG_MAX_FDS)
		msg->fds.fd[msg->fds.count++] = fd;
}

static void
draft_region(struct crag_msg *msg)
{
	struct crag_mr_request *body = (void *)msg->body;

	*body = region_request(client, below(REGIONS));
	body->handle = handle(CRAG_KIND_MR);
	msg->header.size = sizeof(*body);
	if (body->flags == CRAG_MR_MAPPED && below(4) != 3)
		pass(msg, client->memory.file);
}

static void
draft_qp(struct crag_msg *msg)
{
	uint32_t type = ONE_OF(IBV_QPT_RC, IBV_QPT_UD, IBV_QPT_UC, IBV_QPT_XRC_SEND,
			       IBV_QPT_XRC_RECV, IBV_QPT_RAW_PACKET);
	uint32_t pd = handle(CRAG_KIND_PD), xrcd = handle(CRAG_KIND_XRCD);
	uint32_t cq = rarely() ? 0 : handle(CRAG_KIND_CQ), srq = perhaps(CRAG_KIND_SRQ);

	BODY(qp_request, type, pd, xrcd, cq, cq, srq, {8, 8, 4, 4, 0}, 128);
	if (type == IBV_QPT_RAW_PACKET)
		pass(msg, packet_socket);
}

static void
draft_modification(struct crag_msg *msg)
{
	const struct thing *qp = some(client, CRAG_KIND_QP);
	const struct crag_qp *inside = crag_table_find(&crag0->shared.qps, qp->number);
	uint32_t state = inside && below(4) != 3 ? inside->state + 1u : below(IBV_QPS_ERR + 1);
	struct crag_modify_request *body = (void *)msg->body;

	*body = transition(qp, state, below(2) ? any_qp() : NULL);
	if (rarely())
		body->mask = IBV_QP_STATE | 1u << below(22);
	msg->header.size = sizeof(*body);
}

static void
draft_verb(struct crag_msg *msg)
{
	enum network network = below(NETWORKS);
	const struct course *path = &paths[network];
	uint32_t pd = handle(CRAG_KIND_PD), first;

	switch (msg->header.op) {
	case CRAG_OP_QUERY_GID:
	case CRAG_OP_MAP_ARENA:
		BODY(index_request, below(8));
		break;
	case CRAG_OP_MAP_PIECE:
		first = below(3) * getpagesize();
		BODY(piece_request, (uintptr_t)client->memory.bytes, 8ul * getpagesize(), first,
		     ONE_OF(1ul, 7ul, 8ul) * getpagesize(), first, below(4),
		     .file = client->memory.id);
		pass(msg, client->memory.file);
		break;
	case CRAG_OP_LEND_BANK:
		BODY(bank_request, 0, below(2), below(64));
		pass(msg, client->memory.file);
		break;
	case CRAG_OP_DESTROY:
		first = 1 + below(CRAG_KIND_END - 1);
		BODY(destroy_request, first, handle(first));
		break;
	case CRAG_OP_REG_MR:
	case CRAG_OP_REREG_MR:
		draft_region(msg);
		break;
	case CRAG_OP_ALLOC_MW:
		first = below(2);
		BODY(mw_request, pd, IBV_MW_TYPE_2 - first, first ? 0 : 4);
		break;
	case CRAG_OP_CREATE_CQ:
		first = perhaps(CRAG_KIND_CHANNEL);
		BODY(cq_request, 32, first, below(2));
		break;
	case CRAG_OP_RESIZE_CQ:
		first = handle(CRAG_KIND_CQ);
		BODY(resize_request, first, take(1));
		break;
	case CRAG_OP_CREATE_QP:
		draft_qp(msg);
		break;
	case CRAG_OP_MODIFY_QP:
		draft_modification(msg);
		break;
	case CRAG_OP_QUERY_QP:
		BODY(index_request, handle(CRAG_KIND_QP));
		break;
	case CRAG_OP_EXTEND_QP:
		BODY(extend_request, handle(CRAG_KIND_QP), CRAG_QP_EXTENSIONS);
		break;
	case CRAG_OP_CREATE_SRQ:
		first = below(2) ? handle(CRAG_KIND_XRCD) : 0;
		BODY(srq_request, pd, first, handle(CRAG_KIND_CQ), 8, 4);
		break;
	case CRAG_OP_ARM_SRQ:
		BODY(srq_limit, handle(CRAG_KIND_SRQ), 4);
		break;
	case CRAG_OP_QUERY_SRQ:
		BODY(index_request, handle(CRAG_KIND_SRQ));
		break;
	case CRAG_OP_CREATE_AH:
		first = below(3);
		BODY(ah_request, pd,
		     address_of(network, first == 0   ? &path->own
					 : first == 1 ? &path->peer
						      : &path->group));
		break;
	case CRAG_OP_OPEN_XRCD:
		BODY(xrcd_request, ONE_OF(O_CREAT, O_CREAT, 0, O_CREAT | O_EXCL));
		if (below(4) != 3)
			pass(msg, clients[0].memory.file);
		break;
	case CRAG_OP_OPEN_QP:
		first = handle(CRAG_KIND_XRCD);
		BODY(open_qp_request, first, any_qp()->number);
		break;
	case CRAG_OP_ATTACH_MCAST:
	case CRAG_OP_DETACH_MCAST:
		BODY(mcast_request, .qp = handle(CRAG_KIND_QP));
		memcpy(msg->body, path->group.raw, sizeof(path->group.raw));
		break;
	case CRAG_OP_LISTING:
		first = below(4);
		BODY(listing_cursor, below(2) ? crag0->sessions->last_client_id : 0, first, 0);
		break;
	case CRAG_OP_CAPTURE:
		first = take(1);
		BODY(capture_request, first, below(2) ? any_qp()->number : 0);
		break;
	case CRAG_OP_CREATE_FLOW:
		*(struct crag_flow_request *)msg->body =
			flow_request(client, some(client, CRAG_KIND_QP));
		msg->header.size = sizeof(struct crag_flow_request);
		break;
	default:
		break;
	}
}

static union crag_cm_address
cm_address(const struct crag_gid *gid)
{
	union crag_cm_address address = {
		.v6 = {.sin6_family = AF_INET6, .sin6_port = htobe16(CM_PORT)}};

	if (crag_gid_is_ipv4(gid)) {
		address.v4.sin_family = AF_INET;
		memcpy(&address.v4.sin_addr, gid->raw + 12, 4);
	} else {
		memcpy(&address.v6.sin6_addr, gid->raw, 16);
	}
	return address;
}

static void
draft_cm(struct crag_msg *msg, uint32_t id)
{
	const struct course *path = &paths[below(4) == 3 ? NETWORK_IPV6 : NETWORK_IPV4];
	uint32_t channel = handle(CRAG_KIND_CM_CHANNEL), first;

	switch (msg->header.op) {
	case CRAG_OP_CM_CREATE_CHANNEL:
		break;
	case CRAG_OP_CM_CREATE_ID:
		BODY(cm_create_request, 1, channel, below(4) == 3 ? RDMA_PS_UDP : RDMA_PS_TCP, 0,
		     0);
		break;
	case CRAG_OP_CM_BIND:
		BODY(cm_bind_request, id, cm_address(&path->own));
		break;
	case CRAG_OP_CM_RESOLVE_ADDR:
		BODY(cm_resolve_request, id, 2000,
		     .destination = cm_address(below(4) == 3 ? &path->peer : &path->own));
		break;
	case CRAG_OP_CM_CONNECT:
	case CRAG_OP_CM_ACCEPT:
	case CRAG_OP_CM_REJECT:
		BODY(cm_param_request, id, {.qpn = any_qp()->number});
		break;
	case CRAG_OP_CM_QP_ATTR:
		BODY(cm_qp_attr_request, id, below(5));
		break;
	case CRAG_OP_CM_SET_OPTION:
		first = ONE_OF(0, 1, 2, 3, CRAG_CM_OPTION_ROCE_VERSION);
		BODY(cm_option_request, id, first, below(3));
		break;
	case CRAG_OP_CM_MIGRATE:
		BODY(cm_migrate_request, id, channel);
		break;
	case CRAG_OP_CM_JOIN:
	case CRAG_OP_CM_LEAVE:
		BODY(cm_group_request, 1, id, below(2), cm_address(&path->group), 0);
		break;
	case CRAG_OP_CM_GET_EVENT:
		BODY(cm_get_event_request, 1, channel, 0);
		break;
	default:
		BODY(index_request, id);
	}
}

/* The client is this process, whose other memory the daemon would be right to overwrite. */
static void
confine(struct crag_msg *msg, const struct crag_msg *valid)
{
	struct crag_mr_request *body = (void *)msg->body;

	guards_exposed |= msg->header.op == CRAG_OP_MAP_PIECE;
	if (msg->header.op != CRAG_OP_REG_MR && msg->header.op != CRAG_OP_REREG_MR)
		return;
	guards_exposed |= memcmp(msg, valid, offsetof(struct crag_msg, fds)) != 0 ||
			  msg->fds.count != valid->fds.count;
	if (!memory_holds(&client->memory, body->addr, body->length))
		body->addr |= NOWHERE;
	if (body->addr >= NOWHERE && msg->header.size < sizeof(body->addr))
		msg->header.size = sizeof(body->addr);
}

static void
spoil_message(struct crag_msg *msg)
{
	switch (below(8)) {
	case 0:
		spoil(&msg->header, offsetof(struct crag_msg_header, size));
		break;
	case 1:
		msg->header.size =
			below(2) ? below(msg->header.size + 1) : below(CRAG_MSG_MAX_BODY + 1);
		memset(msg->body + msg->header.size, 0, CRAG_MSG_MAX_BODY - msg->header.size);
		break;
	case 2:
		for (unsigned int count = 1 + below(3); count; count--)
			pass(msg, ONE_OF(client->memory.file, packet_socket, client->socket));
		break;
	default:
		spoil(msg->body, msg->header.size);
	}
}

static int
request(enum crag_op op, uint32_t id)
{
	struct crag_msg msg = {.header = {.version = CRAG_ABI_VERSION, .op = op}};

	if (op >= CRAG_OP_CM_CREATE_CHANNEL && op <= CRAG_OP_CM_GET_EVENT)
		draft_cm(&msg, id ?: handle(CRAG_KIND_CM_ID));
	else
		draft_verb(&msg);

	struct crag_msg valid = msg;

	if (client->socket >= 0 && below(6) == 5)
		spoil_message(&msg);
	confine(&msg, &valid);
	return client_send(client, &msg);
}

static void
start_id(enum crag_op first, enum crag_op second)
{
	if (!newest(client, CRAG_KIND_CM_CHANNEL)->alive)
		request(CRAG_OP_CM_CREATE_CHANNEL, 0);
	if (!request(CRAG_OP_CM_CREATE_ID, 0) &&
	    !request(first, newest(client, CRAG_KIND_CM_ID)->handle))
		request(second, newest(client, CRAG_KIND_CM_ID)->handle);
}

static void
follow_events(void)
{
	static const enum crag_op next[] = {
		[RDMA_CM_EVENT_ADDR_RESOLVED] = CRAG_OP_CM_QUERY,
		[RDMA_CM_EVENT_ROUTE_RESOLVED] = CRAG_OP_CM_CONNECT,
		[RDMA_CM_EVENT_CONNECT_REQUEST] = CRAG_OP_CM_ACCEPT,
		[RDMA_CM_EVENT_CONNECT_RESPONSE] = CRAG_OP_CM_ESTABLISH,
		[RDMA_CM_EVENT_DISCONNECTED] = CRAG_OP_CM_DISCONNECT,
	};
	const struct crag_cm_event *event = (const void *)reply.body;

	for (unsigned int count = 1 + below(5); count && !request(CRAG_OP_CM_GET_EVENT, 0); count--)
		if (reply.header.op == CRAG_OP_CM_GET_EVENT && event->type < COUNT(next) &&
		    next[event->type])
			request(next[event->type], event->id);
}

/* Bytes that need not be a message at all. The daemon answers, or cuts the client off. */
static void
babble(void)
{
	uint8_t bytes[sizeof(struct crag_msg)] = {0};
	size_t size = below(sizeof(bytes));

	take_bytes(bytes, sizeof(struct crag_msg_header));
	send(client->socket, bytes, size, MSG_NOSIGNAL);
	daemon_serve();
	client_disconnect(client);
}

static void
begin_client(void)
{
	uid_t user = client == clients ? ONE_OF(0, POOR_USER) : ONE_OF(0, USER);

	client_disconnect(client);
	/* The client before may have cut the file. */
	memory_check(&client->memory);
	memory_reset(&client->memory);
	if (rarely()) {
		client_connect(client, user);
		return;
	}
	setup_basics(client, user);
	if (below(2)) {
		struct thing *qp = setup_qp(client, IBV_QPT_RC, NETWORK_IPV4);

		setup_connection(client, qp, qp);
	}
}

static void
act(void)
{
	unsigned int choice = below(64);

	client = &clients[below(4) == 3];
	if (client->socket < 0 || choice == 63) {
		begin_client();
	} else if (choice < 28) {
		request(1 + below(CRAG_OP_END), 0);
	} else if (choice < 34) {
		request(CRAG_OP_MODIFY_QP, 0);
	} else if (choice < 38) {
		request(CRAG_OP_DESTROY, 0);
	} else if (choice < 42) {
		request(CRAG_OP_CREATE_QP, 0);
	} else if (choice < 44) {
		start_id(CRAG_OP_CM_BIND, CRAG_OP_CM_LISTEN);
	} else if (choice < 46) {
		start_id(CRAG_OP_CM_RESOLVE_ADDR, CRAG_OP_CM_RESOLVE_ROUTE);
	} else if (choice < 50) {
		follow_events();
	} else if (choice < 58) {
		post_receives(client);
		post_send(client, some(client, CRAG_KIND_QP));
	} else if (choice < 60) {
		disturb(client);
	} else if (choice == 62 && below(4) == 3) {
		babble();
	} else {
		daemon_run(4);
		poll_all(client);
	}
}

int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc, (void)argv;
	stage_open();
	for (int i = 0; i < CLIENTS; i++)
		client_init(&clients[i]);
	return 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	stage_begin(data, size);
	while (input_left())
		act();
	stage_end(clients, CLIENTS);
	return 0;
}
