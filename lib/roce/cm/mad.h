/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection manager's datagrams, between their wire form and one plain structure. */
#pragma once

#include "roce/wire/mad.h"

#define CRAG_MAD_MAX_DATA 224
/* The addresses and the port that lead the private data of a REQ or SIDR_REQ. */
#define CRAG_MAD_IP_HEADER_SIZE 36

enum crag_mad_type {
	CRAG_MAD_REQ = 0x10,
	CRAG_MAD_MRA,
	CRAG_MAD_REJ,
	CRAG_MAD_REP,
	CRAG_MAD_RTU,
	CRAG_MAD_DREQ,
	CRAG_MAD_DREP,
	CRAG_MAD_SIDR_REQ,
	CRAG_MAD_SIDR_REP,
	CRAG_MAD_END
};

/* What an MRA or a REJ answers. */
enum crag_mad_subject {
	CRAG_MAD_ABOUT_REQ,
	CRAG_MAD_ABOUT_REP,
	CRAG_MAD_ABOUT_OTHER,
};

enum crag_mad_transport {
	CRAG_MAD_RC = 0,
	CRAG_MAD_UC = 1,
	CRAG_MAD_EXTENDED = 3, /* with an `extended_transport` of 1, XRC */
};

enum crag_reject_reason {
	CRAG_REJECT_TIMEOUT = 4,
	CRAG_REJECT_COMM_ID = 6,
	CRAG_REJECT_NO_LISTENER = 8,
	CRAG_REJECT_TRANSPORT = 9,
	CRAG_REJECT_STALE = 10,
	CRAG_REJECT_GID = 12,
	CRAG_REJECT_MTU = 26,
	CRAG_REJECT_PROGRAM = 28,
};

enum crag_sidr_status {
	CRAG_SIDR_FOUND,
	CRAG_SIDR_NO_LISTENER,
	CRAG_SIDR_REJECTED,
};

/* Names are from the sender's view. What a type does not carry is 0. Times are 4.096 us << n. */
struct crag_mad {
	uint64_t transaction;
	uint64_t service_id;
	uint64_t guid; /* in a REJ, the additional information of a timeout */
	uint32_t type;
	uint32_t sender_id;   /* SIDR_REQ: the request's ID */
	uint32_t receiver_id; /* SIDR_REP: the same */
	uint32_t qpn;	      /* DREQ: the receiver's */
	uint32_t xrc_qpn;
	uint32_t qkey;
	uint32_t pkey;
	uint32_t psn;
	uint32_t responder_resources;
	uint32_t initiator_depth;
	uint32_t flow_control;
	uint32_t retry_count;
	uint32_t rnr_retry_count;
	uint32_t srq;
	uint32_t transport;
	uint32_t extended_transport;
	uint32_t receiver_timeout; /* how long the receiver's CM may take to answer */
	uint32_t sender_timeout;   /* the sender's; in an MRA, how much longer */
	uint32_t cm_retries;
	uint32_t mtu;
	uint32_t lids;
	uint32_t flow_label;
	uint32_t traffic_class;
	uint32_t hop_limit;
	uint32_t sl;
	uint32_t ack_timeout; /* REP: the sender's delay in acknowledging */
	uint32_t subject;
	uint32_t info_size;
	uint32_t status; /* enum crag_reject_reason or crag_sidr_status */
	struct crag_gid sender_gid;
	struct crag_gid receiver_gid;
	uint8_t data[CRAG_MAD_MAX_DATA];
};

struct crag_mad_ip_header {
	struct crag_gid source;
	struct crag_gid destination;
	uint16_t source_port;
};

/* Returns -EBADMSG for what is not a CM message of a type above. */
int crag_mad_decode(const uint8_t bytes[CRAG_MAD_SIZE], struct crag_mad *mad);
void crag_mad_encode(const struct crag_mad *mad, uint8_t bytes[CRAG_MAD_SIZE]);

/* The size of the type's private data. */
unsigned int crag_mad_data_size(enum crag_mad_type type);

/* Returns -EBADMSG for an unknown version of the header or of IP. */
int crag_mad_get_ip_header(const struct crag_mad *mad, struct crag_mad_ip_header *header);
void crag_mad_put_ip_header(struct crag_mad *mad, const struct crag_mad_ip_header *header);
