/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/rdmacm/own.h"

#include <unistd.h>

#include <infiniband/cragdv_cm.h>

#include "abi/cm.h"
#include "client/base/attr.h"
#include "client/base/log.h"
#include "client/rdmacm/address.h"
#include "client/rdmacm/multicast.h"
#include "client/rdmacm/session.h"

#define REASON_VENDOR_OPTION 35
#define SELECTOR_EXACTLY 2

static_assert((int)CRAGDV_ROCE_V2 == CRAG_CM_ROCE_VERSION_2 &&
		      (int)CRAGDV_ROCE_V1 == CRAG_CM_ROCE_VERSION_1 &&
		      (int)CRAGDV_ROCE_DISCOVER == CRAG_CM_ROCE_DISCOVER,
	      "the option's value is passed on as it is");

static int
id_call(struct rcm_id *id, struct crag_call *call)
{
	if (id->handle)
		return rcm_session_call(id->device, call);
	return vb_refuse(
		-ENODEV, "%s: make a new id",
		id->inherited
			? "this id belongs to the parent process"
			: "this id ended when its daemon exited or its channel was destroyed");
}

#define ID_CALL(id, operation, ...) id_call(id, &(struct crag_call){.op = (operation), __VA_ARGS__})

static int
id_command(struct rcm_id *id, enum crag_op op)
{
	struct crag_index_request request = {.index = id->handle};

	return ID_CALL(id, op, VB_REQUEST(request));
}

static void
take_path(struct rcm_id *id, const struct crag_cm_info *info)
{
	struct rdma_route *route = &id->rdma.route;

	id->path = (struct ibv_sa_path_rec){.dgid = route->addr.addr.ibaddr.dgid,
					    .sgid = route->addr.addr.ibaddr.sgid,
					    .flow_label = htonl(info->flow_label),
					    .hop_limit = info->hop_limit,
					    .traffic_class = info->traffic_class,
					    .reversible = 1,
					    .numb_path = 1,
					    .pkey = htons(CRAG_PKEY),
					    .sl = info->sl,
					    .mtu_selector = SELECTOR_EXACTLY,
					    .mtu = info->mtu,
					    .packet_life_time_selector = SELECTOR_EXACTLY,
					    .packet_life_time = info->packet_life_time};
	route->path_rec = &id->path;
	route->num_paths = 1;
}

static void
take_info(struct rcm_id *id, const struct crag_cm_info *info)
{
	struct rdma_addr *addr = &id->rdma.route.addr;

	memcpy(&addr->src_storage, &info->source, sizeof(info->source));
	memcpy(&addr->dst_storage, &info->destination, sizeof(info->destination));
	memcpy(addr->addr.ibaddr.sgid.raw, info->sgid, sizeof(info->sgid));
	memcpy(addr->addr.ibaddr.dgid.raw, info->dgid, sizeof(info->dgid));
	if (info->flags & CRAG_CM_HAS_DEVICE && !id->rdma.verbs) {
		addr->addr.ibaddr.pkey = htons(CRAG_PKEY);
		id->rdma.verbs = rcm_session_verbs(id->device);
		id->rdma.pd = rcm_session_pd(id->device);
		id->rdma.port_num = VB_PORT;
	}
	if (info->flags & CRAG_CM_HAS_PATH)
		take_path(id, info);
}

static int
call_for_info(struct rcm_id *id, enum crag_op op, const void *request, size_t size)
{
	struct crag_cm_info info;
	int err = ID_CALL(id, op, .request = request, .request_size = size, VB_REPLY(info));

	if (!err)
		take_info(id, &info);
	return err;
}

static int
encode_address(const struct sockaddr *address, union crag_cm_address *encoded)
{
	if (!address || address->sa_family == AF_UNSPEC)
		return 0;
	if (address->sa_family == AF_IB)
		return CRAG_CM_FOREIGN;
	if (!rcm_address_size(address))
		return vb_refuse(-EAFNOSUPPORT,
				 "address family %d is not supported: use AF_INET or AF_INET6",
				 address->sa_family);
	memcpy(encoded, address, rcm_address_size(address));
	return 0;
}

static int
bind_address(struct rcm_id *id, struct sockaddr *address)
{
	struct crag_cm_bind_request request = {.id = id->handle};

	return encode_address(address, &request.address)
		       ?: call_for_info(id, CRAG_OP_CM_BIND, &request, sizeof(request));
}

