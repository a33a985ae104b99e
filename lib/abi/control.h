/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The control protocol. A client sends one request at a time over a SOCK_SEQPACKET socket and reads
 * one reply. Each is a header and a body; descriptors travel as SCM_RIGHTS.
 *
 * A reader fills a short body with zeros, and ignores the rest of a long one.
 * The body of a refusal is a sentence that says why. A connection that is turned away gets one
 * refusal, of operation 0, unasked.
 *
 * CRAG_ABI_VERSION covers these messages and the formats of abi/rings.h and abi/memory.h. Library
 * and daemon ship together, and a daemon refuses any version but its own.
 *
 * Flags, masks, types and states have the values of <infiniband/verbs.h>.
 */
#pragma once

#include <assert.h>
#include <stdint.h>

#include "abi/limits.h"

#define CRAG_ABI_VERSION 5
#define CRAG_MSG_MAX_BODY 1024
#define CRAG_MSG_MAX_FDS 4

/* The same in every version, so that a refusal can be read. */
struct crag_msg_header {
	uint16_t version;
	uint16_t op;
	uint32_t size;	/* of the body */
	int32_t status; /* of a reply: 0 or a negative errno */
	uint32_t reserved;
};

/* Each is listed with its request and its reply. Those up to OPEN need no open context. */
enum crag_op {
	CRAG_OP_QUERY_DEVICE = 1, /* - ; crag_device_reply */
	CRAG_OP_QUERY_PORT,	  /* - ; crag_port_reply */
	CRAG_OP_QUERY_GID,	  /* crag_index_request ; crag_gid_reply, or ENODATA if unused */
	CRAG_OP_STATUS,		  /* - ; a file of JSON. Any report is emptied by the next */
	CRAG_OP_STATS,		  /* - ; a file of JSON */
	CRAG_OP_OPEN,		  /* - ; crag_open_reply, see there */
	CRAG_OP_MAP_ARENA,	  /* crag_index_request ; crag_arena_reply and the arena */
	CRAG_OP_DESTROY,	  /* crag_destroy_request ; - */
	CRAG_OP_ALLOC_PD,	  /* - ; crag_handle_reply */
	CRAG_OP_REG_MR,		  /* crag_mr_request and perhaps its file ; crag_key_reply */
	CRAG_OP_REREG_MR,	  /* the same, all fields set, with `handle` ; the key stays */
	CRAG_OP_ALLOC_MW,	  /* crag_mw_request ; crag_key_reply */
	CRAG_OP_CREATE_CHANNEL,	  /* - ; crag_handle_reply and a socket of uint32_t CQ handles */
	CRAG_OP_CREATE_CQ,	  /* crag_cq_request ; crag_cq_reply */
	CRAG_OP_RESIZE_CQ,	  /* crag_resize_request ; crag_cq_reply */
	CRAG_OP_CREATE_QP,	  /* crag_qp_request ; crag_qp_reply */
	CRAG_OP_MODIFY_QP,	  /* crag_modify_request ; - */
	CRAG_OP_QUERY_QP,	  /* crag_index_request (the handle) ; crag_qp_attr */
	CRAG_OP_CREATE_SRQ,	  /* crag_srq_request ; crag_srq_reply */
	CRAG_OP_ARM_SRQ,	  /* crag_srq_limit ; - */
	CRAG_OP_QUERY_SRQ,	  /* crag_index_request (the handle) ; crag_srq_limit */
	CRAG_OP_CREATE_AH,	  /* crag_ah_request ; crag_ah_reply */
	CRAG_OP_OPEN_XRCD,	  /* crag_xrcd_request and perhaps its file ; crag_handle_reply */
	CRAG_OP_OPEN_QP,	  /* crag_open_qp_request ; crag_qp_reply */
	CRAG_OP_ATTACH_MCAST,	  /* crag_mcast_request ; - */
	CRAG_OP_DETACH_MCAST,	  /* crag_mcast_request ; - */
	CRAG_OP_EXTEND_QP,	  /* crag_extend_request ; - */

