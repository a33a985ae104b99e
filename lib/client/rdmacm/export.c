/* SPDX-License-Identifier: BSD-3-Clause */
/* The exported rdma_* calls: each takes the lock, and turns the result into its own convention. */
#include <pthread.h>

#include <rdma/rdma_verbs.h>

#include "client/base/convention.h"
#include "client/rdmacm/address.h"
#include "client/rdmacm/addrinfo.h"
#include "client/rdmacm/connection.h"
#include "client/rdmacm/devices.h"
#include "client/rdmacm/endpoint.h"
#include "client/rdmacm/foreign.h"
#include "client/rdmacm/lock.h"
#include "client/rdmacm/multicast.h"
#include "client/rdmacm/qp.h"
#include "client/rdmacm/rsocket.h"

/* Returns from the export with the stock library's answer, if that library is the caller. */
#define PASS_BACK(name, ...)                                                                       \
	do {                                                                                       \
		if (rcm_in_stock)                                                                  \
			return VB_STOCK(name)(__VA_ARGS__);                                        \
	} while (0)

static int
unlock_with(int err)
{
	rcm_unlock();
	return vb_as_minus_one(err);
}

#define LOCKED(call) (rcm_lock(), unlock_with(call))

/* For the calls that are the provider's alone. */
#define PROVIDER(id, call, ...) LOCKED(rcm_id(id)->provider->call(rcm_id(id), ##__VA_ARGS__))

struct rdma_event_channel *
rdma_create_event_channel(void)
{
	struct rdma_event_channel *channel = NULL;

	PASS_BACK(rdma_create_event_channel);
	LOCKED(rcm_channel_create(false, &channel));
	return channel;
}

void
rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
	PASS_BACK(rdma_destroy_event_channel, channel);
	rcm_lock();
	if (channel)
		rcm_channel_destroy(rcm_channel(channel));
	rcm_unlock();
}

int
rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
	int result;

	PASS_BACK(rdma_get_cm_event, channel, event);
	if (!channel)
		return vb_as_minus_one(-EINVAL);
	/* Before the lock, which the thread that destroys the channel may get first. */
	rcm_channel_hold(rcm_channel(channel));
	pthread_cleanup_push(rcm_channel_release, rcm_channel(channel));

	bool promised = rcm_channel_promise(rcm_channel(channel));

	rcm_lock();
	if (promised)
		rcm_channel_redeem(rcm_channel(channel));
	result = unlock_with(rcm_event_get(rcm_channel(channel), event));
	pthread_cleanup_pop(1);
	return result;
}

int
rdma_ack_cm_event(struct rdma_cm_event *event)
{
	PASS_BACK(rdma_ack_cm_event, event);
	return LOCKED(rcm_event_ack(event));
}

const char *
rdma_event_str(enum rdma_cm_event_type event)
{
	return rcm_event_name(event);
}

int
rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
	       enum rdma_port_space ps)
{
	PASS_BACK(rdma_create_id, channel, id, context, ps);
	rcm_id_was_asked_for = true;
	return LOCKED(rcm_id_create(rcm_channel(channel), context, ps, rcm_qp_type_of(ps), id));
}

int
rdma_destroy_id(struct rdma_cm_id *id)
{
	PASS_BACK(rdma_destroy_id, id);
	return LOCKED(rcm_id_destroy(rcm_id(id)));
}

int
rdma_migrate_id(struct rdma_cm_id *id, struct rdma_event_channel *channel)
{
	PASS_BACK(rdma_migrate_id, id, channel);
	return LOCKED(rcm_id_migrate(rcm_id(id), rcm_channel(channel)));
}

int
rdma_set_option(struct rdma_cm_id *id, int level, int optname, void *optval, size_t optlen)
{
	struct rcm_option option = {level, optname, optval, optlen};

	PASS_BACK(rdma_set_option, id, level, optname, optval, optlen);
	return LOCKED(rcm_set_option(rcm_id(id), &option));
}

int
rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
	PASS_BACK(rdma_bind_addr, id, addr);
	return LOCKED(rcm_bind(rcm_id(id), addr));
}

