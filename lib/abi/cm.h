/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The connection manager's part of the control protocol: what librdmacm asks of the daemon. The
 * requests are listed in enum crag_op. They need no open context, so the library keeps a connection
 * of its own, whose end destroys its ids and disconnects their peers. No request waits for the
 * network: outcomes are events. Port spaces, event types, statuses, options and QP types have the
 * values of <rdma/rdma_cma.h> and <infiniband/verbs.h>, and come in the order that Linux gives.
 *
 * The daemon never moves a QP. The library does, with ibv_modify_qp and CM_QP_ATTR:
 *
 *   active   RESOLVE_ADDR, RESOLVE_ROUTE, INIT, CONNECT; on CONNECT_RESPONSE: INIT again (for the
 *            access flags), RTR, RTS, ESTABLISH. No ESTABLISHED follows: the library reports it.
 *   passive  on CONNECT_REQUEST: INIT, RTR, RTS, ACCEPT; ESTABLISHED follows the RTU or first data.
 *   either   ERR, DISCONNECT; both sides get DISCONNECTED, and later TIMEWAIT_EXIT.
 *   datagram CONNECT; the listener gets CONNECT_REQUEST and answers by ACCEPT or REJECT; the asker
 *            gets ESTABLISHED with `ud` filled in, or UNREACHABLE.
 *
 * An id whose address is removed gets ADDR_CHANGE, and then DISCONNECTED or UNREACHABLE with
 * -EADDRNOTAVAIL if it has a peer. A listener stays, and serves again when the address is back.
 *
 * Events wait in the daemon. A channel's socket holds one byte exactly while some are waiting, and
 * the daemon takes that byte back itself. So the library waits with recv(MSG_PEEK), which honours
 * O_NONBLOCK and signals and returns 0 once the daemon has gone, and then calls CM_GET_EVENT. That
 * fails with EAGAIN if another thread was quicker.
 *
 * Channels and ids are destroyed by CRAG_OP_DESTROY. Destroying an id drops its waiting events,
 * rejects the requests that a listener has not fetched, leaves its groups, and rejects or
 * disconnects its peer. Destroying a channel destroys the ids that are still on it.
 */
#pragma once

#include <errno.h>
#include <netinet/in.h>

#include "abi/control.h"

/*
 * The status of CM_BIND and CM_RESOLVE_ADDR for an address that is not this device's, or that is
 * not reached through it. The id is unchanged. The library hands the call to the stock one; without
 * that, a bind fails with ENODEV and a resolution with ENETUNREACH.
 */
#define CRAG_CM_FOREIGN (-ENXIO)

/* The most private data that a program may give, which is also what its peer always receives. */
#define CRAG_CM_CONNECT_DATA 56
#define CRAG_CM_ACCEPT_DATA 196
#define CRAG_CM_REJECT_DATA 148
#define CRAG_CM_LOOKUP_DATA 180 /* CONNECT on a datagram id */
#define CRAG_CM_ANSWER_DATA 136 /* ACCEPT and REJECT on a datagram id */
#define CRAG_CM_MAX_DATA 200

/* AF_UNSPEC where there is none. A link-local IPv6 address needs its scope. */
union crag_cm_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

enum crag_cm_info_flags {
	CRAG_CM_HAS_DEVICE = 1 << 0, /* so `sgid` holds; wildcard and loopback binds have none */
	CRAG_CM_HAS_PATH = 1 << 1,   /* so `dgid` and all from `flow_label` on hold */
	CRAG_CM_ROCE_V1 = 1 << 2,
};

/* An id's addresses and route. The port is 1 and the P_Key CRAG_PKEY. */
struct crag_cm_info {
	union crag_cm_address source;
	union crag_cm_address destination;
	uint8_t sgid[16];
	uint8_t dgid[16]; /* from ADDR_RESOLVED on */
	uint32_t flags;
	uint32_t flow_label;
	uint8_t sgid_index;
	uint8_t hop_limit;
	uint8_t traffic_class;
	uint8_t sl;
	uint8_t mtu; /* enum ibv_mtu */
	uint8_t packet_life_time;
	uint8_t reserved[2];
};

/* RDMA_PS_TCP is connected, RDMA_PS_UDP and _IPOIB are not, and RDMA_PS_IB goes by `qp_type`. */
struct crag_cm_create_request {
	uint64_t cookie; /* comes back in the id's events */
	uint32_t channel;
	uint32_t port_space;
	uint32_t qp_type;
	uint32_t reserved;
};

