/* SPDX-License-Identifier: BSD-3-Clause */
/* Cuts up the kernel's large TCP frames, and finishes its checksums. */
#include <linux/if_ether.h>
#include <stddef.h>
#include <sys/param.h>

#include "datapath/io/large.h"

#define TCP_LEN 20u

static bool
is_tag(const uint8_t *type)
{
	return crag_get16(type) == ETH_P_8021Q || crag_get16(type) == ETH_P_8021AD;
}

/* The kernel says where TCP begins, whatever lies in front of that. */
static bool
find_headers(struct crag_large_send *send)
{
	const struct virtio_net_hdr *offloads = &send->offloads;
	struct crag_inet *inet = &send->inet;

	*inet = (struct crag_inet){.l3 = CRAG_ETH_LEN,
				   .l4 = offloads->csum_start,
				   .version =
					   offloads->gso_type == VIRTIO_NET_HDR_GSO_TCPV4 ? 4 : 6};
	if (!(offloads->flags & VIRTIO_NET_HDR_F_NEEDS_CSUM) || !offloads->gso_size ||
	    inet->l4 + TCP_LEN > send->length)
		return false;
	while (inet->l3 < inet->l4 && is_tag(send->bytes + inet->l3 - 2))
		inet->l3 += CRAG_VLAN_LEN;
	inet->payload = inet->l4 + (send->bytes[inet->l4 + 12] >> 4) * 4;
	return inet->l3 + CRAG_IPV4_LEN <= inet->l4 && inet->payload < send->length &&
	       inet->l4 + MAX(TCP_LEN, offloads->csum_offset + 2u) <= inet->payload;
}

unsigned int
crag_large_send_prepare(struct crag_large_send *send, uint8_t *const *frames, unsigned int count,
			struct iovec *vector)
{
	uint32_t end = send->headers;

	send->placed = send->mss ? MIN(count, (UINT16_MAX - end) / send->mss) : 0;
	vector[0] = (struct iovec){(uint8_t *)send + offsetof(struct crag_large_send, offloads),
				   sizeof(send->offloads) + end};
	for (unsigned int i = 0; i < send->placed; i++, end += send->mss)
		vector[i + 1] = (struct iovec){frames[i] + send->headers, send->mss};
	vector[send->placed + 1] = (struct iovec){send->bytes + end, sizeof(send->bytes) - end};
	return send->placed + 2;
}

/* Copies what was put into frames to `bytes`, up to that offset. */
static void
take_back(struct crag_large_send *send, const struct iovec *vector, uint32_t end)
{
	for (uint32_t i = 0, at = send->headers; i < send->placed && at < end; i++, at += send->mss)
		memcpy(send->bytes + at, vector[i + 1].iov_base, MIN(send->mss, end - at));
}

bool
crag_large_send_begin(struct crag_large_send *send, const struct iovec *vector, uint32_t length,
		      uint32_t most)
{
	const struct virtio_net_hdr *offloads = &send->offloads;
	bool fits;

	take_back(send, vector, MIN(length, offloads->csum_start + TCP_LEN));
	send->length = length;
	send->index = 0;
	send->inet = (struct crag_inet){0};
	if (offloads->gso_type != VIRTIO_NET_HDR_GSO_NONE)
		fits = find_headers(send) && send->inet.payload + offloads->gso_size <= most;
	else
		fits = length <= most &&
		       (!(offloads->flags & VIRTIO_NET_HDR_F_NEEDS_CSUM) ||
			offloads->csum_start + offloads->csum_offset + 2u <= length);
	if (send->inet.payload != send->headers || offloads->gso_size != send->mss) {
		take_back(send, vector, length);
		send->placed = 0;
	}
	if (fits && send->inet.payload) {
		send->headers = send->inet.payload;
		send->mss = offloads->gso_size;
	}
	send->done = fits ? send->inet.payload : length;
	return fits;
}

uint32_t
crag_large_send_next(struct crag_large_send *send, uint8_t *frame)
{
	const struct virtio_net_hdr *offloads = &send->offloads;
	uint32_t headers = send->inet.payload, left = send->length - send->done;
	uint32_t size = headers ? MIN(left, offloads->gso_size) : left;

	memcpy(frame, send->bytes, headers);
	if (send->index >= send->placed)
		memcpy(frame + headers, send->bytes + send->done, size);
	if (headers) {
		crag_inet_segment(frame, &send->inet,
				  (struct crag_segment){send->index++, send->done - headers, size,
							size == left});
		crag_inet_sum_network(frame, &send->inet);
	}
	/* The seed has the whole frame's length in it. */
	if (offloads->flags & VIRTIO_NET_HDR_F_NEEDS_CSUM)
		crag_inet_finish_sum(frame + offloads->csum_start,
				     headers + size - offloads->csum_start, offloads->csum_offset,
				     send->length - headers - size);
	send->done += size;
	return headers + size;
}
