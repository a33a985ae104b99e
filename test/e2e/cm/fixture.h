/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * cm-api: what librdmacm promises, tested with ids of one host. $CM_ADDRESS is that host's address.
 *
 * Each test is a process of its own, whose end frees what it made.
 */
#pragma once

#include <stdio.h>

#include <rdma/rdma_verbs.h>

#include "support/require.h"

#define RESOLVE_MS 2000

#define SUITE(name) TestSuite(name, .init = channels_open)

/* For a call that returns -1 and sets errno. */
#define fails(call, error) require_eq((call) == -1 ? errno : 0, error)

/* The listener's channel, and that of the side that connects. */
extern struct rdma_event_channel *serving, *calling;

struct pair {
	struct rdma_cm_id *listener;
	struct rdma_cm_id *client;
	struct rdma_cm_id *server;
};

void channels_open(void);

/* `text` is NULL for the host's own address. The result lasts as long as the test. */
struct sockaddr *address(const char *text, uint16_t port);
struct sockaddr *address_of(struct rdma_cm_id *listener);

/* An acknowledged event, with its private data. */
struct event {
	struct rdma_cm_event rdma;
	uint8_t data[UINT8_MAX];
};

bool has_event(struct rdma_event_channel *channel);
struct event expect_status(struct rdma_event_channel *channel, enum rdma_cm_event_type type,
			   int status);
#define expect(channel, type) expect_status(channel, RDMA_CM_EVENT_##type, 0)
/* The event carries `text`, padded with zeros to `size` bytes. */
void expect_data(const struct event *event, const char *text, size_t size);

struct rdma_cm_id *new_id(struct rdma_event_channel *channel, enum rdma_port_space space);
struct rdma_cm_id *listening(const char *text, enum rdma_port_space space);
/* On `calling`, with its address and its route resolved. */
struct rdma_cm_id *routed_to(struct sockaddr *peer, enum rdma_port_space space);

struct ibv_qp_init_attr small_qp(enum ibv_qp_type type);
struct rdma_cm_id *with_qp(struct rdma_cm_id *id);
struct ibv_qp_attr queried(struct ibv_qp *qp);
struct rdma_conn_param saying(const char *text);

/* The client has asked, and the server has the request and a QP. */
struct pair pair_asking(void);
void pair_accept(struct pair *pair);
struct pair pair_connected(void);

/* These use the CQs that the library has made. The message is a string. */
char *post_receive(struct rdma_cm_id *id);
void expect_receive(struct rdma_cm_id *id, enum ibv_wc_status status);
void send_text(struct rdma_cm_id *id, const char *text, const struct rdma_ud_param *to);
void expect_delivery(struct rdma_cm_id *from, struct rdma_cm_id *to);