/* Port 0 asks for a free one. Fails with EADDRINUSE, or EACCES below 1024 for a plain user. */
struct crag_cm_bind_request {
	uint32_t id;
	union crag_cm_address address;
};

/* Binds the id if it is not bound. Ends in ADDR_RESOLVED, or ADDR_ERROR with -ETIMEDOUT. */
struct crag_cm_resolve_request {
	uint32_t id;
	uint32_t timeout_ms;
	union crag_cm_address source;
	union crag_cm_address destination;
};

/* An id that is not bound is bound to the IPv4 wildcard. 0 or too much means the most. */
struct crag_cm_listen_request {
	uint32_t id;
	uint32_t backlog;
};

/* The daemon clamps the depths and the counts. In an event, the depths are from the local view. */
struct crag_cm_param {
	uint32_t qpn;
	uint32_t qkey; /* ACCEPT on a datagram id; 0 for RDMA_UDP_QKEY */
	uint8_t responder_resources;
	uint8_t initiator_depth;
	uint8_t flow_control;
	uint8_t retry_count;
	uint8_t rnr_retry_count;
	uint8_t srq;
	uint8_t reason; /* REJECT: 0 for the program's own, which is 28 */
	uint8_t data_size;
	uint8_t data[CRAG_CM_MAX_DATA];
};

struct crag_cm_param_request {
	uint32_t id;
	struct crag_cm_param param;
};

/* INIT needs a device; RTR and RTS need a peer, except on a datagram id. */
struct crag_cm_qp_attr_request {
	uint32_t id;
	uint32_t state;
};

struct crag_cm_qp_attr_reply {
	uint32_t mask;
	struct crag_qp_attr attr;
};

/* All but the last are those of level RDMA_OPTION_ID. */
enum crag_cm_option {
	CRAG_CM_OPTION_TOS = 0,
	CRAG_CM_OPTION_REUSEADDR = 1,
	CRAG_CM_OPTION_AFONLY = 2,
	CRAG_CM_OPTION_ACK_TIMEOUT = 3,
	CRAG_CM_OPTION_ROCE_VERSION = 0x100, /* before the address is resolved */
};

/*
 * V1 fails with EPROTONOSUPPORT while the device has v1 switched off. Discovery may change the GID
 * index during CONNECT, so take `info` from every event. A listener answers as it was asked.
 */
enum crag_cm_roce_version {
	CRAG_CM_ROCE_VERSION_2, /* the default */
	CRAG_CM_ROCE_VERSION_1,
	CRAG_CM_ROCE_DISCOVER, /* v2, then v1 if the peer is on the same link and silent */
};

struct crag_cm_option_request {
	uint32_t id;
	uint32_t option;
	uint32_t value;
};

/* The id's waiting events move with it, and so do a listener's unfetched requests. */
struct crag_cm_migrate_request {
	uint32_t id;
	uint32_t channel;
};

/*
 * For a datagram id with a device. JOIN ends in MULTICAST_JOIN, whose `ud.ah.dgid` the library then
 * attaches the QP to. LEAVE goes by `address`, and drops that event if it is still waiting.
 */
struct crag_cm_group_request {
	uint64_t cookie;
	uint32_t id;
	uint32_t send_only;
	union crag_cm_address address;
	uint32_t reserved;
};

/*
 * A CONNECT_REQUEST makes an id, on the listener's channel and with its options, at the moment it
 * is fetched. That id takes `new_cookie`; other events leave it unused.
 */
struct crag_cm_get_event_request {
	uint64_t new_cookie;
	uint32_t channel;
	uint32_t reserved;
};

struct crag_cm_event {
	uint64_t cookie;       /* of the id; for CONNECT_REQUEST, of the listener */
	uint64_t group_cookie; /* MULTICAST_JOIN */
	uint32_t id;	       /* for CONNECT_REQUEST, the new one */
	uint32_t listener;     /* CONNECT_REQUEST */
	uint32_t type;
	int32_t status;
	struct crag_cm_info info; /* of `id`, as it is now */
	struct crag_ah_attr ud;	  /* with param.qpn and param.qkey: where to send datagrams */
	struct crag_cm_param param;
	uint32_t reserved;
};
