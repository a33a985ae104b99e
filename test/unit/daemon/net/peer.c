/* SPDX-License-Identifier: BSD-3-Clause */
/* The host at the other end of the tap. */
#include <netinet/icmp6.h>
#include <netinet/if_ether.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <unistd.h>

#include "fixture.h"
#include "roce/wire/headers.h"

struct peer peer = {.mac = {0x02, 0, 0, 0, 0, 0x02}};

struct advertisement {
	struct ip6_hdr ip;
	struct nd_neighbor_advert icmp;
	struct nd_opt_hdr option;
	uint8_t mac[6];
};

static void
reply(const uint8_t *question, const void *packet, size_t length)
{
	uint8_t frame[CRAG_ETH_LEN + sizeof(struct advertisement)];

	peer.questions++;
	/* A question to the MAC that the peer had before does not reach it. */
	if (peer.silent || (!(question[0] & 1) && memcmp(question, peer.mac, 6) != 0))
		return;
	memcpy(frame, question + 6, 6);
	memcpy(frame + 6, peer.mac, 6);
	memcpy(frame + 12, question + 12, 2);
	memcpy(frame + CRAG_ETH_LEN, packet, length);

	const struct iovec parts[] = {{&(struct virtio_net_hdr){0}, sizeof(struct virtio_net_hdr)},
				      {frame, CRAG_ETH_LEN + length}};

	cr_assert_gt(writev(crag_net_tap_fd(net), parts, 2), 0);
}

static void
answer_arp(const uint8_t *frame)
{
	struct ether_arp question, answer;

	memcpy(&question, frame + CRAG_ETH_LEN, sizeof(question));
	if (question.arp_op != htons(ARPOP_REQUEST))
		return;
	answer = question;
	answer.arp_op = htons(ARPOP_REPLY);
	memcpy(answer.arp_sha, peer.mac, 6);
	memcpy(answer.arp_spa, question.arp_tpa, 4);
	memcpy(answer.arp_tha, question.arp_sha, 6);
	memcpy(answer.arp_tpa, question.arp_spa, 4);
	reply(frame, &answer, sizeof(answer));
}

static uint16_t
checksum(const struct advertisement *packet)
{
	uint32_t sum = ntohs(packet->ip.ip6_plen) + IPPROTO_ICMPV6;

	for (size_t at = offsetof(struct ip6_hdr, ip6_src); at < sizeof(*packet); at += 2)
		sum += crag_get16((const uint8_t *)packet + at);
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return htons(~sum & 0xffff);
}

static void
answer_ipv6(const uint8_t *frame)
{
	struct advertisement question, answer;

	memcpy(&question, frame + CRAG_ETH_LEN, offsetof(struct advertisement, option));
	if (question.ip.ip6_nxt != IPPROTO_ICMPV6 ||
	    question.icmp.nd_na_type != ND_NEIGHBOR_SOLICIT ||
	    IN6_IS_ADDR_UNSPECIFIED(&question.ip.ip6_src))
		return;
	answer = (struct advertisement){
		question.ip, question.icmp, {ND_OPT_TARGET_LINKADDR, 1}, {0}};
	answer.ip.ip6_plen = htons(sizeof(answer) - sizeof(answer.ip));
	answer.ip.ip6_src = question.icmp.nd_na_target;
	answer.ip.ip6_dst = question.ip.ip6_src;
	answer.icmp.nd_na_hdr = (struct icmp6_hdr){.icmp6_type = ND_NEIGHBOR_ADVERT};
	answer.icmp.nd_na_flags_reserved = ND_NA_FLAG_SOLICITED | ND_NA_FLAG_OVERRIDE;
	memcpy(answer.mac, peer.mac, 6);
	answer.icmp.nd_na_cksum = checksum(&answer);
	reply(frame, &answer, sizeof(answer));
}

void
peer_receive(const uint8_t *frame, size_t length)
{
	uint16_t type = crag_get16(frame + 12);

	if (type == ETHERTYPE_ARP)
		answer_arp(frame);
	else if (type == ETHERTYPE_IP)
		peer.igmp_reports +=
			frame[CRAG_ETH_LEN + offsetof(struct ip, ip_p)] == IPPROTO_IGMP;
	else if (type == ETHERTYPE_IPV6 &&
		 length >= CRAG_ETH_LEN + offsetof(struct advertisement, option))
		answer_ipv6(frame);
}
