/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives the connection manager the daemon's clock, addresses and QPs, and runs it. */
#include "daemon/cm/manager.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "daemon/session/process.h"

#define NS_PER_SECOND 1000000000
/* So that a flood of them does not keep the control thread from its clients. */
#define MADS_A_STEP 32
/* A daemon that ends sends a DREQ this often, this far apart. */
#define DREQ_TRIES 5
#define DREQ_INTERVAL_NS 200000000

static struct crag_device *
device_of(struct crag_cm_host *host)
{
	return crag_manager_of(host)->device;
}

static uint64_t
now(struct crag_cm_host *host)
{
	(void)host;
	return crag_clock_ns(CLOCK_MONOTONIC);
}

static void
wake_at(struct crag_cm_host *host, uint64_t ns)
{
	const struct itimerspec when = {.it_value = {ns / NS_PER_SECOND, ns % NS_PER_SECOND}};

	timerfd_settime(crag_manager_of(host)->timer.fd, TFD_TIMER_ABSTIME, &when, NULL);
}

static uint32_t
draw(struct crag_cm_host *host)
{
	(void)host;
	return crag_random();
}

static unsigned int
mtu(struct crag_cm_host *host)
{
	return device_of(host)->shared.mtu;
}

static const struct crag_net_gid *
gid(struct crag_cm_host *host, unsigned int index)
{
	return crag_net_gid(device_of(host)->net, index);
}

static int
source_for(struct crag_cm_host *host, const struct crag_gid *destination, bool roce_v1)
{
	return crag_net_source_for(device_of(host)->net, destination, roce_v1);
}

static int
hop_get(struct crag_cm_host *host, unsigned int index, const struct crag_gid *destination,
	struct crag_hop **hop)
{
	return crag_net_hop_get(device_of(host)->net, index, destination, hop);
}

static void
hop_put(struct crag_cm_host *host, struct crag_hop *hop)
{
	crag_net_hop_put(device_of(host)->net, hop);
}

static int
join(struct crag_cm_host *host, unsigned int ifindex, const struct crag_gid *group)
{
	(void)host;
	return crag_net_join_on(ifindex, group);
}

static void
leave(struct crag_cm_host *host, int membership)
{
	(void)host;
	close(membership);
}

static void
classify(struct crag_cm_host *host, uint64_t service_id, struct crag_cm_path *path)
{
	const struct crag_qos_class *class =
		crag_qos_match(&device_of(host)->config.qos, service_id);

	if (class)
		path->sl = class->sl;
	if (class && class->dscp)
		path->traffic_class = class->dscp << 2;
}

/* Watching another user's QP would tell nothing: only its own peer's number establishes an id. */
static void
adopt(struct crag_cm_host *host, void *owner, uint32_t qpn, uint64_t service_id, bool watch)
{
	struct crag_device *device = device_of(host);
	struct crag_held_qp *held = crag_table_find(&device->shared.qps, qpn);
	const struct crag_client *client = owner;

	crag_qp_apply_service(device, client->uid, qpn,
			      crag_qos_match(&device->config.qos, service_id));
	if (held && watch)
		held->qp.awaited = true;
}

static int
extend(struct crag_cm_host *host, void *owner, uint32_t qpn, uint32_t extensions)
{
	const struct crag_client *client = owner;
	struct crag_held_qp *held = crag_qp_find_of_user(device_of(host), client->uid, qpn);

	return held ? crag_extend(device_of(host), &held->qp, extensions) : -ENOENT;
}

static bool
may_bind_low_port(struct crag_cm_host *host, void *client)
{
	(void)host;
	return crag_process_capable(client, CAP_NET_BIND_SERVICE);
}

static bool
hold_request(struct crag_cm_host *host, void *owner)
{
	(void)host;
	return crag_account_take(((struct crag_client *)owner)->account, CRAG_QUOTA_CM_REQUESTS, 1);
}

static void
release_request(struct crag_cm_host *host, void *owner)
{
	(void)host;
	crag_account_give(((struct crag_client *)owner)->account, CRAG_QUOTA_CM_REQUESTS, 1);
}