int
rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr, struct sockaddr *dst_addr,
		  int timeout_ms)
{
	PASS_BACK(rdma_resolve_addr, id, src_addr, dst_addr, timeout_ms);
	return LOCKED(rcm_resolve_addr(rcm_id(id), src_addr, dst_addr, timeout_ms));
}

int
rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
	PASS_BACK(rdma_resolve_route, id, timeout_ms);
	return LOCKED(rcm_resolve_route(rcm_id(id), timeout_ms));
}

__be16
rdma_get_src_port(struct rdma_cm_id *id)
{
	return rcm_address_port(rdma_get_local_addr(id));
}

__be16
rdma_get_dst_port(struct rdma_cm_id *id)
{
	return rcm_address_port(rdma_get_peer_addr(id));
}

int
rdma_listen(struct rdma_cm_id *id, int backlog)
{
	PASS_BACK(rdma_listen, id, backlog);
	return LOCKED(rcm_listen(rcm_id(id), backlog));
}

int
rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	PASS_BACK(rdma_connect, id, conn_param);
	return LOCKED(rcm_connect(rcm_id(id), conn_param));
}

int
rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	PASS_BACK(rdma_accept, id, conn_param);
	return LOCKED(rcm_accept(rcm_id(id), conn_param));
}

int
rdma_reject(struct rdma_cm_id *id, const void *private_data, uint8_t private_data_len)
{
	PASS_BACK(rdma_reject, id, private_data, private_data_len);
	return PROVIDER(id, reject, private_data, private_data_len, false);
}

int
rdma_reject_ece(struct rdma_cm_id *id, const void *private_data, uint8_t private_data_len)
{
	PASS_BACK(rdma_reject_ece, id, private_data, private_data_len);
	return PROVIDER(id, reject, private_data, private_data_len, true);
}

int
rdma_establish(struct rdma_cm_id *id)
{
	PASS_BACK(rdma_establish, id);
	return LOCKED(rcm_establish(rcm_id(id)));
}

int
rdma_disconnect(struct rdma_cm_id *id)
{
	PASS_BACK(rdma_disconnect, id);
	return LOCKED(rcm_disconnect(rcm_id(id)));
}

int
rdma_notify(struct rdma_cm_id *id, enum ibv_event_type event)
{
	PASS_BACK(rdma_notify, id, event);
	return PROVIDER(id, notify, event);
}

int
rdma_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *qp_attr, int *qp_attr_mask)
{
	PASS_BACK(rdma_init_qp_attr, id, qp_attr, qp_attr_mask);
	return PROVIDER(id, qp_attr, qp_attr, qp_attr_mask);
}

int
rdma_set_local_ece(struct rdma_cm_id *id, struct ibv_ece *ece)
{
	PASS_BACK(rdma_set_local_ece, id, ece);
	return id && ece ? PROVIDER(id, set_local_ece, ece) : vb_as_minus_one(-EINVAL);
}

int
rdma_get_remote_ece(struct rdma_cm_id *id, struct ibv_ece *ece)
{
	PASS_BACK(rdma_get_remote_ece, id, ece);
	return id && ece ? PROVIDER(id, get_remote_ece, ece) : vb_as_minus_one(-EINVAL);
}

int
rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	PASS_BACK(rdma_create_qp, id, pd, qp_init_attr);
	return LOCKED(rcm_qp_create(rcm_id(id), pd, qp_init_attr));
}

int
rdma_create_qp_ex(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *qp_init_attr)
{
	PASS_BACK(rdma_create_qp_ex, id, qp_init_attr);
	return LOCKED(rcm_qp_create_ex(rcm_id(id), qp_init_attr));
}

void
rdma_destroy_qp(struct rdma_cm_id *id)
{
	PASS_BACK(rdma_destroy_qp, id);
	LOCKED(rcm_qp_destroy(rcm_id(id)));
}

int
rdma_create_srq(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	PASS_BACK(rdma_create_srq, id, pd, attr);
	return LOCKED(rcm_srq_create(rcm_id(id), pd, attr));
}

int
rdma_create_srq_ex(struct rdma_cm_id *id, struct ibv_srq_init_attr_ex *attr)
{
	PASS_BACK(rdma_create_srq_ex, id, attr);
	return LOCKED(rcm_srq_create_ex(rcm_id(id), attr));
}