static int
resolve_addr(struct rcm_id *id, struct sockaddr *source, struct sockaddr *destination,
	     int timeout_ms)
{
	struct crag_cm_resolve_request request = {.id = id->handle,
						  .timeout_ms = timeout_ms > 0 ? timeout_ms : 0};
	int err = encode_address(source, &request.source)
			  ?: encode_address(destination, &request.destination);

	return err ?: call_for_info(id, CRAG_OP_CM_RESOLVE_ADDR, &request, sizeof(request));
}

/* On Ethernet a route is found without asking the network. */
static int
resolve_route(struct rcm_id *id, int timeout_ms)
{
	(void)timeout_ms;
	return id_command(id, CRAG_OP_CM_RESOLVE_ROUTE);
}

static int
start_listening(struct rcm_id *id, int backlog)
{
	struct crag_cm_listen_request request = {.id = id->handle,
						 .backlog = backlog > 0 ? backlog : 0};

	return call_for_info(id, CRAG_OP_CM_LISTEN, &request, sizeof(request));
}

static int
send_param(struct rcm_id *id, enum crag_op op, const struct rdma_conn_param *param, uint8_t reason)
{
	struct crag_cm_param_request request = {
		.id = id->handle,
		.param = {.qpn = param->qp_num,
			  .responder_resources = param->responder_resources,
			  .initiator_depth = param->initiator_depth,
			  .flow_control = param->flow_control,
			  .retry_count = param->retry_count,
			  .rnr_retry_count = param->rnr_retry_count,
			  .srq = param->srq,
			  .reason = reason,
			  .data_size = param->private_data ? param->private_data_len : 0}};

	if (request.param.data_size > CRAG_CM_MAX_DATA)
		return vb_refuse(-EINVAL,
				 "%u bytes of private data do not fit in a CM message: send less",
				 request.param.data_size);
	if (request.param.data_size)
		memcpy(request.param.data, param->private_data, request.param.data_size);
	return ID_CALL(id, op, VB_REQUEST(request));
}

static int
send_request(struct rcm_id *id, struct rdma_conn_param *param)
{
	return send_param(id, CRAG_OP_CM_CONNECT, param, 0);
}

static int
send_reply(struct rcm_id *id, struct rdma_conn_param *param)
{
	return send_param(id, CRAG_OP_CM_ACCEPT, param, 0);
}

static int
reject(struct rcm_id *id, const void *data, uint8_t size, bool for_ece)
{
	struct rdma_conn_param param = {.private_data = data, .private_data_len = size};

	return send_param(id, CRAG_OP_CM_REJECT, &param, for_ece ? REASON_VENDOR_OPTION : 0);
}

static int
establish(struct rcm_id *id)
{
	return id_command(id, CRAG_OP_CM_ESTABLISH);
}

static int
notify(struct rcm_id *id, enum ibv_event_type event)
{
	if (event != IBV_EVENT_COMM_EST)
		return vb_refuse(-EINVAL,
				 "rdma_notify does not accept event %d: pass IBV_EVENT_COMM_EST",
				 event);
	return id_command(id, CRAG_OP_CM_NOTIFY);
}

static int
disconnect(struct rcm_id *id)
{
	return id_command(id, CRAG_OP_CM_DISCONNECT);
}

static int
qp_attr(struct rcm_id *id, struct ibv_qp_attr *attr, int *mask)
{
	struct crag_cm_qp_attr_request request = {.id = id->handle, .state = attr->qp_state};
	struct crag_cm_qp_attr_reply reply;
	int err = ID_CALL(id, CRAG_OP_CM_QP_ATTR, VB_REQUEST(request), VB_REPLY(reply));

	if (err)
		return err;

	struct ibv_qp_attr all = vb_qp_attr_decode(&reply.attr);

	all.qp_state = request.state;
	/* The structure of a program that was built before `rate_limit` ends there. */
	memcpy(attr, &all, offsetof(struct ibv_qp_attr, rate_limit));
	*mask = reply.mask;
	return 0;
}

