/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * verbs-check: two processes move data over a verbs device and check every byte of it.
 *
 * Both derive the same operations from the same plan, so each knows what the other sends. TCP
 * carries only addresses, keys and barriers. There is one thread, and any fault ends the process.
 */
#pragma once

#include "support/memory.h"
#include "support/pattern.h"
#include "support/verbs.h"

#define MAX_LANES 64
#define MAX_PIECES 32
#define MAX_INLINE 256
#define MAX_OPS 1024
#define SEND_DEPTH 128
#define GUARD_SIZE 32
#define MEMORY_MIX MEMORY_KINDS
#define EXIT_UNAVAILABLE 77

/* What the two sides must agree on. */
struct plan {
	uint32_t seed;
	uint32_t mtu;
	uint32_t psn;
	uint32_t lanes;
	uint32_t max_size;
	uint32_t rounds;
	uint32_t seconds;
	uint32_t unfenced;
	uint32_t scenarios; /* a bit for each entry of the table */
};

struct options {
	struct plan plan;
	const char *server; /* NULL on the server itself */
	const char *device;
	uint32_t gid_index;
	uint32_t tcp_port;
	uint32_t memory; /* an enum memory_kind, or MEMORY_MIX */
	uint32_t ack_timeout;
	uint32_t retries;
	uint32_t timeout;
	bool events;
};

extern struct options options;

/* report.c */

/* Says what is being checked, for the message of a later failure. */
__attribute__((format(printf, 1, 2))) void report_subject(const char *format, ...);
void report_scenario(const char *name);
/* Ends the process with a failure after that long. */
void report_deadline(unsigned seconds);
__attribute__((format(printf, 1, 2), noreturn)) void fail(const char *format, ...);
void expect_field(const char *name, uint64_t seen, uint64_t expected);
/* For calls that return an errno, and for those that return NULL and set it. */
void must(int error, const char *call);
void *must_have(void *object, const char *call);

/* peer.c */

void peer_meet(void);
void peer_exchange(const void *mine, size_t my_size, void *theirs, size_t their_size);
void peer_barrier(void);
/* Waits for `fd`, which may be -1, to be readable. Fails if the peer ends meanwhile. */
bool peer_watch(int fd, int milliseconds);

/* buffer.c */

/* A scatter list. Each piece lies between guard bytes. */
struct buffer {
	struct ibv_sge pieces[MAX_PIECES];
	int count;
	uint32_t length;
	uint32_t rkey; /* of the first piece */
};

/* The most that a buffer takes from the pool beyond its length. */
static inline size_t
buffer_overhead(unsigned pieces)
{
	return (size_t)pieces * (2 * GUARD_SIZE + 16);
}

void pool_open(struct ibv_pd *pd, size_t size);
void pool_close(void);
size_t pool_size(void);
/* Checks the guards of all buffers, and forgets the buffers. */
void pool_recycle(void);
void buffer_carve(struct buffer *buffer, uint32_t length, int pieces, bool aligned);
void buffer_fill(const struct buffer *buffer, uint64_t pattern);
void buffer_copy_out(const struct buffer *buffer, void *to, uint32_t length);
/* Bytes `from` up to `to` must equal the pattern from `offset` on. */
void buffer_expect(const struct buffer *buffer, const char *role, uint32_t from, uint32_t to,
		   uint64_t pattern, uint32_t offset);

/* link.c */

struct device {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel; /* in event mode */
	struct ibv_cq *cq;
	union ibv_gid gid;
	union ibv_gid peer_gid;
};

extern struct device device;

enum transport {
	TRANSPORT_RC,
	TRANSPORT_RC_SRQ,
	TRANSPORT_UC,
	TRANSPORT_UD,
	TRANSPORT_XRC
};

/* This side of one connection. Only on XRC are the two QPs different. */
struct lane {
	struct ibv_qp *sender;
	struct ibv_qp *receiver;
	uint32_t peer_sender;
	uint32_t peer_receiver;
};

/* Connections of one transport, which share the CQ. */
struct link {
	enum transport transport;
	struct lane lanes[MAX_LANES];
	struct ibv_srq *srq;
	struct ibv_xrcd *xrcd;
	struct ibv_ah *ah;
	uint32_t peer_srqn;
};

static inline bool
link_is_reliable(const struct link *link)
{
	return link->transport != TRANSPORT_UC && link->transport != TRANSPORT_UD;
}

void device_start(void);
void device_stop(void);
/* Returns false if no completion comes in time. */
bool device_next_completion(struct ibv_wc *wc, double seconds);
void link_open(struct link *link, enum transport transport, uint32_t psn);
void link_close(struct link *link);

/* batch.c */

enum side {
	CLIENT,
	SERVER
};

struct op {
	enum side requester;
	enum ibv_wr_opcode opcode;
	uint32_t length;
	uint32_t lane;
	unsigned flags;		 /* IBV_SEND_INLINE, FENCE and SOLICITED */
	unsigned local_pieces;	 /* 0 means one, or none for an empty message */
	unsigned receive_pieces; /* the same */
	bool unsignalled;
	/*
	 * Works on the bytes of the operation before it: a READ fetches what that WRITE stored,
	 * anything else sends what that READ fetched.
	 */
	bool follows;
};

enum batch_mode {
	BATCH_PLAIN,
	BATCH_LATE_RECEIVES, /* the first requests find no receive posted */
	BATCH_SPIN,	     /* the responder watches the last byte of each WRITE */
};

/* With a shared queue any message may land in any receive, so all have this many MTUs. */
#define SHARED_RECEIVE_MTUS 3
/* Devices allow an SRQ fewer pieces than a QP. */
#define SHARED_PIECES 16

void batch_begin(struct link *link, enum batch_mode mode);
/* Queues an operation, first running those before it if there is no room for it. */
void batch_add(struct op op);
void batch_run(void);
uint64_t batch_operations_checked(void);

/* scenarios.c */

struct scenario {
	const char *name;
	const char *summary;
	void (*run)(struct link *link);
	enum transport transport;
	bool by_default;
};

/* Ends with an entry that has no name. */
extern const struct scenario scenarios[];
