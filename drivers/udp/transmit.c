/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends each run of like frames as one datagram, which the kernel or the NIC cuts up again. */
#include <errno.h>
#include <netinet/udp.h>

#include "roce/wire/build.h"
#include "roce/wire/ecn.h"
#include "roce/wire/icrc_change.h"
#include "udp/private.h"

#define MAX_RUN_BYTES (UINT16_MAX - CRAG_GRH_LEN - CRAG_UDP_LEN)

/* What the kernel is told of a frame's headers. It has no padding, so memcmp compares two. */
struct flow {
	struct crag_gid source;
	struct crag_gid destination;
	uint16_t vlan;
	uint8_t traffic_class;
	uint8_t hop_limit;
};

struct run {
	struct flow flow;
	uint32_t bytes;
	union udp_address to;
	struct udp_control control;
};

struct batch {
	unsigned int count;
	struct run runs[UDP_BATCH];
	struct mmsghdr messages[UDP_BATCH];
	struct iovec packets[UDP_BATCH];
};

static struct flow
flow_of(const struct crag_packet *packet)
{
	return (struct flow){crag_packet_source(packet), crag_packet_destination(packet),
			     packet->vlan, crag_traffic_class(packet->l3, packet->network),
			     packet->l3[packet->network == CRAG_NET_IPV4 ? 8 : 7]};
}

/* Only the last packet of a run may be shorter than the first. */
static bool
continues(const struct run *run, const struct msghdr *message, const struct flow *flow, size_t size)
{
	size_t segment = message->msg_iov->iov_len;

	return size <= segment && run->bytes == message->msg_iovlen * segment &&
	       run->bytes + size <= MAX_RUN_BYTES && !memcmp(&run->flow, flow, sizeof(*flow));
}

/* Returns the change to the ICRC. */
static uint32_t
change_field(const struct crag_packet *packet, uint32_t offset, uint16_t value)
{
	uint8_t *field = (uint8_t *)packet->l3 + offset;
	uint16_t change = __builtin_bswap16(crag_get16(field) ^ value);

	crag_put16(field, value);
	return crag_icrc_effect(change, packet->length - offset);
}

/* The frame itself changes too, since it may be offered again, and then in another run. */
static void
reseal(const struct crag_packet *packet, uint16_t source_port, uint16_t id)
{
	uint32_t icrc = crag_packet_icrc(packet) ^
			change_field(packet, packet->bth - CRAG_UDP_LEN - packet->l3, source_port);

	if (packet->network == CRAG_NET_IPV4)
		icrc ^= change_field(packet, IPV4_ID, id);
	crag_put_icrc((uint8_t *)packet->l3 + packet->length, icrc);
}

/* Returns how many frames it took: those up to the first that is not RoCE v2. */
static unsigned int
gather(struct batch *batch, const struct udp_queue *queue, struct rte_mbuf **frames,
       unsigned int count)
{
	struct msghdr *message = NULL;
	struct run *run = NULL;
	unsigned int i;

	batch->count = 0;
	for (i = 0; i < count; i++) {
		struct crag_packet packet;

		if (crag_packet_parse(rte_pktmbuf_mtod(frames[i], uint8_t *), frames[i]->data_len,
				      &packet) != CRAG_PARSE_ROCE ||
		    packet.network == CRAG_NET_GRH)
			break;

		struct flow flow = flow_of(&packet);
		size_t size = packet.l3 + packet.length + CRAG_ICRC_LEN - packet.bth;

		if (!run || !queue->segments || !continues(run, message, &flow, size)) {
			run = &batch->runs[batch->count];
			message = &batch->messages[batch->count++].msg_hdr;
			run->flow = flow;
			run->bytes = 0;
			*message = (struct msghdr){.msg_iov = &batch->packets[i]};
		}
		reseal(&packet, queue->source_port, message->msg_iovlen++);
		batch->packets[i] = (struct iovec){(void *)packet.bth, size};
		run->bytes += size;
	}
	return i;
}

static void
add_control(struct msghdr *message, int level, int type, const void *value, size_t size)
{
	struct cmsghdr *control = RTE_PTR_ADD(message->msg_control, message->msg_controllen);

	memset(control, 0, CMSG_SPACE(size));
	*control = (struct cmsghdr){
		.cmsg_len = CMSG_LEN(size), .cmsg_level = level, .cmsg_type = type};
	memcpy(CMSG_DATA(control), value, size);
	message->msg_controllen += CMSG_SPACE(size);
}

