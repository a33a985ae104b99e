/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns datagrams back into the frames that they came in. */
#include <netinet/udp.h>

#include <rte_mbuf.h>

#include "roce/wire/icrc_change.h"
#include "udp/private.h"

/* Reading more than fills a burst would only push it out of the cache. */
static bool
read_datagrams(struct udp_inbox *inbox, int sock, unsigned int room)
{
	unsigned int wanted = RTE_MIN(room / (inbox->packets ?: 1) ?: 1, (unsigned int)UDP_BATCH);

	/* The kernel has changed only those that it filled. */
	for (unsigned int i = 0; i < (inbox->packets ? inbox->count : UDP_BATCH); i++) {
		inbox->places[i] = (struct iovec){inbox->bytes[i], UDP_MAX_DATAGRAM};
		inbox->messages[i].msg_hdr = (struct msghdr){
			.msg_name = &inbox->sources[i],
			.msg_namelen = sizeof(inbox->sources[i]),
			.msg_iov = &inbox->places[i],
			.msg_iovlen = 1,
			.msg_control = &inbox->controls[i],
			.msg_controllen = sizeof(inbox->controls[i]),
		};
	}

	int count = recvmmsg(sock, inbox->messages, wanted, 0, NULL);

	inbox->packets = inbox->packets ?: 1;
	inbox->count = RTE_MAX(count, 0);
	inbox->next = 0;
	return inbox->count;
}

static int
number_in(const struct cmsghdr *control)
{
	return *(const int *)CMSG_DATA(control);
}

/* Returns the index of the interface on which the datagram came. */
static unsigned int
read_controls(struct udp_inbox *inbox, struct msghdr *message, struct crag_route_config *config)
{
	unsigned int ifindex = 0;

	for (struct cmsghdr *each = CMSG_FIRSTHDR(message); each;
	     each = CMSG_NXTHDR(message, each)) {
		const struct in_pktinfo *v4 = (const void *)CMSG_DATA(each);
		const struct in6_pktinfo *v6 = (const void *)CMSG_DATA(each);

		switch (each->cmsg_level << 8 | each->cmsg_type) {
		case IPPROTO_IP << 8 | IP_PKTINFO:
			config->destination = crag_gid_from_ipv4(&v4->ipi_addr);
			ifindex = v4->ipi_ifindex;
			break;
		case IPPROTO_IPV6 << 8 | IPV6_PKTINFO:
			memcpy(config->destination.raw, &v6->ipi6_addr, sizeof(v6->ipi6_addr));
			ifindex = v6->ipi6_ifindex;
			break;
		case IPPROTO_IP << 8 | IP_TOS:
			config->traffic_class = *CMSG_DATA(each);
			break;
		case IPPROTO_IPV6 << 8 | IPV6_TCLASS:
			config->traffic_class = number_in(each);
			break;
		case IPPROTO_IP << 8 | IP_TTL:
		case IPPROTO_IPV6 << 8 | IPV6_HOPLIMIT:
			config->hop_limit = number_in(each);
			break;
		case IPPROTO_UDP << 8 | UDP_GRO:
			inbox->segment = number_in(each);
			break;
		default:
			break;
		}
	}
	return ifindex;
}

/* Makes the headers of the next datagram's packets. Returns false if it is not for this device. */
static bool
begin_datagram(struct udp_inbox *inbox, const struct udp_addresses *own)
{
	struct mmsghdr *message = &inbox->messages[inbox->next];
	const union udp_address *source = &inbox->sources[inbox->next];
	struct crag_route_config config = {0};

	inbox->segment = message->msg_len;

	unsigned int ifindex = read_controls(inbox, &message->msg_hdr, &config), i = 0;

	while (i < own->count && own->list[i].ifindex != ifindex)
		i++;
	if (i == own->count || !inbox->segment ||
	    inbox->segment > CRAG_MAX_MTU + CRAG_MAX_OVERHEAD - CRAG_IPV4_LEN - CRAG_UDP_LEN)
		return false;
	if (source->any.sa_family == AF_INET)
		config.source = crag_gid_from_ipv4(&source->v4.sin_addr);
	else
		memcpy(config.source.raw, &source->v6.sin6_addr, sizeof(config.source.raw));
	config.vlan = own->list[i].vlan;
	crag_route_init(&inbox->headers, &config);
	crag_put16(inbox->headers.bytes + inbox->headers.bth - CRAG_UDP_LEN,
		   ntohs(source->v4.sin_port));
	inbox->packets = (message->msg_len + inbox->segment - 1) / inbox->segment;
	return true;
}

