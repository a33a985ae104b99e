/* SPDX-License-Identifier: BSD-3-Clause */
#include "kernel/runs.h"

#include <errno.h>

#include "roce/wire/build.h"
#include "roce/wire/icrc_change.h"

#define BATCH 64u /* and so the most in a run, which is Linux's limit */
#define MAX_RUN_BYTES (UINT16_MAX - CRAG_ETH_LEN - CRAG_VLAN_LEN - CRAG_GRH_LEN - CRAG_UDP_LEN)
/* Linux doubles it. Without CAP_NET_ADMIN, net.core.rmem_max and wmem_max are the limits. */
#define SOCKET_BUFFER (4 << 20)

struct batch {
	unsigned int count;
	struct crag_run runs[BATCH];
	struct mmsghdr messages[BATCH];
	struct iovec vectors[2 * BATCH];
};

void
crag_socket_enlarge(int sock, int kind)
{
	const int size = SOCKET_BUFFER;

	if (setsockopt(sock, SOL_SOCKET, kind == SO_SNDBUF ? SO_SNDBUFFORCE : SO_RCVBUFFORCE, &size,
		       sizeof(size)))
		setsockopt(sock, SOL_SOCKET, kind, &size, sizeof(size));
}

/* The frame itself changes too, since it may be offered again, and then in another run. */
static void
change_field(const struct crag_packet *packet, uint32_t offset, uint16_t value)
{
	uint8_t *l3 = (uint8_t *)packet->l3;
	uint16_t change = __builtin_bswap16(crag_get16(l3 + offset) ^ value);

	crag_put16(l3 + offset, value);
	crag_put_icrc(l3 + packet->length,
		      crag_packet_icrc(packet) ^ crag_icrc_effect(change, packet->length - offset));
}

/* Makes a run of one frame. Returns false if that is not RoCE. */
static bool
begin_run(struct crag_run *run, const struct rte_mbuf *frame, uint16_t source_port)
{
	const uint8_t *bytes = rte_pktmbuf_mtod(frame, const uint8_t *);
	const struct crag_packet *packet = &run->first;

	if (crag_packet_parse(bytes, frame->data_len, &run->first) != CRAG_PARSE_ROCE)
		return false;
	run->l3 = packet->l3 - bytes;
	run->bth = packet->bth - bytes;
	run->count = 1;
	run->bytes = run->segment = run->l3 + packet->length + CRAG_ICRC_LEN - run->bth;
	if (source_port)
		change_field(packet, run->bth - CRAG_UDP_LEN - run->l3, source_port);
	memcpy(run->headers, bytes, sizeof(run->headers));

	uint8_t *l3 = run->headers + run->l3;

	if (packet->network == CRAG_NET_IPV4) {
		crag_put16(l3 + 2, 0);
		crag_put16(l3 + CRAG_IPV4_CHECKSUM, 0);
	}
	/* IPv6 has its length where IPv4 has its ID. */
	crag_put16(l3 + CRAG_IPV4_ID, 0);
	if (packet->network != CRAG_NET_GRH)
		crag_put16(run->headers + run->bth - CRAG_UDP_LEN + 4, 0);
	return true;
}

static bool
continues(const struct crag_run *run, const struct crag_run *next)
{
	return next->bytes <= run->segment && run->bytes == run->count * run->segment &&
	       run->bytes + next->bytes <= MAX_RUN_BYTES && run->first.network != CRAG_NET_GRH &&
	       !memcmp(run->headers, next->headers, run->bth);
}

static void
gather(struct batch *batch, const struct crag_sender *sender, struct rte_mbuf **frames,
       unsigned int count)
{
	struct iovec *vector = batch->vectors;
	struct crag_run *run = NULL;

	batch->count = 0;
	for (unsigned int i = 0; i < count; i++) {
		struct crag_run *next = &batch->runs[batch->count];

		if (!begin_run(next, frames[i], sender->source_port))
			return;
		if (run && sender->segments && continues(run, next)) {
			run->count++;
			run->bytes += next->bytes;
			batch->messages[batch->count - 1].msg_hdr.msg_iovlen++;
		} else {
			run = next;
			batch->messages[batch->count++].msg_hdr =
				(struct msghdr){.msg_iov = ++vector, .msg_iovlen = 1};
		}
		if (next->first.network == CRAG_NET_IPV4)
			change_field(&next->first, CRAG_IPV4_ID, run->count - 1);
		*vector++ = (struct iovec){(void *)next->first.bth, next->segment};
	}
}

/* Returns how many frames are lost, after the first run has failed with errno. */
static unsigned int
give_up(struct crag_sender *sender, const struct crag_run *first)
{
	if (errno == EAGAIN || errno == ENOBUFS || errno == EINTR)
		return 0;
	if (errno == sender->refusal && first->count > 1) {
		sender->segments = false;
		return 0;
	}
	return first->count;
}

unsigned int
crag_runs_send(struct crag_kernel_port *port, unsigned int queue, struct crag_sender *sender,
	       struct rte_mbuf **frames, unsigned int count)
{
	struct crag_nic_counters *counters = &port->queue[queue].counters;
	unsigned int done = 0, bytes = 0;
	struct batch batch;

	gather(&batch, sender, frames, RTE_MIN(count, BATCH));
	for (unsigned int i = 0; i < batch.count; i++)
		sender->address(port, &batch.runs[i], &batch.messages[i].msg_hdr);

	int sent = batch.count ? sendmmsg(sender->sock, batch.messages, batch.count, 0) : 0;

	for (int i = 0; i < sent; i++) {
		done += batch.runs[i].count;
		bytes += batch.runs[i].count * batch.runs[i].bth + batch.runs[i].bytes;
	}
	crag_nic_count(&counters->tx_packets, done);
	crag_nic_count(&counters->tx_bytes, bytes);
	if (sent <= 0) {
		done = batch.count ? give_up(sender, batch.runs) : !!count;
		crag_nic_count(&counters->tx_errors, done);
	}
	rte_pktmbuf_free_bulk(frames, done);
	return done;
}
