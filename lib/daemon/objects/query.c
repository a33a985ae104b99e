/* SPDX-License-Identifier: BSD-3-Clause */
/* What the verbs show of the device, its port and its GIDs. */
#include "daemon/objects/private.h"

int
crag_on_query_device(struct crag_client_request *request)
{
	struct crag_device_reply *reply = request->reply;
	struct crag_device *device = request->device;

	crag_link_catch_up(device);
	*reply = (struct crag_device_reply){
		.guid = htobe64(crag_link_guid(device)),
		.ifindex = crag_net_link(device->net)->ifindex,
		.engines = device->shared.worker_count,
	};
	memcpy(reply->name, device->name, sizeof(reply->name));
	return 0;
}

int
crag_on_query_port(struct crag_client_request *request)
{
	struct crag_device *device = request->device;

	crag_link_catch_up(device);
	*(struct crag_port_reply *)request->reply = (struct crag_port_reply){
		.state = device->active ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
		.active_mtu = IBV_MTU_256 + __builtin_ctz(device->shared.mtu / 256),
		.speed_mbps = device->link.speed_mbps,
		.bad_pkeys = crag_engines_counter(device->engines, CRAG_COUNTER_drop_pkey),
		.bad_qkeys = crag_engines_counter(device->engines, CRAG_COUNTER_drop_qkey),
	};
	return 0;
}

int
crag_on_query_gid(struct crag_client_request *request)
{
	const struct crag_index_request *body = request->body;
	struct crag_gid_reply *reply = request->reply;

	if (body->index >= CRAG_MAX_GIDS)
		return crag_refuse(request, -EINVAL, "GID indices end at %u", CRAG_MAX_GIDS - 1);

	const struct crag_net_gid *entry = crag_net_gid(request->device->net, body->index);

	if (!entry)
		return crag_refuse(request, -ENODATA, "GID %u is not in use", body->index);
	memcpy(reply->gid, entry->gid.raw, sizeof(reply->gid));
	reply->type = entry->roce_v1 ? IBV_GID_TYPE_ROCE_V1 : IBV_GID_TYPE_ROCE_V2;
	reply->ifindex = entry->ifindex;
	return 0;
}