static int
set_option(struct rcm_id *id, const struct rcm_option *option)
{
	struct crag_cm_option_request request = {.id = id->handle, .option = option->name};
	bool is_byte = false;

	if (option->level == CRAGDV_OPTION_LEVEL && option->name == CRAGDV_OPTION_ROCE_VERSION)
		request.option = CRAG_CM_OPTION_ROCE_VERSION;
	else if (option->level == RDMA_OPTION_ID && request.option < RCM_ID_OPTIONS)
		is_byte = option->name == RDMA_OPTION_ID_TOS ||
			  option->name == RDMA_OPTION_ID_ACK_TIMEOUT;
	else
		return vb_refuse(-ENOSYS, "Crag has no option %d of level %d: leave it out",
				 option->name, option->level);

	if (!option->value || option->size != (is_byte ? sizeof(uint8_t) : sizeof(int)))
		return vb_refuse(
			-EINVAL,
			"the value of option %d is missing or has the wrong size (%zu): pass %s",
			option->name, option->size, is_byte ? "a uint8_t" : "an int");
	request.value = is_byte ? *(uint8_t *)option->value : *(uint32_t *)option->value;

	int err = ID_CALL(id, CRAG_OP_CM_SET_OPTION, VB_REQUEST(request));

	for (unsigned int i = 0; i < CRAG_MAX_DEVICES && !err; i++)
		if ((request.id = id->other_listeners[i]))
			err = rcm_session_call(i, &(struct crag_call){.op = CRAG_OP_CM_SET_OPTION,
								      VB_REQUEST(request)});
	return err;
}

static int
set_local_ece(struct rcm_id *id, struct ibv_ece *ece)
{
	(void)id;
	(void)ece;
	return vb_refuse(-EOPNOTSUPP, "Crag does not support enhanced connection establishment "
				      "(ECE): connect without it");
}

static int
get_remote_ece(struct rcm_id *id, struct ibv_ece *ece)
{
	(void)id;
	*ece = (struct ibv_ece){0};
	return 0;
}

static int
group_call(struct rcm_id *id, enum crag_op op, struct rcm_group *group)
{
	struct crag_cm_group_request request = {
		.cookie = (uintptr_t)group, .id = id->handle, .send_only = group->send_only};
	int err = encode_address((struct sockaddr *)&group->address, &request.address);

	return err ? -EAFNOSUPPORT : ID_CALL(id, op, VB_REQUEST(request));
}

static int
join(struct rcm_id *id, struct rcm_group *group)
{
	return group_call(id, CRAG_OP_CM_JOIN, group);
}

static int
leave(struct rcm_id *id, struct rcm_group *group)
{
	return group_call(id, CRAG_OP_CM_LEAVE, group);
}

const struct rcm_provider rcm_own = {
	.bind = bind_address,
	.resolve_addr = resolve_addr,
	.resolve_route = resolve_route,
	.listen = start_listening,
	.connect = send_request,
	.accept = send_reply,
	.reject = reject,
	.establish = establish,
	.notify = notify,
	.disconnect = disconnect,
	.qp_attr = qp_attr,
	.set_option = set_option,
	.set_local_ece = set_local_ece,
	.get_remote_ece = get_remote_ece,
	.join = join,
	.leave = leave,
};

static int
open_channel(struct rcm_channel *channel, unsigned int device)
{
	struct crag_handle_reply reply;
	struct crag_call call = {
		.op = CRAG_OP_CM_CREATE_CHANNEL, VB_REPLY(reply), .expected_fds = 1};

	if (channel->feeds[device].handle)
		return 0;

	int err = rcm_session_call(device, &call);

	if (err)
		return err;
	err = rcm_channel_add_feed(channel, device,
				   (struct rcm_feed){reply.handle, call.reply_fds.fd[0]});
	if (err) {
		crag_fds_close(&call.reply_fds);
		rcm_session_destroy(device, CRAG_KIND_CM_CHANNEL, reply.handle);
	}
	return err;
}

int
rcm_own_create(struct rcm_id *id)
{
	struct rcm_channel *channel = rcm_channel(id->rdma.channel);
	int err = open_channel(channel, id->device);
	struct crag_cm_create_request request = {.cookie = (uintptr_t)id,
						 .channel = channel->feeds[id->device].handle,
						 .port_space = id->rdma.ps,
						 .qp_type = id->rdma.qp_type};
	struct crag_handle_reply reply;
	struct crag_call call = {.op = CRAG_OP_CM_CREATE_ID, VB_REQUEST(request), VB_REPLY(reply)};

	err = err ?: rcm_session_call(id->device, &call);
	if (!err)
		id->handle = reply.handle;
	return err;
}