	/* The connection manager's, which need no open context either: see abi/cm.h. */
	CRAG_OP_CM_CREATE_CHANNEL, /* - ; crag_handle_reply and the channel's socket */
	CRAG_OP_CM_CREATE_ID,	   /* crag_cm_create_request ; crag_handle_reply */
	CRAG_OP_CM_BIND,	   /* crag_cm_bind_request ; crag_cm_info */
	CRAG_OP_CM_RESOLVE_ADDR,   /* crag_cm_resolve_request ; crag_cm_info */
	CRAG_OP_CM_RESOLVE_ROUTE,  /* crag_index_request (the id) ; - */
	CRAG_OP_CM_QUERY,	   /* crag_index_request (the id) ; crag_cm_info */
	CRAG_OP_CM_LISTEN,	   /* crag_cm_listen_request ; crag_cm_info */
	CRAG_OP_CM_CONNECT,	   /* crag_cm_param_request ; - */
	CRAG_OP_CM_ACCEPT,	   /* crag_cm_param_request ; - */
	CRAG_OP_CM_REJECT,     /* crag_cm_param_request, of which `reason` and the data count ; - */
	CRAG_OP_CM_ESTABLISH,  /* crag_index_request (the id) ; - */
	CRAG_OP_CM_NOTIFY,     /* crag_index_request (the id), for COMM_EST ; -, or EISCONN */
	CRAG_OP_CM_DISCONNECT, /* crag_index_request (the id) ; - */
	CRAG_OP_CM_QP_ATTR,    /* crag_cm_qp_attr_request ; crag_cm_qp_attr_reply */
	CRAG_OP_CM_SET_OPTION, /* crag_cm_option_request ; - */
	CRAG_OP_CM_MIGRATE,    /* crag_cm_migrate_request ; - */
	CRAG_OP_CM_JOIN,       /* crag_cm_group_request ; - */
	CRAG_OP_CM_LEAVE,      /* crag_cm_group_request ; - */
	CRAG_OP_CM_GET_EVENT,  /* crag_cm_get_event_request ; crag_cm_event, or EAGAIN */

	CRAG_OP_CREATE_FLOW, /* crag_flow_request of abi/raw.h ; crag_handle_reply */
	CRAG_OP_OPEN_ALARM,  /* - ; an eventfd that wakes the engines: see crag_doorbell */

	/* The operator's, which need no open context: see abi/monitor.h. */
	CRAG_OP_LISTING,     /* crag_listing_cursor ; crag_listing_reply and its rows */
	CRAG_OP_CAPTURE,     /* crag_capture_request ; crag_capture_reply and the rings */
	CRAG_OP_CAPTURE_END, /* - ; - */

	/* Those of abi/memory.h. */
	CRAG_OP_MAP_PIECE,  /* crag_piece_request and its file ; -, or ENODATA */
	CRAG_OP_ASK_TO_PIN, /* crag_size_request ; -, if that much more is within the quota */
	CRAG_OP_LEND_BANK,  /* crag_bank_request and a listener ; crag_bank_reply */
	CRAG_OP_OPEN_RELAY, /* - ; crag_relay_reply and a socket that wakes the client */

	CRAG_OP_SYSFS,	/* crag_sysfs_request of abi/sysfs.h ; crag_sysfs_reply. Needs no context */
	CRAG_OP_RELOAD, /* - ; a pipe, see crag_reload_outcome of abi/monitor.h. Needs no context */
	/* The same in every version, and accepted from any, so that an upgrade can ask for it. */
	CRAG_OP_RESTART = 60, /* crag_restart_request of abi/monitor.h ; a pipe, as for RELOAD */
	CRAG_OP_END
};

enum crag_kind {
	CRAG_KIND_NONE,
	CRAG_KIND_PD,
	CRAG_KIND_XRCD,
	CRAG_KIND_CHANNEL,
	CRAG_KIND_CQ,
	CRAG_KIND_MR,
	CRAG_KIND_AH,
	CRAG_KIND_SRQ,
	CRAG_KIND_QP,
	CRAG_KIND_MW,
	CRAG_KIND_CM_CHANNEL,
	CRAG_KIND_CM_ID,
	CRAG_KIND_FLOW,
	CRAG_KIND_END
};

/*
 * A handle names an object of one kind within one context, and is never 0. Its low bits are a small
 * index, fit for a table; the rest changes when the index is reused, which exposes stale events.
 */
#define CRAG_HANDLE_INDEX_BITS 18

static inline uint32_t
crag_handle_index(uint32_t handle)
{
	return handle & ((1u << CRAG_HANDLE_INDEX_BITS) - 1);
}

/* What the socket of asynchronous events carries. The kind is NONE for the port and the device. */
struct crag_async_event {
	uint32_t type;
	uint32_t kind;
	uint32_t handle;
	uint32_t reserved;
};

/* Arenas are numbered from 0 within a context, and last as long as it does. */
struct crag_place {
	uint32_t arena;
	uint32_t offset;
};

struct crag_ring_place {
	struct crag_place place;
	uint32_t slots; /* a power of two, or 0 where there is no ring */
	uint32_t stride;
};

struct crag_index_request {
	uint32_t index;
};

struct crag_handle_reply {
	uint32_t handle;
};

struct crag_destroy_request {
	uint32_t kind;
	uint32_t handle;
};

struct crag_device_reply {
	char name[16];
	uint64_t guid; /* in network order */
	uint32_t ifindex;
	uint32_t engines;
};

struct crag_port_reply {
	uint32_t state;
	uint32_t active_mtu;
	uint32_t speed_mbps; /* 0 if unknown */
	uint32_t bad_pkeys;
	uint32_t bad_qkeys;
};