static void
add_number(struct msghdr *message, int level, int type, int value)
{
	add_control(message, level, type, &value, sizeof(value));
}

/* 0 for an address that has just gone, from which the kernel refuses to send. */
static unsigned int
interface_of(const struct udp_addresses *own, const struct flow *flow)
{
	for (unsigned int i = 0; i < own->count; i++)
		if (own->list[i].vlan == flow->vlan &&
		    crag_gid_equal(&own->list[i].gid, &flow->source))
			return own->list[i].ifindex;
	return 0;
}

static void
address(struct msghdr *message, struct run *run, unsigned int ifindex)
{
	const struct flow *flow = &run->flow;

	message->msg_name = &run->to;
	message->msg_control = &run->control;
	if (crag_gid_is_ipv4(&flow->source)) {
		struct in_pktinfo from = {.ipi_ifindex = (int)ifindex};

		run->to.v4 = (struct sockaddr_in){.sin_family = AF_INET};
		message->msg_namelen = sizeof(run->to.v4);
		memcpy(&run->to.v4.sin_addr, flow->destination.raw + 12, sizeof(struct in_addr));
		memcpy(&from.ipi_spec_dst, flow->source.raw + 12, sizeof(struct in_addr));
		add_control(message, IPPROTO_IP, IP_PKTINFO, &from, sizeof(from));
		add_number(message, IPPROTO_IP, IP_TOS, flow->traffic_class);
		add_number(message, IPPROTO_IP, IP_TTL, flow->hop_limit);
	} else {
		struct in6_pktinfo from = {.ipi6_ifindex = ifindex};

		run->to.v6 =
			(struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_scope_id = ifindex};
		message->msg_namelen = sizeof(run->to.v6);
		memcpy(&run->to.v6.sin6_addr, flow->destination.raw, sizeof(struct in6_addr));
		memcpy(&from.ipi6_addr, flow->source.raw, sizeof(struct in6_addr));
		add_control(message, IPPROTO_IPV6, IPV6_PKTINFO, &from, sizeof(from));
		add_number(message, IPPROTO_IPV6, IPV6_TCLASS, flow->traffic_class);
		add_number(message, IPPROTO_IPV6, IPV6_HOPLIMIT, flow->hop_limit);
	}
	run->to.v4.sin_port = htons(CRAG_UDP_PORT);
	if (message->msg_iovlen > 1)
		add_control(message, IPPROTO_UDP, UDP_SEGMENT,
			    &(uint16_t){message->msg_iov->iov_len}, sizeof(uint16_t));
}

/* Returns how many frames are done with, after the first run has failed with errno. */
static unsigned int
give_up(struct udp_queue *queue, const struct msghdr *first)
{
	if (errno == EAGAIN || errno == EINTR)
		return 0;
	/* Linux does not segment for IPsec, nor before 6.11 for a NIC that sums no checksums. */
	if (errno == EIO && first->msg_iovlen > 1) {
		queue->segments = false;
		return 0;
	}
	return first->msg_iovlen;
}

unsigned int
crag_udp_transmit(struct crag_kernel_port *port, unsigned int index, struct rte_mbuf **frames,
		  unsigned int count)
{
	struct crag_nic_counters *counters = &port->queue[index].counters;
	struct udp *udp = port->own;
	struct udp_queue *queue = &udp->queue[index];
	unsigned int done = 0, bytes = 0;
	struct batch batch;

	if (!gather(&batch, queue, frames, RTE_MIN(count, (unsigned int)UDP_BATCH))) {
		done = !!count;
		crag_nic_count(&counters->tx_errors, done);
		rte_pktmbuf_free_bulk(frames, done);
		return done;
	}
	for (unsigned int i = 0; i < batch.count; i++)
		address(&batch.messages[i].msg_hdr, &batch.runs[i],
			interface_of(udp->addresses, &batch.runs[i].flow));

	int sent = sendmmsg(queue->sender, batch.messages, batch.count, 0);

	for (int i = 0; i < sent; i++)
		done += batch.messages[i].msg_hdr.msg_iovlen;
	for (unsigned int i = 0; i < done; i++)
		bytes += frames[i]->pkt_len;
	crag_nic_count(&counters->tx_packets, done);
	crag_nic_count(&counters->tx_bytes, bytes);
	if (sent < 0) {
		done = give_up(queue, &batch.messages->msg_hdr);
		crag_nic_count(&counters->tx_errors, done);
	}
	rte_pktmbuf_free_bulk(frames, done);
	return done;
}