/*
 * A socket does not show the IPv4 ID, so this finds the one that the ICRC fits. If none does, the
 * packet is corrupt, and the transport drops it.
 */
static void
copy_and_find_id(uint8_t *l3, const uint8_t *packet, uint32_t size)
{
	const uint32_t headers = CRAG_IPV4_LEN + CRAG_UDP_LEN + CRAG_BTH_LEN;
	const uint32_t rest = size - CRAG_BTH_LEN - CRAG_ICRC_LEN;
	const uint8_t *icrc = packet + size - CRAG_ICRC_LEN;

	memcpy(l3 + headers - CRAG_BTH_LEN, packet, CRAG_BTH_LEN);

	uint32_t effect = crag_icrc.fill(l3, CRAG_NET_IPV4, headers, packet + CRAG_BTH_LEN, rest) ^
			  __builtin_bswap32(crag_get32(icrc));
	uint32_t change = crag_icrc_cause(effect, headers + rest - CRAG_IPV4_ID);

	memcpy(l3 + headers + rest, icrc, CRAG_ICRC_LEN);
	if (change > UINT16_MAX)
		return;

	uint16_t id = __builtin_bswap16(change);
	uint32_t sum = (uint16_t)~crag_get16(l3 + CRAG_IPV4_CHECKSUM) + id;

	crag_put16(l3 + CRAG_IPV4_ID, id);
	crag_put16(l3 + CRAG_IPV4_CHECKSUM, ~(sum + (sum >> 16)));
}

static void
build_frame(const struct crag_route *headers, const uint8_t *packet, uint32_t size,
	    struct rte_mbuf *frame)
{
	uint8_t *bytes = rte_pktmbuf_mtod(frame, uint8_t *);

	crag_route_write(headers, 0, bytes, size);
	if (headers->network == CRAG_NET_IPV4 && size >= CRAG_BTH_LEN + CRAG_ICRC_LEN &&
	    !(size % 4))
		copy_and_find_id(bytes + headers->l3, packet, size);
	else
		memcpy(bytes + headers->bth, packet, size);
	frame->pkt_len = frame->data_len = headers->bth + size;
}

unsigned int
crag_udp_receive(struct crag_kernel_port *port, unsigned int index, struct rte_mbuf **frames,
		 unsigned int room)
{
	struct crag_kernel_queue *queue = &port->queue[index];
	struct udp *udp = port->own;
	struct udp_inbox *inbox = &udp->queue[index].inbox;
	unsigned int count = 0, bytes = 0;

	if (inbox->next == inbox->count && !read_datagrams(inbox, queue->fd, room))
		return 0;
	while (count < room && inbox->next < inbox->count) {
		if (!inbox->offset && !begin_datagram(inbox, udp->addresses)) {
			crag_nic_count(&queue->counters.rx_errors, 1);
			inbox->next++;
			continue;
		}

		uint32_t left = inbox->messages[inbox->next].msg_len - inbox->offset;
		uint32_t size = RTE_MIN(left, inbox->segment);

		if (!(frames[count] = rte_pktmbuf_alloc(port->pool))) {
			crag_nic_count(&queue->counters.rx_no_buffer, 1);
			break;
		}
		build_frame(&inbox->headers, inbox->bytes[inbox->next] + inbox->offset, size,
			    frames[count]);
		bytes += frames[count++]->pkt_len;
		inbox->offset = size == left ? 0 : inbox->offset + size;
		inbox->next += size == left;
	}
	queue->unfinished = inbox->next < inbox->count;
	crag_nic_count(&queue->counters.rx_packets, count);
	crag_nic_count(&queue->counters.rx_bytes, bytes);
	return count;
}
