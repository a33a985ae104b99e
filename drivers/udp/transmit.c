/* SPDX-License-Identifier: BSD-3-Clause */
/* Tells the kernel what a run's headers hold, so that it builds the same ones. */
#include <netinet/udp.h>

#include "roce/wire/ecn.h"
#include "udp/private.h"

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
interface_of(const struct udp_addresses *own, const struct crag_packet *packet)
{
	struct crag_gid source = crag_packet_source(packet);

	for (unsigned int i = 0; i < own->count; i++)
		if (own->list[i].vlan == packet->vlan && crag_gid_equal(&own->list[i].gid, &source))
			return own->list[i].ifindex;
	return 0;
}

void
crag_udp_address(const struct crag_kernel_port *port, struct crag_run *run, struct msghdr *message)
{
	const struct udp *udp = port->own;
	const uint8_t *l3 = run->first.l3;
	unsigned int ifindex = interface_of(udp->addresses, &run->first);
	uint8_t class = crag_traffic_class(l3, run->first.network);
	union udp_address *to = (union udp_address *)&run->to;

	message->msg_name = to;
	message->msg_control = run->extra;
	if (run->first.network == CRAG_NET_IPV4) {
		struct in_pktinfo from = {.ipi_ifindex = (int)ifindex};

		to->v4 = (struct sockaddr_in){.sin_family = AF_INET};
		message->msg_namelen = sizeof(to->v4);
		memcpy(&from.ipi_spec_dst, l3 + 12, sizeof(struct in_addr));
		memcpy(&to->v4.sin_addr, l3 + 16, sizeof(struct in_addr));
		add_control(message, IPPROTO_IP, IP_PKTINFO, &from, sizeof(from));
		add_number(message, IPPROTO_IP, IP_TOS, class);
		add_number(message, IPPROTO_IP, IP_TTL, l3[8]);
	} else {
		struct in6_pktinfo from = {.ipi6_ifindex = ifindex};

		to->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_scope_id = ifindex};
		message->msg_namelen = sizeof(to->v6);
		memcpy(&from.ipi6_addr, l3 + 8, sizeof(struct in6_addr));
		memcpy(&to->v6.sin6_addr, l3 + 24, sizeof(struct in6_addr));
		add_control(message, IPPROTO_IPV6, IPV6_PKTINFO, &from, sizeof(from));
		add_number(message, IPPROTO_IPV6, IPV6_TCLASS, class);
		add_number(message, IPPROTO_IPV6, IPV6_HOPLIMIT, l3[7]);
	}
	to->v4.sin_port = htons(CRAG_UDP_PORT);
	if (run->count > 1)
		add_control(message, IPPROTO_UDP, UDP_SEGMENT, &(uint16_t){run->segment},
			    sizeof(uint16_t));
}

unsigned int
crag_udp_transmit(struct crag_kernel_port *port, unsigned int queue, struct rte_mbuf **frames,
		  unsigned int count)
{
	struct udp *udp = port->own;

	return crag_runs_send(port, queue, &udp->queue[queue].sender, frames, count);
}
