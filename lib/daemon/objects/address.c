/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns address attributes into header templates, for QPs and for address handles. */
#include "daemon/objects/private.h"

#define DEFAULT_HOP_LIMIT 64

struct ah_object {
	struct crag_object object;
	struct crag_hop *hop;
	struct crag_ah ah;
};

static int
check_address(struct crag_client_request *request, const struct crag_ah_attr *attr,
	      const struct crag_net_gid *source, const struct crag_gid *destination)
{
	char from[CRAG_GID_TEXT_MAX], to[CRAG_GID_TEXT_MAX];

	if (attr->port_num != 1)
		return crag_refuse(request, -EINVAL, "%s has only port 1, not %u",
				   request->device->name, attr->port_num);
	if (!attr->is_global)
		return crag_refuse(request, -EINVAL,
				   "RoCE addresses are GIDs: set is_global, or give the program a "
				   "GID index (-g 0, -x 0)");
	if (!source)
		return crag_refuse(request, -EINVAL,
				   "GID %u of %s is not in use: choose one that `crag status` "
				   "lists, or add an "
				   "address with `ip address add`",
				   attr->sgid_index, request->device->name);
	if (!source->roce_v1 && crag_gid_is_ipv4(&source->gid) != crag_gid_is_ipv4(destination))
		return crag_refuse(
			request, -EINVAL,
			"GID %u (%s) cannot reach %s: choose a GID of the same IP version",
			attr->sgid_index, crag_gid_format(&source->gid, from),
			crag_gid_format(destination, to));
	return 0;
}

int
crag_address_resolve(struct crag_client_request *request, const struct crag_ah_attr *attr,
		     uint32_t entropy, struct crag_route *route, struct crag_hop **hop)
{
	struct crag_net *net = request->device->net;
	const struct crag_net_gid *source =
		attr->sgid_index < CRAG_MAX_GIDS ? crag_net_gid(net, attr->sgid_index) : NULL;
	struct crag_route_config config = {
		.flow_label = attr->flow_label,
		.entropy = entropy,
		.priority = attr->sl,
		.traffic_class = attr->traffic_class ?: request->device->config.default_dscp << 2,
		/* Programs written for InfiniBand pass 0 or 1 and expect to cross routers; Linux
		   lets them. */
		.hop_limit = attr->hop_limit > 1 ? attr->hop_limit : DEFAULT_HOP_LIMIT,
	};
	char to[CRAG_GID_TEXT_MAX];

	memcpy(config.destination.raw, attr->dgid, sizeof(attr->dgid));

	int err = check_address(request, attr, source, &config.destination);

	if (err)
		return err;
	config.source = source->gid;
	config.vlan = source->vlan;
	config.roce_v1 = source->roce_v1;
	if (crag_gid_is_multicast(&config.destination))
		config.hop_limit = attr->hop_limit ? attr->hop_limit : 1;
	memcpy(config.source_mac, source->mac, sizeof(config.source_mac));
	err = crag_net_hop_get(net, attr->sgid_index, &config.destination, hop);
	if (err)
		return crag_refuse(
			request, err,
			"no route leads to %s through %s (%s): add one with `ip route add`",
			crag_gid_format(&config.destination, to), request->device->name,
			strerror(-err));
	config.hop = *hop;
	crag_route_init(route, &config);
	return 0;
}

int
crag_on_create_ah(struct crag_client_request *request)
{
	const struct crag_ah_request *body = request->body;
	struct crag_table *table = &request->device->shared.ahs;
	struct crag_object *pd = crag_object_find(request, CRAG_KIND_PD, body->pd);

	if (!pd)
		return -EINVAL;

	struct ah_object *ah = crag_object_create(request, CRAG_KIND_AH);

	if (!ah)
		return -ENOMEM;

	/* One source port for all of a client's datagrams keeps them on one path, and in order. */
	int err = crag_address_resolve(request, &body->attr, request->client->pid, &ah->ah.route,
				       &ah->hop);

	if (err)
		return crag_object_free(&ah->object, err);
	crag_object_use(&ah->object, pd);
	ah->ah.pd = pd;
	crag_table_reserve(table, &ah->ah.entry);
	crag_table_publish(table, &ah->ah.entry);
	*(struct crag_ah_reply *)request->reply =
		(struct crag_ah_reply){ah->object.handle, ah->ah.entry.number};
	return 0;
}

static int
withdraw_ah(struct crag_object *object)
{
	crag_table_remove(&object->client->device->shared.ahs,
			  &((struct ah_object *)object)->ah.entry);
	return 0;
}

static void
release_ah(struct crag_object *object)
{
	struct ah_object *ah = (struct ah_object *)object;

	if (ah->hop)
		crag_net_hop_put(object->client->device->net, ah->hop);
}

static CRAG_LAYOUT(ah_object, CRAG_PART(ah_object, object, crag_object), CRAG_LINK(ah_object, hop),
		   CRAG_PART(ah_object, ah, crag_ah));

static void
carry_ah(struct crag_image *image, struct crag_device *device, struct crag_object *object)
{
	if (crag_image_loads(image))
		crag_table_adopt(&device->shared.ahs, &((struct ah_object *)object)->ah.entry);
}

const struct crag_object_type crag_ah_type = {
	.name = "address handle",
	.key = "ah",
	.limit = CRAG_MAX_AH,
	.layout = &ah_object_layout,
	.carry = carry_ah,
	.withdraw = withdraw_ah,
	.release = release_ah,
};
