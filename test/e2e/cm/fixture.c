/* SPDX-License-Identifier: BSD-3-Clause */
#include "fixture.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define MESSAGE_SIZE 128

struct rdma_event_channel *serving, *calling;

void
channels_open(void)
{
	limit_time();
	serving = made(rdma_create_event_channel());
	calling = made(rdma_create_event_channel());
}

struct sockaddr *
address(const char *text, uint16_t port)
{
	struct rdma_addrinfo *info;

	succeeds(rdma_getaddrinfo(text ?: made(getenv("CM_ADDRESS")), NULL, NULL, &info));
	/* The port lies at the same place in both families. */
	((struct sockaddr_in *)info->ai_dst_addr)->sin_port = htons(port);
	return info->ai_dst_addr;
}

struct sockaddr *
address_of(struct rdma_cm_id *listener)
{
	return address(NULL, ntohs(rdma_get_src_port(listener)));
}

static bool
readable_within(struct rdma_event_channel *channel, int ms)
{
	return poll(&(struct pollfd){.fd = channel->fd, .events = POLLIN}, 1, ms) == 1;
}

bool
has_event(struct rdma_event_channel *channel)
{
	return readable_within(channel, 0);
}

struct event
expect_status(struct rdma_event_channel *channel, enum rdma_cm_event_type type, int status)
{
	struct rdma_cm_event *got;

	require(readable_within(channel, PATIENCE_SECONDS * 1000), "no %s", rdma_event_str(type));
	succeeds(rdma_get_cm_event(channel, &got));
	require(got->event == type && got->status == status, "got %s (%d), expected %s (%d)",
		rdma_event_str(got->event), got->status, rdma_event_str(type), status);

	struct event event = {.rdma = *got};

	if (got->param.conn.private_data_len)
		memcpy(event.data, got->param.conn.private_data, got->param.conn.private_data_len);
	succeeds(rdma_ack_cm_event(got));
	return event;
}

void
expect_data(const struct event *event, const char *text, size_t size)
{
	char padded[UINT8_MAX + 1] = "";

	snprintf(padded, sizeof(padded), "%s", text);
	require_eq(event->rdma.param.conn.private_data_len, size);
	require(!memcmp(event->data, padded, size), "the private data is not \"%s\"", text);
}

struct rdma_cm_id *
new_id(struct rdma_event_channel *channel, enum rdma_port_space space)
{
	struct rdma_cm_id *id;

	succeeds(rdma_create_id(channel, &id, NULL, space));
	return id;
}

struct rdma_cm_id *
listening(const char *text, enum rdma_port_space space)
{
	struct rdma_cm_id *id = new_id(serving, space);

	succeeds(rdma_bind_addr(id, address(text, 0)));
	succeeds(rdma_listen(id, 0));
	return id;
}

struct rdma_cm_id *
routed_to(struct sockaddr *peer, enum rdma_port_space space)
{
	struct rdma_cm_id *id = new_id(calling, space);

	succeeds(rdma_resolve_addr(id, NULL, peer, RESOLVE_MS));
	expect(calling, ADDR_RESOLVED);
	succeeds(rdma_resolve_route(id, RESOLVE_MS));
	expect(calling, ROUTE_RESOLVED);
	return id;
}

struct ibv_qp_init_attr
small_qp(enum ibv_qp_type type)
{
	return (struct ibv_qp_init_attr){
		.cap = {4, 4, 1, 1, MESSAGE_SIZE}, .qp_type = type, .sq_sig_all = 1};
}

struct rdma_cm_id *
with_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = small_qp(id->qp_type);

	succeeds(rdma_create_qp(id, NULL, &attr));
	return id;
}

struct ibv_qp_attr
queried(struct ibv_qp *qp)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	/* Every attribute up to that one. */
	succeeds(ibv_query_qp(qp, &attr, IBV_QP_DEST_QPN * 2 - 1, &init));
	return attr;
}

struct rdma_conn_param
saying(const char *text)
{
	return (struct rdma_conn_param){
		.private_data = text, .private_data_len = strlen(text), .retry_count = 7};
}

struct pair
pair_asking(void)
{
	struct pair pair = {.listener = listening(NULL, RDMA_PS_TCP)};

	pair.client = with_qp(routed_to(address_of(pair.listener), RDMA_PS_TCP));
	succeeds(rdma_connect(pair.client, NULL));
	pair.server = with_qp(expect(serving, CONNECT_REQUEST).rdma.id);
	return pair;
}

void
pair_accept(struct pair *pair)
{
	succeeds(rdma_accept(pair->server, NULL));
	require_eq(expect(pair->client->channel, ESTABLISHED).rdma.id, pair->client);
	require_eq(expect(pair->server->channel, ESTABLISHED).rdma.id, pair->server);
}

struct pair
pair_connected(void)
{
	struct pair pair = pair_asking();

	pair_accept(&pair);
	return pair;
}

char *
post_receive(struct rdma_cm_id *id)
{
	char *bytes = made(calloc(1, GRH_SIZE + MESSAGE_SIZE));
	struct ibv_mr *mr = made(rdma_reg_msgs(id, bytes, GRH_SIZE + MESSAGE_SIZE));

	succeeds(rdma_post_recv(id, NULL, bytes, mr->length, mr));
	return id->qp_type == IBV_QPT_UD ? bytes + GRH_SIZE : bytes;
}

void
expect_receive(struct rdma_cm_id *id, enum ibv_wc_status status)
{
	struct ibv_wc wc;

	eventually(ibv_poll_cq(id->recv_cq, 1, &wc));
	require_eq(wc.status, status);
}

void
send_text(struct rdma_cm_id *id, const char *text, const struct rdma_ud_param *to)
{
	struct ibv_sge sge = {.addr = (uintptr_t)text, .length = strlen(text)};
	struct ibv_send_wr *bad, wr = {.sg_list = &sge,
				       .num_sge = 1,
				       .opcode = IBV_WR_SEND,
				       .send_flags = IBV_SEND_INLINE};
	struct ibv_wc wc;

	if (to) {
		wr.wr.ud.ah = made(ibv_create_ah(id->pd, (struct ibv_ah_attr *)&to->ah_attr));
		wr.wr.ud.remote_qpn = to->qp_num;
		wr.wr.ud.remote_qkey = to->qkey;
	}
	succeeds(ibv_post_send(id->qp, &wr, &bad));
	require_eq(rdma_get_send_comp(id, &wc), 1);
	require_eq(wc.status, IBV_WC_SUCCESS);
}

void
expect_delivery(struct rdma_cm_id *from, struct rdma_cm_id *to)
{
	const char *received = post_receive(to);

	send_text(from, "over the connection", NULL);
	expect_receive(to, IBV_WC_SUCCESS);
	succeeds(strcmp(received, "over the connection"));
}
