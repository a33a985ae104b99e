/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What Crag offers beyond the standard verbs. Any thread may call these. They return 0 or an errno
 * value, which is EOPNOTSUPP for a device that is not Crag's.
 *
 * A structure only ever grows at its end, and `size` is the caller's sizeof. On return `comp_mask`
 * says which optional members were filled in; whatever the library does not know is zero.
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
};

struct cragdv_device_attr {
	uint64_t comp_mask;    /* no member is optional yet */
	uint64_t capabilities; /* enum cragdv_capability: what both library and daemon can do */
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

#ifdef __cplusplus
}
#endif

#endif