static bool
hold_port(struct crag_cm_host *host, void *owner)
{
	(void)host;
	return crag_account_take(((struct crag_client *)owner)->account, CRAG_QUOTA_CM_PORTS, 1);
}

static void
release_port(struct crag_cm_host *host, void *owner)
{
	(void)host;
	crag_account_give(((struct crag_client *)owner)->account, CRAG_QUOTA_CM_PORTS, 1);
}

static void
failed(struct crag_cm_host *host, void *owner, const struct crag_gid *peer, const char *reason)
{
	const struct crag_client *client = owner;
	const struct crag_failure *failure = crag_failure_keep(client, 0, peer, reason);

	(void)host;
	crag_log_within(&client->account->log, "%s (pid %d) cannot reach %s: %s", client->name,
			client->pid, failure->peer, reason);
}

static void
on_timer(struct crag_source *source)
{
	uint64_t expiries;

	if (read(source->fd, &expiries, sizeof(expiries)) > 0)
		crag_cm_run_timers(CRAG_CONTAINER(source, struct crag_manager, timer)->cm);
}

static bool
is_a_modules(struct crag_device *device, const struct crag_cm_datagram *datagram)
{
	CRAG_MODULE_FOREACH(module, device)
		if (module->takes_mad && module->takes_mad(device, datagram))
			return true;
	return false;
}

static void
on_mads(struct crag_source *source)
{
	struct crag_manager *manager = CRAG_CONTAINER(source, struct crag_manager, mads);
	struct crag_cm_datagram datagram;

	for (int n = 0;
	     n < MADS_A_STEP && crag_engines_next_mad(manager->device->engines, &datagram); n++)
		if (!is_a_modules(manager->device, &datagram))
			crag_cm_receive(manager->cm, &datagram);
}

static int
open_manager(struct crag_device *device)
{
	struct crag_manager *manager = device->manager = calloc(1, sizeof(*manager));

	if (!manager)
		return -ENOMEM;
	manager->host = (struct crag_cm_host){
		.guid = crag_link_guid(device),
		.counters = crag_engines_control_counters(device->engines),
		.now = now,
		.wake_at = wake_at,
		.random = draw,
		.mtu = mtu,
		.send = crag_manager_send,
		.gid = gid,
		.source_for = source_for,
		.hop_get = hop_get,
		.hop_put = hop_put,
		.join = join,
		.leave = leave,
		.classify = classify,
		.adopt = adopt,
		.extensions = CRAG_QP_EXTENSIONS,
		.extend = extend,
		.may_bind_low_port = may_bind_low_port,
		.hold_request = hold_request,
		.release_request = release_request,
		.hold_port = hold_port,
		.release_port = release_port,
		.failed = failed,
	};
	manager->device = device;
	TAILQ_INIT(&manager->held);
	manager->cm = crag_cm_create(&manager->host);
	if (!manager->cm)
		return -ENOMEM;
	return crag_source_open(device->loop, &manager->timer,
				timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
				on_timer)
		       ?: crag_source_open(
				  device->loop, &manager->mads,
				  fcntl(crag_engines_mad_fd(device->engines), F_DUPFD_CLOEXEC, 0),
				  on_mads);
}

/* The daemon's tick ends every step in time. */
void
crag_manager_disconnect_all(struct crag_device *device)
{
	struct crag_manager *manager = device->manager;

	for (int sent = 1; crag_cm_is_disconnecting(manager->cm); sent++) {
		uint64_t until = now(&manager->host) + DREQ_INTERVAL_NS;

		while (crag_cm_is_disconnecting(manager->cm) && now(&manager->host) < until)
			crag_loop_step(device->loop);
		if (sent == DREQ_TRIES)
			return;
		crag_cm_repeat_dreqs(manager->cm);
	}
}

static void
close_manager(struct crag_device *device)
{
	struct crag_manager *manager = device->manager;

	if (!manager)
		return;
	crag_manager_release_held(manager, true);
	crag_source_close(device->loop, &manager->timer);
	crag_source_close(device->loop, &manager->mads);
	if (manager->cm)
		crag_cm_destroy(manager->cm);
	free(manager);
}

