/* SPDX-License-Identifier: BSD-3-Clause */
/* The tap's offloads: what is cut up and joined again must be what the kernel gave. */
#include "datapath/io/large.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <sys/param.h>

#define MAX_FRAMES 128
#define FRAME_SIZE 4300
#define TCP_FLAGS 13
#define TCP_CHECKSUM 16
#define TCP_FIN 0x01
#define TCP_PSH 0x08
#define TCP_ACK 0x10

static struct crag_large_send cutter;
static uint8_t buffers[MAX_FRAMES][FRAME_SIZE];
static struct iovec frames[MAX_FRAMES];

static struct {
	struct virtio_net_hdr offloads;
	uint8_t bytes[UINT16_MAX + CRAG_LARGE_HEADERS_MAX];
} given, joined;

static uint32_t length;
static struct crag_inet inet;

static void
make_large(int version, int tags, uint32_t size, uint16_t mss, uint8_t flags)
{
	uint8_t *ip = given.bytes + CRAG_ETH_LEN + (size_t)tags * CRAG_VLAN_LEN;

	inet = (struct crag_inet){
		.l3 = ip - given.bytes, .version = version, .protocol = IPPROTO_TCP};
	inet.l4 = inet.l3 + (version == 4 ? CRAG_IPV4_LEN : CRAG_GRH_LEN);
	inet.payload = inet.l4 + 32;
	length = inet.end = inet.payload + size;
	for (uint32_t i = 0; i < length; i++)
		given.bytes[i] = random();
	for (size_t i = 0; i < (size_t)tags; i++)
		crag_put16(given.bytes + 12 + i * CRAG_VLAN_LEN, CRAG_ETHERTYPE_VLAN);
	crag_put16(ip - 2, version == 4 ? CRAG_ETHERTYPE_IPV4 : CRAG_ETHERTYPE_IPV6);
	ip[0] = version == 4 ? 0x45 : 0x60;
	crag_put16(ip + 6, 0x4000);
	ip[version == 4 ? 9 : 6] = IPPROTO_TCP;
	given.bytes[inet.l4 + 12] = 8 << 4;
	given.bytes[inet.l4 + TCP_FLAGS] = flags;
	crag_inet_segment(given.bytes, &inet, (struct crag_segment){.size = size, .last = true});
	crag_inet_sum_network(given.bytes, &inet);
	crag_inet_seed_transport(given.bytes, &inet, false);
	given.offloads = (struct virtio_net_hdr){.flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
						 .csum_start = inet.l4,
						 .csum_offset = TCP_CHECKSUM};
	if (size > mss) {
		given.offloads.gso_type =
			version == 4 ? VIRTIO_NET_HDR_GSO_TCPV4 : VIRTIO_NET_HDR_GSO_TCPV6;
		given.offloads.gso_size = mss;
		given.offloads.hdr_len = inet.payload;
	}
}

/* As the tap's thread does, with `at_hand` buffers before it reads. Returns how many frames it got.
 */
static unsigned int
cut(unsigned int at_hand, uint32_t most)
{
	struct iovec vector[MAX_FRAMES + 2];
	uint8_t *places[MAX_FRAMES];
	size_t done = 0, total = sizeof(given.offloads) + length;
	unsigned int count = 0;

	for (int i = 0; i < MAX_FRAMES; i++)
		places[i] = buffers[i];

	unsigned int parts = crag_large_send_prepare(&cutter, places, at_hand, vector);

	for (unsigned int i = 0; i < parts && done < total; done += vector[i++].iov_len)
		memcpy(vector[i].iov_base, (uint8_t *)&given + done,
		       MIN(vector[i].iov_len, total - done));
	cr_assert_geq(done, total);
	crag_large_send_begin(&cutter, vector, length, most);
	for (; cutter.done != cutter.length; count++)
		frames[count] = (struct iovec){buffers[count],
					       crag_large_send_next(&cutter, buffers[count])};
	return count;
}

/* Leaves what the kernel would be given in `joined`, and returns how many frames that took. */
static unsigned int
join(unsigned int count)
{
	struct iovec vector[MAX_FRAMES + 1];
	struct crag_large_receive receive;
	unsigned int taken = crag_large_receive(frames, count, &receive, vector);
	void *end = &joined;

	for (unsigned int i = 0; i <= taken; i++)
		end = mempcpy(end, vector[i].iov_base, vector[i].iov_len);
	return taken;
}

Test(large, segments_are_right_and_join_into_what_was_given)
{
	static const uint16_t sizes[] = {537, 1448, 4148};
	int version = 4, tags = 0;
	uint16_t mss = 1448;

	for (int round = 0; round < 1000; round++) {
		/* Mostly the last frame's layout stays, which lets the payload land in its place.
		 */
		if (random() % 4 == 0) {
			version = random() % 2 ? 4 : 6;
			tags = (int)(random() % 3);
			mss = sizes[random() % 3];
		}

		uint32_t size = 1 + random() % (random() % 4 ? 65000 : 2 * mss);

		make_large(version, tags, size, mss, TCP_ACK | (random() % 2) * TCP_PSH);

		unsigned int count = cut(random() % 65, FRAME_SIZE);

		cr_assert_eq(count, (size + mss - 1) / mss);
		for (size_t i = 0; i < count; i++) {
			struct crag_inet each = inet;

			each.end = frames[i].iov_len;
			cr_assert(crag_inet_intact(buffers[i], &each, each.end), "round %d", round);
			cr_assert(!memcmp(buffers[i] + inet.payload,
					  given.bytes + inet.payload + i * mss,
					  each.end - inet.payload));
		}
		cr_assert_eq(join(count), tags < 2 ? count : 1);
		if (count > 1 && tags < 2)
			cr_assert(!memcmp(&joined, &given, sizeof(given.offloads) + length));
	}
}

Test(large, a_frame_with_any_bit_flipped_is_left_for_the_kernel_to_judge)
{
	make_large(4, 0, 400, 100, TCP_ACK);
	cr_assert_eq(cut(0, FRAME_SIZE), 4);

	for (unsigned int frame = 0; frame < 4; frame++) {
		for (size_t bit = 0; bit < 8 * frames[frame].iov_len; bit++) {
			buffers[frame][bit / 8] ^= 1 << bit % 8;
			cr_assert_eq(join(4), MAX(frame, 1), "bit %zu of frame %u", bit, frame);
			cr_assert_eq(!joined.offloads.flags, frame < 2);
			buffers[frame][bit / 8] ^= 1 << bit % 8;
		}
	}
}

Test(large, a_gap_or_the_end_of_the_stream_ends_what_is_joined)
{
	make_large(6, 0, 500, 100, TCP_ACK | TCP_FIN);
	cr_assert_eq(join(cut(0, FRAME_SIZE)), 4);

	frames[2] = frames[3];

	cr_assert_eq(join(3), 2);
}

Test(large, frames_that_would_not_fit_the_port_are_dropped)
{
	make_large(4, 0, 5000, 1448, TCP_ACK);
	cr_assert_eq(cut(8, 1513), 0);
	cr_assert_eq(cut(8, 1514), 4);

	make_large(4, 0, 1448, 1448, TCP_ACK);
	cr_assert_eq(cut(8, 1513), 0);
	cr_assert_eq(cut(8, 1514), 1);
}
