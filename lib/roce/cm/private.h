/* SPDX-License-Identifier: BSD-3-Clause */
/* What the connection manager's own files share. */
#pragma once

#include <rdma/rdma_cma.h>

#include "roce/cm/cm.h"
#include "roce/cm/index.h"
#include "roce/wire/headers.h"

/*
 * Times are 4.096 us << n. Linux makes 16 tries, 4.3 s apart (drivers/infiniband/core/cma.c). Crag
 * asks its peers for the same, and puts quicker tries in front. A DREQ gets only those. A peer
 * whose program is slow asks for more time with an MRA.
 */
#define CM_RESPONSE_TIME 20
#define CM_RETRIES 15
#define CM_QUICK_TIME 18
#define CM_QUICK_TRIES 8
#define CM_SERVICE_TIME 22 /* that an MRA asks for */
#define CM_LONGEST_SERVICE_TIME 24
#define CM_MEMORY_TIME 24 /* for which a request that has ended is known again */
#define CM_ACK_TIMEOUT 17
#define CM_ACK_DELAY 15
#define CM_TIME_WAIT 18
/* How many silent tries of RoCE v2 make discovery turn to v1. */
#define CM_DISCOVERY_TRIES 2
/* How many tries a service that has just had a listener gets to find a new one. */
#define CM_RELISTEN_TRIES 2

#define CM_MAX_BACKLOG 1024
#define CM_MAX_UNCLAIMED (1u << 16) /* of all listeners */
#define CM_MAX_ORPHANS (1u << 14)

enum cm_state {
	CM_IDLE,
	CM_BOUND,
	CM_LISTENING,
	CM_RESOLVING,
	CM_ADDR_RESOLVED,
	CM_ROUTE_RESOLVED,
	CM_REQ_SENT,
	CM_REQ_RECEIVED,
	CM_REP_SENT,
	CM_REP_RECEIVED,
	CM_ESTABLISHED,
	CM_DREQ_SENT,
	CM_DREQ_RECEIVED,
	CM_TIME_WAITING,
	CM_LOOKUP_SENT,
	CM_LOOKUP_RECEIVED,
	CM_CLOSED,
};

struct cm_address {
	struct crag_gid ip;
	uint32_t scope; /* the interface of a link-local address */
	uint16_t family;
	uint16_t port;
};

/* What a listener hands down to the ids that it makes. */
struct cm_options {
	bool has_tos;
	bool has_ack_timeout;
	bool has_af_only;
	bool af_only;
	bool reuse_address;
	uint8_t tos;
	uint8_t ack_timeout;
	uint8_t roce_version;
};

/* What the QP is to be given. */
struct cm_terms {
	uint32_t qpn;
	uint32_t peer_qpn;
	uint32_t send_psn;
	uint32_t receive_psn;
	uint16_t extensions; /* that the REQ offered */
	uint8_t responder_resources;
	uint8_t initiator_depth;
	uint8_t retry_count;
	uint8_t rnr_retry_count;
	uint8_t ack_timeout;
	uint8_t mtu;
};

/* The latest message that may have to go again. */
struct cm_exchange {
	uint64_t transaction;
	uint8_t type;
	uint8_t tries;
	uint32_t lag_ns; /* of the next try behind its schedule */
	bool extended;	 /* an MRA has been honoured since the latest try */
	bool discovering;
	uint8_t bytes[CRAG_MAD_SIZE];
};

/*
 * An id is unclaimed from a peer's request until its listener's program fetches that, and an
 * orphan, without a channel, from its destruction until the protocol is done with it.
 */
struct crag_cm_id {
	struct cm_timer timer;
	struct crag_cm *cm;
	LIST_ENTRY(crag_cm_id) all;
	/* Among its listener's unclaimed, the resolving or the orphans. */
	TAILQ_ENTRY(crag_cm_id) queue;
	struct crag_cm_owner owner;
	struct crag_cm_channel *channel;
	TAILQ_HEAD(, crag_cm_notice) notices;
	unsigned int notice_count;
	LIST_HEAD(, cm_group) groups;

	enum cm_state state;
	uint16_t port_space;
	uint8_t qp_type;
	struct cm_options options;
	struct cm_address source;
	struct cm_address destination;
	bool has_device;
	bool has_path;
	bool address_lost;
	struct crag_cm_path path;
	struct crag_hop *hop;
	uint64_t last_hop; /* its word when the connection was made */