static void
follow_link(struct crag_device *device, unsigned int changes)
{
	if (changes & CRAG_NET_GIDS_CHANGED)
		crag_cm_gids_changed(device->manager->cm);
	crag_cm_hops_changed(device->manager->cm);
	crag_manager_release_held(device->manager, false);
}

/* Any user may connect in the name of a number that no QP has. */
static bool
reserves_qpn(struct crag_device *device, uint32_t qpn)
{
	return crag_cm_has_named(device->manager->cm, qpn);
}

static void
heard(struct crag_device *device, const struct crag_held_qp *held)
{
	crag_cm_heard(device->manager->cm, held->qp.entry.number, held->peer_qpn);
}

static CRAG_LAYOUT_IN_PARTS(crag_manager, "host device cm timer mads",
			    CRAG_LINK(crag_manager, held), CRAG_VALUE(crag_manager, held_count));

static void
carry(struct crag_image *image, struct crag_device *device)
{
	crag_carry_at(image, &crag_manager_layout, device->manager);
	crag_manager_carry_held(image, device->manager);
	crag_cm_carry(image, device->manager->cm);
}

const struct crag_module crag_cm_module = {
	.operations =
		{
			[CRAG_OP_CM_CREATE_CHANNEL] = {crag_on_cm_create_channel,
						       CRAG_REPLY(handle_reply),
						       .without_context = true},
			[CRAG_OP_CM_CREATE_ID] = {crag_on_cm_create_id, CRAG_REPLY(handle_reply),
						  .without_context = true},
			[CRAG_OP_CM_BIND] = {crag_on_cm_call, CRAG_REPLY(cm_info),
					     .without_context = true},
			[CRAG_OP_CM_RESOLVE_ADDR] = {crag_on_cm_call, CRAG_REPLY(cm_info),
						     .without_context = true},
			[CRAG_OP_CM_RESOLVE_ROUTE] = {crag_on_cm_call, .without_context = true},
			[CRAG_OP_CM_QUERY] = {crag_on_cm_call, CRAG_REPLY(cm_info),
					      .without_context = true},
			[CRAG_OP_CM_LISTEN] = {crag_on_cm_call, CRAG_REPLY(cm_info),
					       .without_context = true},
			[CRAG_OP_CM_CONNECT] = {crag_on_cm_call, .without_context = true},
			[CRAG_OP_CM_ACCEPT] = {crag_on_cm_call, .without_context = true},
			[CRAG_OP_CM_REJECT] = {crag_on_cm_call, .without_context = true},
			[CRAG_OP_CM_ESTABLISH] = {crag_on_cm_call, .without_context = true},
			[CRAG_OP_CM_NOTIFY] = {crag_on_cm_call, .without_context = true},
			[CRAG_OP_CM_DISCONNECT] = {crag_on_cm_call, .without_context = true},
			[CRAG_OP_CM_QP_ATTR] = {crag_on_cm_call, CRAG_REPLY(cm_qp_attr_reply),
						.without_context = true},
			[CRAG_OP_CM_SET_OPTION] = {crag_on_cm_call, .without_context = true},
			[CRAG_OP_CM_MIGRATE] = {crag_on_cm_migrate, .without_context = true},
			[CRAG_OP_CM_JOIN] = {crag_on_cm_call, .without_context = true},
			[CRAG_OP_CM_LEAVE] = {crag_on_cm_call, .without_context = true},
			[CRAG_OP_CM_GET_EVENT] = {crag_on_cm_get_event, CRAG_REPLY(cm_event),
						  .without_context = true},
		},
	.types =
		{
			[CRAG_KIND_CM_CHANNEL] = &crag_cm_channel_type,
			[CRAG_KIND_CM_ID] = &crag_cm_id_type,
		},
	.open = open_manager,
	.close = close_manager,
	.carry = carry,
	.link_changed = follow_link,
	.delays_reply = crag_manager_settle,
	.reserves_qpn = reserves_qpn,
	.qp_heard = heard,
};