void
rcm_own_destroy(struct rcm_id *id)
{
	uint32_t handle = id->handle;

	id->handle = 0;
	if (!handle)
		return;
	rcm_session_destroy(id->device, CRAG_KIND_CM_ID, handle);
	for (unsigned int i = 0; i < CRAG_MAX_DEVICES; i++)
		if (id->other_listeners[i])
			rcm_session_destroy(i, CRAG_KIND_CM_ID, id->other_listeners[i]);
}

static int
migrate(unsigned int device, uint32_t handle, struct rcm_channel *channel)
{
	int err = open_channel(channel, device);
	struct crag_cm_migrate_request request = {.id = handle,
						  .channel = channel->feeds[device].handle};
	struct crag_call call = {.op = CRAG_OP_CM_MIGRATE, VB_REQUEST(request)};

	return err ?: rcm_session_call(device, &call);
}

int
rcm_own_migrate(struct rcm_id *id, struct rcm_channel *channel)
{
	int err = 0;

	if (!id->handle)
		return 0;
	/* Only this can fail while the daemon lives, so an id moves whole or not at all. */
	for (unsigned int i = 0; i < CRAG_MAX_DEVICES && !err; i++)
		if (id->other_listeners[i])
			err = open_channel(channel, i);
	err = err ?: migrate(id->device, id->handle, channel);
	for (unsigned int i = 0; i < CRAG_MAX_DEVICES && !err; i++)
		if (id->other_listeners[i])
			err = migrate(i, id->other_listeners[i], channel);
	return err;
}

static void
take_param(struct rcm_event *event, const struct crag_cm_event *record, bool is_datagram)
{
	const struct crag_cm_param *param = &record->param;

	if (is_datagram)
		event->rdma.param.ud =
			(struct rdma_ud_param){.ah_attr = vb_ah_attr_decode(&record->ud),
					       .qp_num = param->qpn,
					       .qkey = param->qkey};
	else
		event->rdma.param.conn =
			(struct rdma_conn_param){.responder_resources = param->responder_resources,
						 .initiator_depth = param->initiator_depth,
						 .flow_control = param->flow_control,
						 .retry_count = param->retry_count,
						 .rnr_retry_count = param->rnr_retry_count,
						 .srq = param->srq,
						 .qp_num = param->qpn};
	rcm_event_set_data(event, param->data, param->data_size);
	if (record->type == RDMA_CM_EVENT_MULTICAST_JOIN ||
	    record->type == RDMA_CM_EVENT_MULTICAST_ERROR)
		event->rdma.param.ud.private_data = (void *)(uintptr_t)record->group_cookie;
}

static bool
has_events(const struct rcm_feed *feed)
{
	char byte;
	ssize_t got = feed->handle ? recv(feed->fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) : -1;

	if (!got || (got < 0 && feed->handle && errno == ECONNRESET))
		rcm_session_end();
	return got > 0;
}

static int
fetch(struct rcm_channel *channel, unsigned int device, struct rcm_event *event,
      struct rcm_id *spare)
{
	const struct rcm_feed *feed = &channel->feeds[device];
	struct crag_cm_get_event_request request = {.new_cookie = (uintptr_t)spare,
						    .channel = feed->handle};
	struct crag_cm_event record;
	struct crag_call call = {.op = CRAG_OP_CM_GET_EVENT, VB_REQUEST(request), VB_REPLY(record)};
	int err = has_events(feed) ? rcm_session_call(device, &call) : -EAGAIN;

	if (err)
		return feed->handle ? err : -EAGAIN;

	struct rcm_id *id = (struct rcm_id *)(uintptr_t)record.cookie;

	take_param(event, &record, rcm_id_is_datagram(id));
	if (record.type == RDMA_CM_EVENT_CONNECT_REQUEST) {
		event->rdma.listen_id = &id->rdma;
		id = spare;
		id->provider = &rcm_own;
		id->handle = record.id;
		id->device = device;
	}
	take_info(id, &record.info);
	event->rdma.id = &id->rdma;
	event->rdma.event = record.type;
	event->rdma.status = record.status;
	return 0;
}

/* The devices take turns, so that a busy one holds up no other. */
int
rcm_own_fetch(struct rcm_channel *channel, struct rcm_event *event, struct rcm_id *spare)
{
	int err = -EAGAIN;

	for (unsigned int i = 0; i < CRAG_MAX_DEVICES && err == -EAGAIN; i++)
		err = fetch(channel, channel->turn++ % CRAG_MAX_DEVICES, event, spare);
	return err;
}