	struct crag_cm_id *listener; /* while unclaimed */
	TAILQ_HEAD(cm_queue, crag_cm_id) unclaimed;
	unsigned int unclaimed_count;
	unsigned int backlog;

	uint64_t service_id;
	uint32_t local_id;
	uint32_t peer_id;
	struct cm_terms terms;
	struct cm_exchange exchange;

	struct cm_entry by_port;
	struct cm_entry by_local_id;
	struct cm_entry by_request;
	struct cm_entry by_own_qp;
	struct cm_entry by_peer_qp;
	struct cm_entry by_awaited_qp;
};

struct crag_cm {
	struct crag_cm_host *host;
	const char *why;
	LIST_HEAD(, crag_cm_id) ids;
	struct cm_queue resolving;
	struct cm_queue orphans;
	unsigned int id_count;
	unsigned int unclaimed_count;
	unsigned int orphan_count;
	unsigned int group_count;
	struct cm_timers timers;
	uint64_t wake_at;

	struct cm_index ports;	     /* by port space and port */
	struct cm_index local_ids;   /* by communication ID */
	struct cm_index requests;    /* by the peer's GUID (0 for a look-up) and its ID */
	struct cm_index own_qps;     /* by the QPN that a REQ or a REP has named */
	struct cm_index peer_qps;    /* live connections, by the peer's GUID and QPN */
	struct cm_index awaited_qps; /* those that lack the RTU, by both QPNs */
};

struct cm_group {
	LIST_ENTRY(cm_group) link;
	struct crag_gid address;
	int membership; /* the host's, or -1 for one that only sends */
};

/* An event that is waiting. */
struct crag_cm_notice {
	TAILQ_ENTRY(crag_cm_notice) in_channel;
	TAILQ_ENTRY(crag_cm_notice) of_id;
	struct crag_cm_id *id;
	const struct cm_group *group;
	struct crag_cm_event event;
};

/* A message that has come, and the way back. */
struct cm_message {
	struct crag_mad mad;
	struct crag_cm_path path;
	bool local;
};

#define CM_COUNT(cm, name) crag_counter_add((cm)->host->counters, CRAG_COUNTER_##name, 1)
#define CM_HOST(cm, function, ...) (cm)->host->function((cm)->host, ##__VA_ARGS__)
/* Says why the call is refused, with the cure, and returns `err`. */
#define CM_REFUSE(id, err, text) ((id)->cm->why = (text), (err))

static inline uint64_t
cm_time_ns(unsigned int exponent)
{
	return 4096ull << exponent;
}

static inline uint32_t
cm_min(uint32_t a, uint32_t b)
{
	return a < b ? a : b;
}

static inline bool
cm_is_datagram(const struct crag_cm_id *id)
{
	return id->qp_type == IBV_QPT_UD;
}

/* address.c */
int crag_cm_address_read(const struct crag_cm_id *id, const union crag_cm_address *from,
			 struct cm_address *address);
struct cm_address crag_cm_address_of(const struct crag_gid *ip, uint16_t port,
				     unsigned int ifindex);
void crag_cm_address_write(const struct cm_address *address, union crag_cm_address *to);
bool crag_cm_is_wildcard(const struct crag_gid *ip);
bool crag_cm_is_loopback(const struct crag_gid *ip);
bool crag_cm_is_link_local(const struct crag_gid *ip);
/* An `ifindex` of 0 finds the address on any interface. Returns the index, or -1. */
int crag_cm_gid_find(struct crag_cm *cm, const struct crag_gid *ip, unsigned int ifindex,
		     bool roce_v1);
/* The same, of the version that the id asks for; CRAG_CM_FOREIGN if there is none of either. */
int crag_cm_gid_choose(const struct crag_cm_id *id, const struct crag_gid *ip,
		       unsigned int ifindex);
void crag_cm_use_gid(struct crag_cm_id *id, unsigned int index);

/* events.c: returns the notice for the caller to fill in, or NULL if nobody will get it. */
struct crag_cm_notice *crag_cm_raise(struct crag_cm_id *id, enum rdma_cm_event_type type,
				     int status);
/* The same, with the parameters and the private data of a message. */
struct crag_cm_notice *crag_cm_raise_with(struct crag_cm_id *id, enum rdma_cm_event_type type,
					  const struct crag_mad *mad);
void crag_cm_notice_drop(struct crag_cm_notice *notice);

