/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/wire/route.h"

#include "roce/wire/ecn.h"

#define IPV4_DONT_FRAGMENT 0x4000
#define FLOW_LABEL_MASK 0xfffff
#define FIRST_SOURCE_PORT 0xc000

static void
sum_ipv4(struct crag_route *route)
{
	const uint8_t *ip = route->bytes + route->l3;
	uint32_t sum = 0;

	for (int i = 0; i < CRAG_IPV4_LEN; i += 2)
		sum += crag_get16(ip + i);
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	route->ipv4_sum = sum;
}

static void
write_ipv4(struct crag_route *route, const struct crag_route_config *config)
{
	uint8_t *ip = route->bytes + route->l3;

	ip[0] = 0x45;
	ip[1] = config->traffic_class;
	crag_put16(ip + 6, IPV4_DONT_FRAGMENT);
	ip[8] = config->hop_limit;
	ip[9] = IPPROTO_UDP;
	memcpy(ip + 12, config->source.raw + 12, 4);
	memcpy(ip + 16, config->destination.raw + 12, 4);
	sum_ipv4(route);
}

static void
write_grh(struct crag_route *route, const struct crag_route_config *config)
{
	uint8_t *grh = route->bytes + route->l3;

	crag_put32(grh, 6u << 28 | (uint32_t)config->traffic_class << 20 |
				(config->flow_label & FLOW_LABEL_MASK));
	grh[6] = config->roce_v1 ? CRAG_GRH_NEXT_HEADER : IPPROTO_UDP;
	grh[7] = config->hop_limit;
	memcpy(grh + 8, config->source.raw, 16);
	memcpy(grh + 24, config->destination.raw, 16);
}

/* Folds 20 bits into 14, with the result that ibv_flow_label_to_udp_sport has for a label. */
static uint16_t
source_port(const struct crag_route_config *config)
{
	uint32_t label =
		(config->flow_label ? config->flow_label : config->entropy) & FLOW_LABEL_MASK;

	return FIRST_SOURCE_PORT | ((label ^ label >> 14) & 0x3fff);
}

void
crag_route_init(struct crag_route *route, const struct crag_route_config *config)
{
	static const uint16_t ethertypes[] = {
		[CRAG_NET_IPV4] = CRAG_ETHERTYPE_IPV4,
		[CRAG_NET_IPV6] = CRAG_ETHERTYPE_IPV6,
		[CRAG_NET_GRH] = CRAG_ETHERTYPE_ROCE_V1,
	};

	*route = (struct crag_route){
		.hop = config->hop,
		.vlan = config->vlan,
		.network = config->roce_v1		       ? CRAG_NET_GRH
			   : crag_gid_is_ipv4(&config->source) ? CRAG_NET_IPV4
							       : CRAG_NET_IPV6,
		.l3 = CRAG_ETH_LEN,
		.multicast = crag_gid_is_multicast(&config->destination),
	};
	memcpy(route->bytes + 6, config->source_mac, 6);
	if (config->vlan != CRAG_NO_VLAN) {
		crag_put16(route->bytes + 12, CRAG_ETHERTYPE_VLAN);
		crag_put16(route->bytes + 14, (config->priority & 7) << 13 | config->vlan);
		route->l3 += CRAG_VLAN_LEN;
	}
	crag_put16(route->bytes + route->l3 - 2, ethertypes[route->network]);
	route->bth = route->l3 + crag_network_len(route->network);

	if (route->network == CRAG_NET_IPV4)
		write_ipv4(route, config);
	else
		write_grh(route, config);
	if (!config->roce_v1) {
		uint8_t *udp = route->bytes + route->bth - CRAG_UDP_LEN;

		crag_put16(udp, source_port(config));
		crag_put16(udp + 2, CRAG_UDP_PORT);
	}
}

void
crag_route_set_class(struct crag_route *route, uint8_t traffic_class)
{
	if (route->network == CRAG_NET_IPV4) {
		route->bytes[route->l3 + 1] = traffic_class;
		sum_ipv4(route);
	} else {
		crag_set_traffic_class(route->bytes + route->l3, route->network, traffic_class);
	}
}
