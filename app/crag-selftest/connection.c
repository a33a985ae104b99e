/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes and ends the connection. */
#include "connection.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "clock.h"
#include "device.h"

/* Its number changes with the messages. */
#define MAGIC "cragst1"
/* The private data of a rejection, which tells it from a listener's failure to accept. */
#define WRONG_KEY "key"
#define BACKLOG 8
#define RETRIES 7

/* The private data of the request, and of the reply. Numbers are big-endian. */
struct greeting {
	char magic[sizeof(MAGIC)];
	char key[KEY_MAX];
};

struct welcome {
	uint64_t buffer;
	uint32_t key;
	uint32_t has_atomics;
};

struct event {
	struct rdma_cm_event head;
	union {
		struct greeting greeting;
		struct welcome welcome;
	};
};

static bool
refused(struct connection *connection, const char *call)
{
	return failure_set(&connection->failure, FAILURE_EXPLAINED,
			   "%s failed (%s): run this again with CRAG_LOG=debug for the reason",
			   call, strerror(errno));
}

static bool
next_event(struct connection *connection, double seconds, struct event *event)
{
	struct pollfd channel = {connection->channel->fd, POLLIN, 0};
	struct rdma_cm_event *got;

	if (poll(&channel, 1, (int)(seconds * 1000)) <= 0 ||
	    rdma_get_cm_event(connection->channel, &got))
		return false;
	memset(event, 0, sizeof(*event));
	event->head = *got;
	if (got->param.conn.private_data_len >= sizeof(event->greeting))
		memcpy(&event->greeting, got->param.conn.private_data, sizeof(event->greeting));
	rdma_ack_cm_event(got);
	return true;
}

static bool
expect(struct connection *connection, enum rdma_cm_event_type type, struct event *event)
{
	struct failure *failure = &connection->failure;

	for (double end = clock_seconds() + device_timeout;
	     next_event(connection, clock_ms_until(end) / 1000.0, event);) {
		if (event->head.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
			rdma_destroy_id(event->head.id);
			continue;
		}
		if (event->head.event == RDMA_CM_EVENT_REJECTED &&
		    !memcmp(&event->greeting, WRONG_KEY, sizeof(WRONG_KEY)))
			return failure_set(failure, FAILURE_WRONG_KEY,
					   "the listener refused the request");
		failure->code = event->head.status;
		return event->head.event == type ||
		       failure_set(failure,
				   event->head.event == RDMA_CM_EVENT_REJECTED
					   ? FAILURE_REJECTED
					   : FAILURE_NO_CM_ANSWER,
				   "connecting ended with %s, status %d",
				   rdma_event_str(event->head.event), event->head.status);
	}
	return failure_set(failure, FAILURE_NO_CM_ANSWER, "%s did not come within %g s",
			   rdma_event_str(type), device_timeout);
}

static bool
map_buffer(struct connection *connection)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS;

	if (connection->options.shared_memory) {
		flags = MAP_SHARED;
		connection->file = memfd_create("crag-selftest", MFD_CLOEXEC);
		if (connection->file < 0 || ftruncate(connection->file, BATCH_BUFFER))
			return refused(connection, "memfd_create");
	}

	void *buffer = mmap(NULL, BATCH_BUFFER, PROT_READ | PROT_WRITE, flags, connection->file, 0);

	if (buffer == MAP_FAILED)
		return refused(connection, "mmap");
	connection->buffer = buffer;
	return true;
}

static bool
register_memory(struct connection *connection)
{
	unsigned int access = IBV_ACCESS_LOCAL_WRITE;

	if (connection->is_listener)
		access |= IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
			  (connection->has_atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0);
	connection->buffer_mr =
		ibv_reg_mr(connection->pd, connection->buffer, BATCH_BUFFER, access);
	if (connection->buffer_mr)
		connection->message_mr =
			ibv_reg_mr(connection->pd, connection->messages,
				   sizeof(connection->messages), IBV_ACCESS_LOCAL_WRITE);
	return connection->message_mr || refused(connection, "ibv_reg_mr");
}