/* id.c */
struct crag_cm_id *crag_cm_id_alloc(struct crag_cm *cm, struct crag_cm_channel *channel);
void crag_cm_id_free(struct crag_cm_id *id);
void crag_cm_id_claim(struct crag_cm_id *id);
void crag_cm_id_put_hop(struct crag_cm_id *id);

/* ports.c: takes the port of `source`, or a free one. `destination` may be NULL. */
int crag_cm_port_take(struct crag_cm_id *id, const struct cm_address *source,
		      const struct cm_address *destination);
void crag_cm_port_give(struct crag_cm_id *id);
struct crag_cm_id *crag_cm_listener_find(struct crag_cm *cm, uint64_t service_id,
					 const struct cm_address *address);

/* resolve.c */
void crag_cm_resolve_end(struct crag_cm_id *id, int status);
void crag_cm_classify(struct crag_cm_id *id);
void crag_cm_report_silence(struct crag_cm_id *id);

/* attributes.c */
uint8_t crag_cm_port_mtu(struct crag_cm *cm);
struct crag_ah_attr crag_cm_ah_attr(const struct crag_cm_path *path);

/* exchange.c */
void crag_cm_wait(struct crag_cm_id *id, uint64_t ns);
/* Gives the id its communication ID, and what else it draws by chance. */
void crag_cm_exchange_open(struct crag_cm_id *id);
/* A message of the id's exchange, with the IDs filled in. */
struct crag_mad crag_cm_draft(const struct crag_cm_id *id, enum crag_mad_type type);
/* Copies the program's private data into the message, behind `skip` bytes. */
int crag_cm_put_data(struct crag_cm_id *id, struct crag_mad *mad, unsigned int skip,
		     const struct crag_cm_param *param);
void crag_cm_send_on(struct crag_cm *cm, const struct crag_cm_path *path, uint64_t hop,
		     const struct crag_mad *mad);
/* Sends the message and keeps it, for crag_cm_repeat. */
void crag_cm_tell(struct crag_cm_id *id, const struct crag_mad *mad);
void crag_cm_repeat(struct crag_cm_id *id);
/* Sends the message until the state changes or the retries run out. */
void crag_cm_ask(struct crag_cm_id *id, enum cm_state state, const struct crag_mad *mad);
/* Moves the id's path to the other version of RoCE, if that leads to the peer too. */
void crag_cm_switch_version(struct crag_cm_id *id);
/* For how long the latest try waits for an answer. */
uint64_t crag_cm_interval(const struct crag_cm_id *id);
/* Returns false when the retries have run out. */
bool crag_cm_retry(struct crag_cm_id *id);
/* Ends the wait of the state that it leaves. */
void crag_cm_enter(struct crag_cm_id *id, enum cm_state state);
/* Answers a message for which there is no id. */
void crag_cm_turn_away(struct crag_cm *cm, const struct cm_message *message, unsigned int status);
void crag_cm_send_mra(struct crag_cm_id *id, enum crag_mad_subject subject);
/* The id of the peer's request, if that has been seen. */
struct crag_cm_id *crag_cm_request_find(struct crag_cm *cm, const struct cm_message *message);

/* active.c and passive.c. Those that take an id return whether it had a use for the message. */
bool crag_cm_on_rep(struct crag_cm_id *id, const struct cm_message *message);
bool crag_cm_on_sidr_rep(struct crag_cm_id *id, const struct cm_message *message);
void crag_cm_on_request(struct crag_cm *cm, const struct cm_message *message);
bool crag_cm_on_rtu(struct crag_cm_id *id, const struct cm_message *message);

/* ending.c */
/* The peer has no listener. Returns whether the request is left to be repeated all the same. */
bool crag_cm_await_listener(struct crag_cm_id *id);
bool crag_cm_on_rej(struct crag_cm_id *id, const struct cm_message *message);
bool crag_cm_on_dreq(struct crag_cm_id *id, const struct cm_message *message);
bool crag_cm_on_drep(struct crag_cm_id *id, const struct cm_message *message);
/* Notes the peer's QP as live, or disconnects what already has it and returns false. */
bool crag_cm_claim_peer_qp(struct crag_cm_id *id, uint64_t guid, uint32_t qpn);
void crag_cm_send_rej(struct crag_cm_id *id, enum crag_reject_reason reason);
/* The peer will not be heard from again. */
void crag_cm_give_up(struct crag_cm_id *id, int status);

/* groups.c */
void crag_cm_groups_leave(struct crag_cm_id *id);
