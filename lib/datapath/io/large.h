/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The tap's offloads. The kernel hands over TCP in frames of up to 64 KiB and leaves checksums
 * unfinished, and it takes such frames too. Any thread may call these.
 */
#pragma once

#include <linux/virtio_net.h>
#include <sys/uio.h>

#include "datapath/raw/inet.h"

#define CRAG_LARGE_HEADERS_MAX 160

/* A frame from the kernel, while it is turned into frames for the wire. */
struct crag_large_send {
	struct crag_inet inet;
	uint32_t length;
	uint32_t done; /* bytes; it equals `length` at the end */
	uint32_t index;
	/* These two are read in one piece. */
	struct virtio_net_hdr offloads;
	uint8_t bytes[UINT16_MAX + CRAG_LARGE_HEADERS_MAX];
};

/*
 * Call it when `length` bytes have been read. Returns false, with nothing left to do, if they make
 * no frames of at most `most` bytes.
 */
bool crag_large_send_begin(struct crag_large_send *send, uint32_t length, uint32_t most);
/* Writes the next frame, and returns its length. */
uint32_t crag_large_send_next(struct crag_large_send *send, uint8_t *frame);

struct crag_large_receive {
	struct virtio_net_hdr offloads;
	uint8_t headers[CRAG_LARGE_HEADERS_MAX];
};

/*
 * Joins the first of `frames` with as many of the next as continue its TCP stream, and returns how
 * many it took. It fills in one element of `vector` more than that, which points into `joined`.
 */
unsigned int crag_large_receive(const struct iovec *frames, unsigned int count,
				struct crag_large_receive *joined, struct iovec *vector);
