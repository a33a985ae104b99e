/* SPDX-License-Identifier: BSD-3-Clause */
/* Joins TCP segments, so that the kernel handles many as one. */
#include "datapath/io/large.h"

#define IPV4_DONT_FRAGMENT 0x40
#define TCP_SEQUENCE 4
#define TCP_FLAGS 13
#define TCP_CHECKSUM 16
#define TCP_PSH 0x08
#define TCP_ACK 0x10

/* A segment's headers, without what differs from one segment of a stream to the next. */
struct segment {
	struct crag_inet inet;
	uint32_t sequence;
	uint32_t size;
	bool pushes;
	uint8_t headers[CRAG_LARGE_HEADERS_MAX];
};

/* Returns false unless it is plain data. With DF set, nothing depends on the IPv4 ID. */
static bool
read_segment(const struct iovec *frame, struct segment *segment)
{
	const uint8_t *bytes = frame->iov_base;
	struct crag_inet inet = segment->inet = crag_inet_dissect(bytes, frame->iov_len);
	uint8_t *ip = segment->headers + inet.l3, *tcp = segment->headers + inet.l4;

	if (!crag_inet_whole(&inet, frame->iov_len) || inet.protocol != IPPROTO_TCP ||
	    inet.end == inet.payload || (bytes[inet.l4 + TCP_FLAGS] & ~TCP_PSH) != TCP_ACK ||
	    inet.l4 - inet.l3 != (inet.version == 4 ? CRAG_IPV4_LEN : CRAG_GRH_LEN) ||
	    (inet.version == 4 && !(bytes[inet.l3 + 6] & IPV4_DONT_FRAGMENT)))
		return false;
	memcpy(segment->headers, bytes, inet.payload);
	segment->sequence = crag_get32(tcp + TCP_SEQUENCE);
	segment->size = inet.end - inet.payload;
	segment->pushes = tcp[TCP_FLAGS] & TCP_PSH;
	crag_put16(ip + 4, 0);
	if (inet.version == 4) {
		crag_put16(ip + 2, 0);
		crag_put16(ip + 10, 0);
	}
	crag_put32(tcp + TCP_SEQUENCE, 0);
	crag_put16(tcp + TCP_CHECKSUM, 0);
	tcp[TCP_FLAGS] = 0;
	return true;
}

static bool
is_intact(const struct iovec *frame, const struct segment *segment)
{
	return crag_inet_intact(frame->iov_base, &segment->inet, frame->iov_len);
}

/* The kernel takes a frame with an unfinished checksum for a good one. */
static void
describe(struct crag_large_receive *joined, const struct iovec *frame, const struct segment *first,
	 uint32_t total, bool pushes)
{
	struct crag_inet inet = first->inet;

	joined->offloads = (struct virtio_net_hdr){
		.flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
		.gso_type = inet.version == 4 ? VIRTIO_NET_HDR_GSO_TCPV4 : VIRTIO_NET_HDR_GSO_TCPV6,
		.hdr_len = inet.payload,
		.gso_size = first->size,
		.csum_start = inet.l4,
		.csum_offset = TCP_CHECKSUM};
	memcpy(joined->headers, frame->iov_base, inet.payload);
	crag_inet_segment(joined->headers, &inet,
			  (struct crag_segment){.size = total, .last = true});
	joined->headers[inet.l4 + TCP_FLAGS] |= pushes ? TCP_PSH : 0;
	inet.end = inet.payload + total;
	crag_inet_sum_network(joined->headers, &inet);
	crag_inet_seed_transport(joined->headers, &inet, false);
}

unsigned int
crag_large_receive(const struct iovec *frames, unsigned int count,
		   struct crag_large_receive *joined, struct iovec *vector)
{
	struct segment first, next;
	bool is_open = count > 1 && read_segment(frames, &first) && !first.pushes;
	uint32_t total = is_open ? first.size : 0, headers = is_open ? first.inet.payload : 0;
	unsigned int taken = 1;
	bool pushes = false;

	for (; is_open && taken < count; taken++) {
		if (!read_segment(&frames[taken], &next) || next.inet.payload != headers ||
		    next.size > first.size || next.sequence != first.sequence + total ||
		    headers + total + next.size > UINT16_MAX ||
		    memcmp(first.headers, next.headers, headers) != 0 ||
		    (taken == 1 && !is_intact(frames, &first)) || !is_intact(&frames[taken], &next))
			break;
		vector[taken + 1] =
			(struct iovec){(uint8_t *)frames[taken].iov_base + headers, next.size};
		total += next.size;
		pushes = next.pushes;
		is_open = !pushes && next.size == first.size;
	}
	if (taken == 1) {
		joined->offloads = (struct virtio_net_hdr){0};
		vector[0] = (struct iovec){joined, sizeof(joined->offloads)};
		vector[1] = *frames;
	} else {
		describe(joined, frames, &first, total, pushes);
		vector[0] = (struct iovec){joined, sizeof(joined->offloads) + headers};
		vector[1] = (struct iovec){(uint8_t *)frames->iov_base + headers, first.size};
	}
	return taken;
}
