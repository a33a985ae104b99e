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
	/* The layout of the last large frame, which the next one is expected to have too. */
	uint32_t headers;
	uint32_t mss;
	uint32_t placed; /* frames whose payload has been read straight into its place */
	struct virtio_net_hdr offloads; /* read in one piece with the start of `bytes` */
	uint8_t bytes[UINT16_MAX + CRAG_LARGE_HEADERS_MAX];
};

/*
 * Fills in where to read the next frame to, and returns the number of elements: at most `count`
 * + 2. crag_large_send_next must then be given these `frames` first, and in this order.
 */
unsigned int crag_large_send_prepare(struct crag_large_send *send, uint8_t *const *frames,
				     unsigned int count, struct iovec *vector);
/*
 * Call it when a frame of `length` bytes has been read. Returns false, with nothing left to do, if
 * it makes no frames of at most `most` bytes.
 */
bool crag_large_send_begin(struct crag_large_send *send, const struct iovec *vector,
			   uint32_t length, uint32_t most);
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