struct crag_gid_reply {
	uint8_t gid[16];
	uint32_t type; /* enum ibv_gid_type */
	uint32_t ifindex;
};

/*
 * Comes with three descriptors: struct crag_device_page, an array of a struct crag_doorbell for
 * each engine, and the socket of struct crag_async_event.
 */
struct crag_open_reply {
	uint32_t engines;
	uint32_t sleeps;      /* the engines do, so ask for an alarm */
	uint32_t pinning;     /* enum crag_pinning */
	uint32_t raw_packets; /* the port carries those of raw packet QPs */
	uint32_t read_depth;  /* to advertise */
};

struct crag_arena_reply {
	uint64_t size;
};

struct crag_mw_request {
	uint32_t pd;
	uint32_t type;
	uint32_t max_pieces; /* of a list that a type 2 window is to be bound to; or 0 */
};

struct crag_key_reply {
	uint32_t handle;
	uint32_t key; /* both lkey and rkey */
};

enum crag_cq_flags {
	CRAG_CQ_TIMESTAMPS = 1 << 0,
};

struct crag_cq_request {
	uint32_t entries;
	uint32_t channel; /* or 0 */
	uint32_t flags;
};

/*
 * The library holds off polling for the call. Unpolled entries keep their positions in the new
 * ring; the shared header stays where it is.
 */
struct crag_resize_request {
	uint32_t handle;
	uint32_t entries;
};

struct crag_cq_reply {
	uint32_t handle;
	struct crag_place shared;
	struct crag_ring_place ring; /* the CQ holds as many entries as it has slots */
};

struct crag_qp_caps {
	uint32_t max_send_wr;
	uint32_t max_recv_wr;
	uint32_t max_send_sge;
	uint32_t max_recv_sge;
	uint32_t max_inline_data;
};

/*
 * A handle that the type has no use for is 0. For a raw packet QP it comes with a packet socket of
 * the daemon's network namespace; one without CQs has no queues, and only holds flows.
 */
struct crag_qp_request {
	uint32_t type;
	uint32_t pd;
	uint32_t xrcd;
	uint32_t send_cq;
	uint32_t recv_cq;
	uint32_t srq;
	struct crag_qp_caps caps;
	uint32_t max_tso_header;
};

struct crag_open_qp_request {
	uint32_t xrcd;
	uint32_t qpn;
};

/* An XRC target has neither rings nor a shared header. */
struct crag_qp_reply {
	uint32_t handle;
	uint32_t qpn;
	uint32_t engine;
	struct crag_qp_caps caps; /* at least what was asked for */
	struct crag_place shared;
	struct crag_ring_place sq;
	struct crag_ring_place rq;
};

struct crag_ah_attr {
	uint8_t dgid[16];
	uint32_t flow_label;
	uint8_t sgid_index;
	uint8_t hop_limit;
	uint8_t traffic_class;
	uint8_t sl;
	uint8_t is_global;
	uint8_t port_num;
	uint8_t static_rate;
	uint8_t reserved;
};

struct crag_qp_attr {
	struct crag_ah_attr ah;
	uint32_t state;
	uint32_t cur_state;
	uint32_t path_mtu;
	uint32_t qkey;
	uint32_t rq_psn;
	uint32_t sq_psn;
	uint32_t dest_qpn;
	uint32_t access;
	uint16_t pkey_index;
	uint8_t port_num;
	uint8_t notify_drained;
	uint8_t sq_draining;
	uint8_t max_rd_atomic;
	uint8_t max_dest_rd_atomic;
	uint8_t min_rnr_timer;
	uint8_t timeout;
	uint8_t retry_cnt;
	uint8_t rnr_retry;
	uint8_t reserved;
};

struct crag_modify_request {
	uint32_t handle;
	uint32_t mask;
	/* For RESET: the library's next positions. What lies before them is discarded. */
	uint32_t sq_position;
	uint32_t rq_position;
	struct crag_qp_attr attr;
};

struct crag_srq_request {
	uint32_t pd;
	uint32_t xrcd; /* with `cq`, for an XRC SRQ */
	uint32_t cq;
	uint32_t max_wr;
	uint32_t max_sge;
};

struct crag_srq_reply {
	uint32_t handle;
	uint32_t srqn;
	uint32_t max_wr;
	uint32_t max_sge;
	struct crag_ring_place ring;
};

struct crag_srq_limit {
	uint32_t handle;
	uint32_t limit; /* 0 when not armed */
};

struct crag_ah_request {
	uint32_t pd;
	struct crag_ah_attr attr;
};

struct crag_ah_reply {
	uint32_t handle;
	uint32_t number;
};

struct crag_xrcd_request {
	uint32_t oflags; /* O_CREAT and O_EXCL */
};

struct crag_mcast_request {
	uint8_t gid[16];
	uint32_t qp;
};
