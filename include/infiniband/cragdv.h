/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What Crag offers beyond the standard verbs. Any thread may call these. They return 0 or an errno
 * value, which is EOPNOTSUPP for a device that is not Crag's.
 *
 * A structure only ever grows at its end, and `size` is the caller's sizeof. On return `comp_mask`
 * says which optional members were filled in; whatever the library does not know is zero. In a
 * work request `comp_mask` says which are set, and a bit that the library does not know is refused.
 *
 * Each call has a man page, and cragdv(7) lists them.
 */
#ifndef INFINIBAND_CRAGDV_H
#define INFINIBAND_CRAGDV_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#include <infiniband/cragdv_cm.h>
#include <infiniband/verbs.h>

#ifdef __cplusplus
extern "C" {
#endif

bool cragdv_is_supported(struct ibv_device *device);

enum cragdv_capability {
	CRAGDV_CAP_QUERY_DATAGRAM = 1 << 0,
	CRAGDV_CAP_MASKED_ATOMICS = 1 << 1,
	CRAGDV_CAP_FAST_REG = 1 << 2,
	CRAGDV_CAP_ALLOC = 1 << 3,
};

struct cragdv_device_attr {
	uint64_t comp_mask;    /* no member is optional yet */
	uint64_t capabilities; /* enum cragdv_capability: the available extensions */
	/* The same bits, because the library and the daemon are of one installation. */
	uint64_t library_capabilities;
	uint32_t max_fast_reg_pieces;
	uint32_t reserved;
};

int cragdv_query_device(struct ibv_context *context, struct cragdv_device_attr *attr, size_t size);

/* A UD completion's `sl` holds the same value. */
enum cragdv_network {
	CRAGDV_NETWORK_ROCE_V1,
	CRAGDV_NETWORK_IPV6,
	CRAGDV_NETWORK_IPV4,
};

enum cragdv_datagram_mask {
	/* Asks the daemon. Everything else is read from the 40 bytes, with no system call. */
	CRAGDV_DATAGRAM_GID_INDEX = 1 << 0,
};

#define CRAGDV_NO_GID_INDEX (-1)

struct cragdv_datagram {
	uint64_t comp_mask; /* enum cragdv_datagram_mask: set it to what is wanted */
	uint32_t network;   /* enum cragdv_network */
	/* Of the destination; CRAGDV_NO_GID_INDEX for a group, or an address that has gone. */
	int32_t gid_index;
	/* AF_INET or AF_INET6, with port 0. A link-local one has its scope if there is an index. */
	struct sockaddr_storage source;
	struct sockaddr_storage destination;
};

/*
 * Describes a received datagram. `grh` is the start of its receive buffer. `wc` is its completion,
 * or NULL if that came from an extended CQ.
 */
int cragdv_query_datagram(struct ibv_context *context, const struct ibv_wc *wc, const void *grh,
			  struct cragdv_datagram *datagram, size_t size);

/* Switches CRAGDV_CAP_MASKED_ATOMICS on for an RC QP, until it is reset. Both ends must call it. */
int cragdv_enable_qp(struct ibv_qp *qp, uint64_t capabilities);

struct cragdv_qp_attr {
	uint64_t comp_mask; /* no member is optional yet */
	uint64_t enabled;   /* enum cragdv_capability: by cragdv_enable_qp, or through librdmacm */
};

int cragdv_query_qp(struct ibv_qp *qp, struct cragdv_qp_attr *attr, size_t size);

enum cragdv_masked_opcode {
	CRAGDV_MASKED_CMP_AND_SWP,
	CRAGDV_MASKED_FETCH_AND_ADD,
};

struct cragdv_masked_atomic {
	uint64_t comp_mask; /* 0 */
	uint64_t wr_id;
	uint32_t opcode; /* enum cragdv_masked_opcode */
	uint32_t send_flags;
	uint64_t remote_addr;
	uint32_t rkey;
	uint32_t reserved;
	struct ibv_sge result; /* 8 bytes, for the word as it was */
	union {
		struct {
			uint64_t compare;
			uint64_t compare_mask;
			uint64_t swap;
			uint64_t swap_mask;
		} cmp_swp;
		struct {
			uint64_t add;
			uint64_t field_tops; /* the highest bit of each field, which carries nowhere
					      */
		} fetch_add;
	};
};

int cragdv_post_masked_atomic(struct ibv_qp *qp, const struct cragdv_masked_atomic *wr);

/* A type 2 window, which ibv_dealloc_mw frees; or NULL, with errno set. */
struct ibv_mw *cragdv_alloc_fast_key(struct ibv_pd *pd, uint32_t max_pieces);

struct cragdv_fast_reg {
	uint64_t comp_mask; /* 0 */
	uint64_t wr_id;
	uint32_t send_flags;
	uint32_t access; /* IBV_ACCESS_REMOTE_* */
	struct ibv_mw *key;
	uint64_t iova;		      /* the peer's address of the first byte */
	const struct ibv_sge *pieces; /* of regions with IBV_ACCESS_MW_BIND */
	uint32_t num_pieces;	      /* at most the QP's max_send_sge */
	uint32_t reserved;
};

/* Advances wr->key->rkey to the value that the peer must use. */
int cragdv_post_fast_reg(struct ibv_qp *qp, const struct cragdv_fast_reg *wr);

enum cragdv_alloc_flags {
	CRAGDV_ALLOC_HUGE_ONLY = 1 << 0, /* fail, rather than take ordinary pages */
};

/* Zeroed hugepages that the daemon maps once they are registered; or NULL, with errno set. */
void *cragdv_alloc(size_t length, uint32_t flags);
int cragdv_free(void *start);

#ifdef __cplusplus
}
#endif

#endif
