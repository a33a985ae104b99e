/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A client that speaks the control protocol and fills its rings by itself, as one that bypasses the
 * library would. It notes what each reply gives it, however odd the request was.
 */
#pragma once

#include "abi/cm.h"
#include "abi/extensions.h"
#include "abi/memory.h"
#include "abi/raw.h"
#include "daemon.h"
#include "input.h"
#include "regions.h"
#include "roce/core/qp.h"

#define MAX_KEPT 8
#define QKEY 0x11111111
#define PEER_QPN 0xabcdef

struct queue {
	struct crag_ring ring; /* no slots if there is none, or no more */
	uint32_t position;
};

/* An object of any kind. It is kept after its destruction, so that stale numbers get tried. */
struct thing {
	uint32_t handle;
	uint32_t number; /* a key, or that of a QP, an SRQ or an address handle */
	bool alive;
	struct queue sends, receives, completions;
	/* Of a QP. */
	uint32_t type;
	enum network network;
	struct crag_qp_shared *qp_shared;
	struct crag_doorbell *bell;
	/* Of a CQ. */
	struct crag_cq_shared *cq_shared;
	/* Of a region or a window: where its key is meant to lead. */
	uint64_t iova;
};

struct client {
	int socket; /* -1 while it is not connected */
	struct crag_client *inside;
	struct memory memory;
	struct crag_relay_ring *relay; /* one for each engine; or NULL */
	bool scribbled;		       /* so what its CQs hold means nothing */
	unsigned int counts[CRAG_KIND_END];
	struct thing things[CRAG_KIND_END][MAX_KEPT];
	unsigned int fd_count;
	int fds[4 * MAX_KEPT];
};

/* client.c */
extern struct crag_msg reply; /* the latest */
extern int packet_socket;     /* which proves CAP_NET_RAW */
void client_init(struct client *client);
void client_connect(struct client *client, uid_t user);
void client_disconnect(struct client *client);
/* Returns the reply's status, or -EPIPE if the daemon has cut the client off. */
int client_send(struct client *client, const struct crag_msg *msg);
/* `fd` may be -1. */
int client_call(struct client *client, enum crag_op op, const void *body, size_t size, int fd);
#define CALL(client, op, type, ...)                                                                \
	client_call(client, CRAG_OP_##op, &(struct crag_##type){__VA_ARGS__},                      \
		    sizeof(struct crag_##type), -1)
/* One that the input chooses, and the one made last. Both give zeros if there is none. */
struct thing *some(struct client *client, enum crag_kind kind);
struct thing *newest(struct client *client, enum crag_kind kind);

/* setup.c: valid requests, with what the input chooses among valid values. */
/* Connects, opens the device, and makes a PD, a region of each kind, and a CQ. */
void setup_basics(struct client *client, uid_t user);
struct crag_mr_request region_request(struct client *client, enum region region);
struct crag_ah_attr address_of(enum network network, const struct crag_gid *destination);
/* With what the type needs besides: an SRQ, a domain, address handles, a group or flows. */
struct thing *setup_qp(struct client *client, enum ibv_qp_type type, enum network network);
void setup_windows(struct client *client);
struct crag_flow_request flow_request(struct client *client, const struct thing *qp);
/* Towards `peer` on this device, or with NULL towards the neighbour. */
struct crag_modify_request transition(const struct thing *qp, enum ibv_qp_state state,
				      const struct thing *peer);
/* From any state through RESET to RTS. */
void setup_connection(struct client *client, struct thing *qp, const struct thing *peer);

/* work.c: plausible work, which the input may take beyond what is allowed. */
struct crag_sge some_piece(struct client *client, uint32_t length);
/* Ethernet, IP and TCP or UDP headers before `payload` bytes. Returns their length. */
uint32_t some_headers(uint8_t bytes[CRAG_MAX_TSO_HEADER], uint32_t payload);
/* These return the slot, which the daemon has yet to look at; or NULL if there is no such ring. */
void *post_send(struct client *client, struct thing *qp);
void *post_receive(struct client *client, struct thing *owner);
/* Binds the first window to a list of pieces. */
void post_fast_registration(struct client *client, struct thing *qp);
/* To every queue that takes them. */
void post_receives(struct client *client);
void ring_doorbell(struct thing *qp);
/* Returns how many completions there were, and adds those that failed to `errors`. */
unsigned int poll_cq(struct client *client, struct thing *cq, unsigned int *errors);
/* Does the copies that wait in its relay, too. */
void poll_all(struct client *client);
/* Something that befalls live queues: a change of state, a lost key, a full port, time. */
void disturb(struct client *client);

/* stage.c */
/* The key of another client's memory, which holds the secret. */
extern struct crag_sge foreign;
void stage_open(void);
void stage_begin(const uint8_t *data, size_t size);
/* Ends the clients, and checks their memory, the bystander, and that nothing is left. */
void stage_end(struct client *clients, unsigned int count);
