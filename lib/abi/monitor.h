/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The operator's part of the control protocol: the listing of clients and QPs, captures and
 * reloads. The requests are listed in enum crag_op, and need no open context.
 */
#pragma once

#include <stdatomic.h>

#include "abi/control.h"

/* Frames, and their bytes from the Ethernet header to the ICRC. */
struct crag_listing_traffic {
	uint64_t tx_packets;
	uint64_t tx_bytes;
	uint64_t rx_packets;
	uint64_t rx_bytes;
};

static inline void
crag_listing_add(struct crag_listing_traffic *sum, const struct crag_listing_traffic *part)
{
	sum->tx_packets += part->tx_packets;
	sum->tx_bytes += part->tx_bytes;
	sum->rx_packets += part->rx_packets;
	sum->rx_bytes += part->rx_bytes;
}

/* Where a page begins. All zeros asks for the first, and in a reply says that there is no more. */
struct crag_listing_cursor {
	uint64_t client;
	uint32_t slot;
	uint32_t reserved;
};

/*
 * Comes with a file that holds the clients' rows and then the QPs'. Clients
 * come by falling id, and one whose QPs go on in the next page is in that page too.
 */
struct crag_listing_reply {
	struct crag_listing_cursor next;
	uint32_t clients;
	uint32_t qps;
};

struct crag_listing_client {
	uint64_t id;				  /* never reused by the device */
	struct crag_listing_traffic past_traffic; /* of the QPs that it has destroyed */
	char name[16];
	uint32_t pid;
	uint32_t uid;
	uint32_t qps;
	uint32_t mapped_regions;
	uint32_t copied_regions;
	uint32_t reserved;
};

struct crag_listing_qp {
	uint64_t client;
	struct crag_listing_traffic traffic;
	uint64_t held_packets;
	uint64_t resent_packets;
	uint8_t peer[16];
	uint32_t qpn;
	uint32_t peer_qpn;
	uint8_t type;
	uint8_t state;
	uint8_t engine;
	uint8_t has_peer;
	uint8_t selective; /* it has agreed on selective repeat */
	uint8_t reserved[3];
};

const char *crag_qp_type_name(unsigned int type);
const char *crag_qp_state_name(unsigned int state);

#define CRAG_CAPTURE_MAX_SNAP 65535

/* A device has one capture at a time. It lasts as long as the connection, or until CAPTURE_END. */
struct crag_capture_request {
	uint32_t snap_length; /* 0 for the most */
	uint32_t qpn;	      /* 0 for every frame */
};

/* Comes with a file of that many rings, each a struct crag_capture_ring and `size` bytes. */
struct crag_capture_reply {
	uint32_t rings;
	uint32_t size; /* a power of two */
};

/*
 * Positions count bytes and never wrap. An engine stores `head` with release after the records, and
 * the reader `tail` once it has done with them. A frame that finds no room is dropped.
 */
struct crag_capture_ring {
	_Alignas(64) _Atomic uint64_t head;
	_Atomic uint64_t dropped;
	_Atomic uint64_t first_drop; /* the time of the first such frame */
	_Alignas(64) _Atomic uint64_t tail;
	_Alignas(64) uint8_t records[];
};

/* The first three are pcapng's. */
enum crag_capture_way {
	CRAG_CAPTURE_LOCAL, /* between QPs of the device */
	CRAG_CAPTURE_IN,
	CRAG_CAPTURE_OUT,
	CRAG_CAPTURE_WRAP, /* no frame: the next record is at the start of the ring */
};

struct crag_capture_record {
	uint64_t time; /* CLOCK_REALTIME, in nanoseconds */
	uint32_t length;
	uint16_t kept; /* the bytes that follow */
	uint16_t way;
};

/* A multiple of the header's size, so that there is always room for a WRAP. */
static inline uint32_t
crag_capture_record_size(uint32_t kept)
{
	const uint32_t unit = sizeof(struct crag_capture_record);

	return unit + (kept + unit - 1) / unit * unit;
}

struct crag_restart_request {
	uint32_t force;
};

/*
 * A daemon writes one into the pipe of a reload or a restart, in one piece, when that has finished.
 * Its form is the same in every version.
 */
struct crag_reload_outcome {
	uint32_t refused;    /* nothing has changed */
	char summary[508];   /* what has changed, or why nothing has */
	char warnings[2048]; /* each ends with a newline */
};
