/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/rdmacm/foreign.h"

#include <fcntl.h>

#include "client/base/log.h"
#include "client/rdmacm/multicast.h"
#include "client/rdmacm/session.h"

_Thread_local bool rcm_in_stock;

static void
mirror(struct rcm_id *id)
{
	const struct rdma_cm_id *stock = id->stock;

	if (id->provider != &rcm_foreign)
		return;
	id->rdma.route = stock->route;
	if (!id->rdma.verbs) {
		id->rdma.verbs = stock->verbs;
		id->rdma.pd = stock->pd;
	}
	id->rdma.port_num = stock->port_num;
}

static int
mirror_after(struct rcm_id *id, int failed)
{
	if (failed)
		return -errno;
	mirror(id);
	return 0;
}

#define PASS(id, name, ...)                                                                        \
	((id)->stock ? mirror_after(id, RCM_STOCK(name, (id)->stock, ##__VA_ARGS__)) : -ENODEV)

static int
bind_address(struct rcm_id *id, struct sockaddr *address)
{
	return PASS(id, rdma_bind_addr, address);
}

static int
resolve_addr(struct rcm_id *id, struct sockaddr *source, struct sockaddr *destination,
	     int timeout_ms)
{
	return PASS(id, rdma_resolve_addr, source, destination, timeout_ms);
}

static int
resolve_route(struct rcm_id *id, int timeout_ms)
{
	return PASS(id, rdma_resolve_route, timeout_ms);
}

static int
start_listening(struct rcm_id *id, int backlog)
{
	return PASS(id, rdma_listen, backlog);
}

static int
send_request(struct rcm_id *id, struct rdma_conn_param *param)
{
	return PASS(id, rdma_connect, param);
}

static int
send_reply(struct rcm_id *id, struct rdma_conn_param *param)
{
	return PASS(id, rdma_accept, param);
}

static int
reject(struct rcm_id *id, const void *data, uint8_t size, bool for_ece)
{
	return for_ece ? PASS(id, rdma_reject_ece, data, size) : PASS(id, rdma_reject, data, size);
}

static int
establish(struct rcm_id *id)
{
	return PASS(id, rdma_establish);
}

static int
notify(struct rcm_id *id, enum ibv_event_type event)
{
	return PASS(id, rdma_notify, event);
}

static int
disconnect(struct rcm_id *id)
{
	return PASS(id, rdma_disconnect);
}

static int
qp_attr(struct rcm_id *id, struct ibv_qp_attr *attr, int *mask)
{
	return PASS(id, rdma_init_qp_attr, attr, mask);
}

static int
set_option(struct rcm_id *id, const struct rcm_option *option)
{
	return PASS(id, rdma_set_option, option->level, option->name, option->value, option->size);
}

static int
set_local_ece(struct rcm_id *id, struct ibv_ece *ece)
{
	return PASS(id, rdma_set_local_ece, ece);
}

static int
get_remote_ece(struct rcm_id *id, struct ibv_ece *ece)
{
	return PASS(id, rdma_get_remote_ece, ece);
}

static int
join(struct rcm_id *id, struct rcm_group *group)
{
	struct rdma_cm_join_mc_attr_ex attr = {
		.comp_mask = RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS,
		.join_flags = group->send_only ? RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER
					       : RDMA_MC_JOIN_FLAG_FULLMEMBER,
		.addr = (struct sockaddr *)&group->address};

	return PASS(id, rdma_join_multicast_ex, &attr, group);
}

static int
leave(struct rcm_id *id, struct rcm_group *group)
{
	return PASS(id, rdma_leave_multicast, (struct sockaddr *)&group->address);
}

const struct rcm_provider rcm_foreign = {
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

bool
rcm_foreign_available(void)
{
	return rcm_other_devices_exist() && VB_STOCK(rdma_create_id);
}

void
rcm_foreign_close_channel(struct rcm_channel *channel)
{
	if (channel->stock)
		RCM_STOCK(rdma_destroy_event_channel, channel->stock);
	channel->stock = NULL;
}

static int
open_channel(struct rcm_channel *channel)
{
	if (channel->stock)
		return 0;
	if (!rcm_foreign_available())
		return -ENODEV;
	channel->stock = RCM_STOCK(rdma_create_event_channel);
	if (!channel->stock)
		return -ENODEV;

	int fd = channel->stock->fd;
	int err = fcntl(fd, F_SETFL, O_NONBLOCK) ? -errno : rcm_channel_watch(channel, fd);

	if (err)
		rcm_foreign_close_channel(channel);
	return err;
}

int
rcm_foreign_create(struct rcm_id *id)
{
	struct rcm_channel *channel = rcm_channel(id->rdma.channel);
	int err = channel ? open_channel(channel) : -ENODEV;

	if (err)
		return err;
	if (RCM_STOCK(rdma_create_id, channel->stock, &id->stock, id, id->rdma.ps))
		return -errno;
	for (int name = 0; name < RCM_ID_OPTIONS && !err; name++) {
		struct rcm_saved_option *saved = &id->options[name];

		if (saved->size)
			err = set_option(id, &(struct rcm_option){RDMA_OPTION_ID, name,
								  &saved->value, saved->size});
	}
	if (err)
		rcm_foreign_destroy(id);
	return err;
}

void
rcm_foreign_destroy(struct rcm_id *id)
{
	if (!id->stock)
		return;
	RCM_STOCK(rdma_destroy_id, id->stock);
	id->stock = NULL;
}

int
rcm_foreign_migrate(struct rcm_id *id, struct rcm_channel *channel)
{
	if (!id->stock)
		return 0;

	int err = open_channel(channel) ?: PASS(id, rdma_migrate_id, channel->stock);

	/* Linux moves the id's waiting events without waking those who poll for them. */
	return err ?: rcm_channel_watch(channel, channel->stock->fd);
}

/* The stock event is acknowledged at once, so that no call on its id ever waits for the program. */
int
rcm_foreign_fetch(struct rcm_channel *channel, struct rcm_event *event, struct rcm_id *spare)
{
	struct rdma_cm_event *stock;

	if (!channel->stock)
		return -EAGAIN;
	if (RCM_STOCK(rdma_get_cm_event, channel->stock, &stock))
		return -errno;

	struct rcm_id *id = stock->id->context;

	event->rdma = *stock;
	if (stock->param.conn.private_data_len)
		rcm_event_set_data(event, stock->param.conn.private_data,
				   stock->param.conn.private_data_len);
	if (stock->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		event->rdma.listen_id = &((struct rcm_id *)stock->listen_id->context)->rdma;
		id = spare;
		id->provider = &rcm_foreign;
		id->stock = stock->id;
		id->stock->context = id;
	}
	mirror(id);
	event->rdma.id = &id->rdma;
	RCM_STOCK(rdma_ack_cm_event, stock);
	return 0;
}
