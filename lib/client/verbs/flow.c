/* SPDX-License-Identifier: BSD-3-Clause */
/* Flows: turns a list of specifications into one value and one mask. */
#include <netinet/in.h>
#include <stdlib.h>

#include "client/base/convention.h"
#include "client/base/log.h"
#include "client/verbs/qp.h"
#include "client/verbs/query.h"

#define LAYER_OF(type) (1u << ((type) >> 4))

/* Takes a field's value and its mask. */
#define TAKE(to, spec, from)                                                                       \
	(memcpy(&rule->value.to, &(spec).val.from, sizeof((spec).val.from)),                       \
	 memcpy(&rule->mask.to, &(spec).mask.from, sizeof((spec).mask.from)))
#define REQUIRE(field, wanted) (rule->value.field = (wanted), rule->mask.field = UINT8_MAX)

static size_t
size_of(enum ibv_flow_spec_type type)
{
	switch (type) {
	case IBV_FLOW_SPEC_ETH:
		return sizeof(struct ibv_flow_spec_eth);
	case IBV_FLOW_SPEC_IPV4:
		return sizeof(struct ibv_flow_spec_ipv4);
	case IBV_FLOW_SPEC_IPV4_EXT:
		return sizeof(struct ibv_flow_spec_ipv4_ext);
	case IBV_FLOW_SPEC_IPV6:
		return sizeof(struct ibv_flow_spec_ipv6);
	case IBV_FLOW_SPEC_TCP:
	case IBV_FLOW_SPEC_UDP:
		return sizeof(struct ibv_flow_spec_tcp_udp);
	default:
		return 0;
	}
}

static void
take_spec(struct crag_flow_request *rule, const struct ibv_flow_spec *spec)
{
	switch (spec->hdr.type) {
	case IBV_FLOW_SPEC_ETH:
		TAKE(dst_mac, spec->eth, dst_mac);
		TAKE(src_mac, spec->eth, src_mac);
		TAKE(ether_type, spec->eth, ether_type);
		TAKE(vlan_tag, spec->eth, vlan_tag);
		break;
	case IBV_FLOW_SPEC_IPV4:
		REQUIRE(ip_version, 4);
		TAKE(src_ip, spec->ipv4, src_ip);
		TAKE(dst_ip, spec->ipv4, dst_ip);
		break;
	case IBV_FLOW_SPEC_IPV4_EXT:
		REQUIRE(ip_version, 4);
		TAKE(src_ip, spec->ipv4_ext, src_ip);
		TAKE(dst_ip, spec->ipv4_ext, dst_ip);
		TAKE(protocol, spec->ipv4_ext, proto);
		TAKE(traffic_class, spec->ipv4_ext, tos);
		TAKE(hop_limit, spec->ipv4_ext, ttl);
		TAKE(ip_flags, spec->ipv4_ext, flags);
		break;
	case IBV_FLOW_SPEC_IPV6:
		REQUIRE(ip_version, 6);
		TAKE(src_ip, spec->ipv6, src_ip);
		TAKE(dst_ip, spec->ipv6, dst_ip);
		TAKE(flow_label, spec->ipv6, flow_label);
		TAKE(protocol, spec->ipv6, next_hdr);
		TAKE(traffic_class, spec->ipv6, traffic_class);
		TAKE(hop_limit, spec->ipv6, hop_limit);
		break;
	default:
		REQUIRE(port_protocol,
			spec->hdr.type == IBV_FLOW_SPEC_TCP ? IPPROTO_TCP : IPPROTO_UDP);
		TAKE(src_port, spec->tcp_udp, src_port);
		TAKE(dst_port, spec->tcp_udp, dst_port);
	}
}

/* As in rdma-core, the attribute's own `size` is not relied on. */
static int
take_specs(struct crag_flow_request *rule, const struct ibv_flow_attr *attr)
{
	const char *at = (const char *)(attr + 1);
	uint32_t layers = 0;

	for (unsigned int i = 0; i < attr->num_of_specs; i++) {
		struct ibv_flow_spec spec;

		memcpy(&spec, at, sizeof(spec.hdr));

		size_t size = size_of(spec.hdr.type);

		if (!size)
			return vb_refuse(-EOPNOTSUPP,
					 "flow specification %#x is not supported: match Ethernet, "
					 "IPv4, IPv6, TCP or UDP",
					 spec.hdr.type);
		if (spec.hdr.size != size || layers & LAYER_OF(spec.hdr.type))
			return vb_refuse(-EINVAL,
					 "flow specification %u has a wrong size or repeats a "
					 "layer: give one for each layer, with its sizeof",
					 i);
		layers |= LAYER_OF(spec.hdr.type);
		memcpy(&spec, at, size);
		take_spec(rule, &spec);
		at += size;
	}
	return 0;
}

static void
name_queues(struct crag_flow_request *rule, const struct vb_raw *raw)
{
	rule->queue_count = raw->table ? raw->table->count : 1;
	for (uint32_t i = 0; i < rule->queue_count; i++)
		rule->queues[i] = raw->table ? raw->table->queues[i]->ibv.handle : rule->qp;
	rule->hash_fields = raw->hash_fields;
	memcpy(rule->hash_key, raw->hash_key, sizeof(rule->hash_key));
}

static int
make_flow(struct ibv_qp *qp, const struct ibv_flow_attr *attr, struct ibv_flow **made)
{
	struct crag_flow_request rule = {.qp = qp->handle,
					 .type = attr->type,
					 .flags = attr->flags,
					 .priority = attr->priority};
	struct crag_handle_reply reply;
	struct crag_call call = {.op = CRAG_OP_CREATE_FLOW, VB_REQUEST(rule), VB_REPLY(reply)};

	if (qp->qp_type != IBV_QPT_RAW_PACKET)
		return vb_refuse(-EOPNOTSUPP,
				 "this QP cannot have flows: use a QP of type IBV_QPT_RAW_PACKET");
	if (attr->comp_mask || attr->port > VB_PORT)
		return vb_refuse(-EINVAL, "a flow needs port 1 and no comp_mask");
	name_queues(&rule, &vb_qp(qp)->raw);

	struct ibv_flow *flow = malloc(sizeof(*flow));
	int err =
		flow ? take_specs(&rule, attr) ?: vb_call(vb_context(qp->context), &call) : -ENOMEM;

	if (err) {
		free(flow);
		return err;
	}
	*flow = (struct ibv_flow){.context = qp->context, .handle = reply.handle};
	*made = flow;
	return 0;
}

static struct ibv_flow *
create_flow(struct ibv_qp *qp, struct ibv_flow_attr *attr)
{
	return VB_AS_POINTER(struct ibv_flow, make_flow, qp, attr);
}

static int
destroy_flow(struct ibv_flow *flow)
{
	int err = vb_destroy(vb_context(flow->context), CRAG_KIND_FLOW, flow->handle);

	if (!err)
		free(flow);
	return vb_as_errno(err);
}

void
vb_flow_install(struct verbs_context *verbs)
{
	verbs->ibv_create_flow = create_flow;
	verbs->ibv_destroy_flow = destroy_flow;
}