void
rdma_destroy_srq(struct rdma_cm_id *id)
{
	PASS_BACK(rdma_destroy_srq, id);
	LOCKED(rcm_srq_destroy(rcm_id(id)));
}

int
rdma_join_multicast(struct rdma_cm_id *id, struct sockaddr *addr, void *context)
{
	struct rdma_cm_join_mc_attr_ex attr = {.comp_mask = RDMA_CM_JOIN_MC_ATTR_ADDRESS |
							    RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS,
					       .join_flags = RDMA_MC_JOIN_FLAG_FULLMEMBER,
					       .addr = addr};

	PASS_BACK(rdma_join_multicast, id, addr, context);
	return LOCKED(rcm_multicast_join(rcm_id(id), &attr, context));
}

int
rdma_join_multicast_ex(struct rdma_cm_id *id, struct rdma_cm_join_mc_attr_ex *mc_join_attr,
		       void *context)
{
	PASS_BACK(rdma_join_multicast_ex, id, mc_join_attr, context);
	return LOCKED(rcm_multicast_join(rcm_id(id), mc_join_attr, context));
}

int
rdma_leave_multicast(struct rdma_cm_id *id, struct sockaddr *addr)
{
	PASS_BACK(rdma_leave_multicast, id, addr);
	return LOCKED(rcm_multicast_leave(rcm_id(id), addr));
}

int
rdma_create_ep(struct rdma_cm_id **id, struct rdma_addrinfo *res, struct ibv_pd *pd,
	       struct ibv_qp_init_attr *qp_init_attr)
{
	PASS_BACK(rdma_create_ep, id, res, pd, qp_init_attr);
	return LOCKED(rcm_endpoint_create(res, pd, qp_init_attr, id));
}

void
rdma_destroy_ep(struct rdma_cm_id *id)
{
	PASS_BACK(rdma_destroy_ep, id);
	LOCKED(rcm_endpoint_destroy(rcm_id(id)));
}

int
rdma_get_request(struct rdma_cm_id *listen, struct rdma_cm_id **id)
{
	PASS_BACK(rdma_get_request, listen, id);
	return LOCKED(rcm_endpoint_get_request(rcm_id(listen), id));
}

int
rdma_getaddrinfo(const char *node, const char *service, const struct rdma_addrinfo *hints,
		 struct rdma_addrinfo **res)
{
	PASS_BACK(rdma_getaddrinfo, node, service, hints, res);
	return rcm_addrinfo_get(node, service, hints, res);
}

void
rdma_freeaddrinfo(struct rdma_addrinfo *res)
{
	rcm_addrinfo_free(res);
}

struct ibv_context **
rdma_get_devices(int *num_devices)
{
	struct ibv_context **list = NULL;

	PASS_BACK(rdma_get_devices, num_devices);
	LOCKED(rcm_devices_get(num_devices, &list));
	return list;
}

void
rdma_free_devices(struct ibv_context **list)
{
	PASS_BACK(rdma_free_devices, list);
	LOCKED(rcm_devices_free(list));
}

/* Those of rdma-core 60, which the headers that Crag is built with may not declare. */
int rcm_write_cm_event(struct rdma_cm_id *id, int event, int status,
		       uint64_t arg) __asm__("rdma_write_cm_event");
int rcm_resolve_addrinfo(struct rdma_cm_id *id, const char *node, const char *service,
			 const struct rdma_addrinfo *hints) __asm__("rdma_resolve_addrinfo");
int rcm_query_addrinfo(struct rdma_cm_id *id,
		       struct rdma_addrinfo **info) __asm__("rdma_query_addrinfo");

int
rcm_write_cm_event(struct rdma_cm_id *id, int event, int status, uint64_t arg)
{
	return LOCKED(event == RCM_EVENT_USER ? rcm_event_post(rcm_id(id), event, status, arg)
					      : -EINVAL);
}

int
rcm_resolve_addrinfo(struct rdma_cm_id *id, const char *node, const char *service,
		     const struct rdma_addrinfo *hints)
{
	return LOCKED(rcm_addrinfo_resolve(rcm_id(id), node, service, hints));
}

int
rcm_query_addrinfo(struct rdma_cm_id *id, struct rdma_addrinfo **info)
{
	return LOCKED(rcm_addrinfo_take(rcm_id(id), info));
}
