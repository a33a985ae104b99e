/* SPDX-License-Identifier: BSD-3-Clause */
#include "kernel/runs.h"

#include <errno.h>

#include <rte_mbuf.h>

#include "roce/wire/build.h"
#include "roce/wire/icrc_change.h"

#define MAX_RUN 64u /* packets, which is the limit of older kernels */
#define MAX_RUN_BYTES (UINT16_MAX - CRAG_ETH_LEN - CRAG_VLAN_LEN - CRAG_GRH_LEN - CRAG_UDP_LEN)
/* The cause may have been a single destination. */
#define SINGLES_AFTER_REFUSAL 100000

void
crag_socket_set_buffer(int sock, int kind, int size)
{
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

/* Takes as many of the frames as make one run, and gives each an element of `packets`. */
static bool
gather(struct crag_run *run, const struct crag_sender *sender, struct rte_mbuf **frames,
       unsigned int count, struct iovec *packets)
{
	struct crag_run next, *last = run;

	if (!begin_run(run, *frames, sender->source_port))
		return false;
	for (;; last = &next) {
		if (last->first.network == CRAG_NET_IPV4)
			change_field(&last->first, CRAG_IPV4_ID, run->count - 1);
		*packets++ = (struct iovec){(void *)last->first.bth, last->segment};
		if (run->count == count ||
		    !begin_run(&next, frames[run->count], sender->source_port) ||
		    !continues(run, &next))
			return true;
		run->count++;
		run->bytes += next.bytes;
	}
}

/* Returns how many frames have been sent or lost. */
static unsigned int
send_run(struct crag_kernel_port *port, struct crag_nic_counters *counters,
	 struct crag_sender *sender, struct rte_mbuf **frames, unsigned int count)
{
	struct iovec vector[1 + MAX_RUN];
	struct crag_run run;

	if (!gather(&run, sender, frames, sender->singles ? 1 : RTE_MIN(count, MAX_RUN),
		    vector + 1)) {
		crag_nic_count(&counters->tx_errors, 1);
		return 1;
	}

	struct msghdr message = {.msg_iov = vector + 1, .msg_iovlen = run.count};

	sender->singles -= !!sender->singles;
	sender->address(port, &run, &message);
	if (sendmsg(sender->sock, &message, 0) >= 0) {
		crag_nic_count(&counters->tx_packets, run.count);
		crag_nic_count(&counters->tx_bytes, run.count * run.bth + run.bytes);
	} else if (errno == sender->refusal && run.count > 1) {
		sender->singles = SINGLES_AFTER_REFUSAL;
		return 0;
	} else if (errno == EAGAIN || errno == EINTR) {
		return 0;
	} else {
		/* After ENOBUFS some of them may have gone out, or a filter may drop them again. */
		crag_nic_count(&counters->tx_errors, run.count);
	}
	return run.count;
}

unsigned int
crag_runs_send(struct crag_kernel_port *port, unsigned int queue, struct crag_sender *sender,
	       struct rte_mbuf **frames, unsigned int count)
{
	struct crag_nic_counters *counters = &port->queue[queue].counters;
	unsigned int done = 0, more;

	while (done < count &&
	       (more = send_run(port, counters, sender, frames + done, count - done)))
		done += more;
	rte_pktmbuf_free_bulk(frames, done);
	return done;
}