static bool
create_qp(struct connection *connection)
{
	struct ibv_context *context = connection->id->verbs;
	const int depth = BATCH_MAX_COUNT + 1;
	struct ibv_device_attr device;

	if (ibv_query_device(context, &device) || !(connection->pd = ibv_alloc_pd(context)))
		return refused(connection, "ibv_alloc_pd");
	connection->has_atomics = device.atomic_cap != IBV_ATOMIC_NONE;
	connection->send_cq = ibv_create_cq(context, depth, NULL, NULL, 0);
	connection->receive_cq = ibv_create_cq(context, depth, NULL, NULL, 0);
	if (!connection->send_cq || !connection->receive_cq)
		return refused(connection, "ibv_create_cq");

	struct ibv_qp_init_attr attr = {
		.send_cq = connection->send_cq,
		.recv_cq = connection->receive_cq,
		.cap = {depth, depth, 1, 1, 0},
		.qp_type = IBV_QPT_RC,
	};

	if (rdma_create_qp(connection->id, connection->pd, &attr))
		return refused(connection, "rdma_create_qp");
	return map_buffer(connection) && register_memory(connection);
}

bool
connection_post_receive(struct connection *connection, struct ibv_sge piece)
{
	struct ibv_recv_wr request = {.sg_list = &piece, .num_sge = piece.length != 0}, *bad;

	errno = ibv_post_recv(connection->id->qp, &request, &bad);
	return !errno || refused(connection, "ibv_post_recv");
}

bool
connection_expect_message(struct connection *connection)
{
	return connection_post_receive(connection,
				       (struct ibv_sge){(uintptr_t)connection->messages[1],
							sizeof(connection->messages[1]),
							connection->message_mr->lkey});
}

static bool
create_id(struct connection *connection, struct rdma_cm_id **id)
{
	connection->file = -1;
	connection->channel = rdma_create_event_channel();
	return (connection->channel &&
		!rdma_create_id(connection->channel, id, NULL, RDMA_PS_TCP)) ||
	       refused(connection, "rdma_create_id");
}

static struct greeting
greeting_of(const struct connection *connection)
{
	struct greeting greeting = {MAGIC, ""};

	memcpy(greeting.key, connection->options.key, strnlen(connection->options.key, KEY_MAX));
	return greeting;
}

static struct rdma_conn_param
param_with(const void *data, uint8_t size)
{
	return (struct rdma_conn_param){
		.private_data = data,
		.private_data_len = size,
		.responder_resources = RDMA_MAX_RESP_RES,
		.initiator_depth = RDMA_MAX_INIT_DEPTH,
		.retry_count = RETRIES,
		.rnr_retry_count = RETRIES,
	};
}

/* The shortest ACK timeout whose tries together last that long. */
static uint8_t
ack_timeout_for(double seconds)
{
	uint8_t exponent = 1;

	while ((RETRIES + 1) * 4.096e-6 * (1u << exponent) < seconds)
		exponent++;
	return exponent;
}

bool
connection_dial(struct connection *connection, const union crag_cm_address *source,
		const union crag_cm_address *peer)
{
	union crag_cm_address from = *source, to = *peer;
	struct greeting greeting = greeting_of(connection);
	struct rdma_conn_param param = param_with(&greeting, sizeof(greeting));
	uint8_t ack_timeout = ack_timeout_for(connection->options.timeout);
	int ms = (int)(connection->options.timeout * 1000);
	struct event event;

	from.v4.sin_port = 0;
	if (!create_id(connection, &connection->id))
		return false;
	if (rdma_set_option(connection->id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT,
			    &ack_timeout, sizeof(ack_timeout)) ||
	    rdma_resolve_addr(connection->id, &from.any, &to.any, ms))
		return refused(connection, "rdma_resolve_addr");
	if (!expect(connection, RDMA_CM_EVENT_ADDR_RESOLVED, &event))
		return false;
	if (rdma_resolve_route(connection->id, ms))
		return refused(connection, "rdma_resolve_route");
	if (!expect(connection, RDMA_CM_EVENT_ROUTE_RESOLVED, &event) || !create_qp(connection))
		return false;
	if (rdma_connect(connection->id, &param))
		return refused(connection, "rdma_connect");
	if (!expect(connection, RDMA_CM_EVENT_ESTABLISHED, &event))
		return false;
	connection->peer_buffer = be64toh(event.welcome.buffer);
	connection->peer_key = be32toh(event.welcome.key);
	connection->has_atomics &= event.welcome.has_atomics != 0;
	return true;
}

bool
connection_listen(struct connection *connection, const union crag_cm_address *address)
{
	union crag_cm_address own = *address;
	struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = own.v4.sin_port};
	bool is_any = own.any.sa_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&own.v6.sin6_addr);

	connection->is_listener = true;
	if (!create_id(connection, &connection->listener))
		return false;
	rdma_set_option(connection->listener, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &(int){0},
			sizeof(int));
	/* A host may have IPv6 turned off. */
	if ((rdma_bind_addr(connection->listener, &own.any) &&
	     (!is_any || errno != EAFNOSUPPORT ||
	      rdma_bind_addr(connection->listener, (struct sockaddr *)&ipv4))) ||
	    rdma_listen(connection->listener, BACKLOG))
		return failure_set(
			&connection->failure, FAILURE_EXPLAINED,
			"cannot listen on port %u (%s): give an address of an RDMA device, "
			"and a free port with --port",
			ntohs(own.v4.sin_port), strerror(errno));
	return true;
}

static bool
welcome(struct connection *connection)
{
	if (!create_qp(connection))
		return false;

	struct welcome data = {htobe64((uintptr_t)connection->buffer),
			       htobe32(connection->buffer_mr->rkey),
			       htobe32(connection->has_atomics)};
	struct rdma_conn_param param = param_with(&data, sizeof(data));
	struct event event;

	if (!connection_expect_message(connection))
		return false;
	if (rdma_accept(connection->id, &param))
		return refused(connection, "rdma_accept");
	return expect(connection, RDMA_CM_EVENT_ESTABLISHED, &event);
}

bool
connection_accept(struct connection *connection, double seconds)
{
	struct greeting expected = greeting_of(connection);
	struct event event;

	if (!next_event(connection, seconds, &event))
		return false;
	if (event.head.event != RDMA_CM_EVENT_CONNECT_REQUEST)
		return failure_set(&connection->failure, FAILURE_EXPLAINED,
				   "listening ended with %s: check the device, and listen again",
				   rdma_event_str(event.head.event));
	if (memcmp(&event.greeting, &expected, sizeof(expected)) != 0) {
		rdma_reject(event.head.id, WRONG_KEY, sizeof(WRONG_KEY));
		rdma_destroy_id(event.head.id);
		return false;
	}
	connection->id = event.head.id;
	rdma_destroy_id(connection->listener);
	connection->listener = NULL;
	return welcome(connection);
}

void
connection_close(struct connection *connection)
{
	if (!connection->channel)
		return;
	if (connection->id && connection->id->qp)
		rdma_destroy_qp(connection->id);
	if (connection->message_mr)
		ibv_dereg_mr(connection->message_mr);
	if (connection->buffer_mr)
		ibv_dereg_mr(connection->buffer_mr);
	if (connection->buffer)
		munmap(connection->buffer, BATCH_BUFFER);
	if (connection->file >= 0)
		close(connection->file);
	if (connection->send_cq)
		ibv_destroy_cq(connection->send_cq);
	if (connection->receive_cq)
		ibv_destroy_cq(connection->receive_cq);
	if (connection->pd)
		ibv_dealloc_pd(connection->pd);
	if (connection->id)
		rdma_destroy_id(connection->id);
	if (connection->listener)
		rdma_destroy_id(connection->listener);
	rdma_destroy_event_channel(connection->channel);
	connection->channel = NULL;
}
