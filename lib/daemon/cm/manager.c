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
#define FAREWELLS 5
#define FAREWELL_NS 200000000

static struct crag_daemon *
daemon_of(struct crag_cm_host *host)
{
	return crag_manager_of(host)->daemon;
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
	return daemon_of(host)->shared.mtu;
}

static const struct crag_net_gid *
gid(struct crag_cm_host *host, unsigned int index)
{
	return crag_net_gid(daemon_of(host)->net, index);
}

static int
source_for(struct crag_cm_host *host, const struct crag_gid *destination, bool roce_v1)
{
	return crag_net_source_for(daemon_of(host)->net, destination, roce_v1);
}

static int
hop_get(struct crag_cm_host *host, unsigned int index, const struct crag_gid *destination,
	struct crag_hop **hop)
{
	return crag_net_hop_get(daemon_of(host)->net, index, destination, hop);
}

static void
hop_put(struct crag_cm_host *host, struct crag_hop *hop)
{
	crag_net_hop_put(daemon_of(host)->net, hop);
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
		crag_qos_match(&daemon_of(host)->config.qos, service_id);

	if (class)
		path->sl = class->sl;
	if (class && class->dscp)
		path->traffic_class = class->dscp << 2;
}

/* Watching another user's QP would tell nothing: only its own peer's number establishes an id. */
static void
adopt(struct crag_cm_host *host, void *owner, uint32_t qpn, uint64_t service_id, bool watch)
{
	struct crag_daemon *daemon = daemon_of(host);
	struct crag_held_qp *held = crag_table_find(&daemon->shared.qps, qpn);
	const struct crag_client *client = owner;

	crag_qp_apply_service(daemon, client->uid, qpn,
			      crag_qos_match(&daemon->config.qos, service_id));
	if (held && watch)
		held->qp.awaited = true;
}

static int
extend(struct crag_cm_host *host, void *owner, uint32_t qpn, uint32_t extensions)
{
	const struct crag_client *client = owner;
	struct crag_held_qp *held = crag_qp_find_of_user(daemon_of(host), client->uid, qpn);

	return held ? crag_extend(daemon_of(host), &held->qp, extensions) : -ENOENT;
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

static void
on_mads(struct crag_source *source)
{
	struct crag_manager *manager = CRAG_CONTAINER(source, struct crag_manager, mads);
	struct crag_cm_datagram datagram;

	for (int n = 0;
	     n < MADS_A_STEP && crag_engines_next_mad(manager->daemon->engines, &datagram); n++)
		crag_cm_receive(manager->cm, &datagram);
}

int
crag_manager_open(struct crag_daemon *daemon)
{
	struct crag_manager *manager = daemon->manager = calloc(1, sizeof(*manager));

	if (!manager)
		return -ENOMEM;
	manager->host = (struct crag_cm_host){
		.guid = crag_link_guid(daemon),
		.counters = crag_engines_control_counters(daemon->engines),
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
	manager->daemon = daemon;
	TAILQ_INIT(&manager->held);
	manager->cm = crag_cm_create(&manager->host);
	if (!manager->cm)
		return -ENOMEM;
	return crag_source_open(daemon->loop, &manager->timer,
				timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
				on_timer)
		       ?: crag_source_open(
				  daemon->loop, &manager->mads,
				  fcntl(crag_engines_mad_fd(daemon->engines), F_DUPFD_CLOEXEC, 0),
				  on_mads);
}

/* The daemon's tick ends every step in time. */
void
crag_manager_part(struct crag_daemon *daemon)
{
	struct crag_manager *manager = daemon->manager;

	for (int sent = 1; crag_cm_is_parting(manager->cm); sent++) {
		uint64_t until = now(&manager->host) + FAREWELL_NS;

		while (crag_cm_is_parting(manager->cm) && now(&manager->host) < until)
			crag_loop_step(daemon->loop);
		if (sent == FAREWELLS)
			return;
		crag_cm_repeat_farewells(manager->cm);
	}
}

void
crag_manager_close(struct crag_daemon *daemon)
{
	struct crag_manager *manager = daemon->manager;

	if (!manager)
		return;
	crag_manager_release_held(manager, true);
	crag_source_close(daemon->loop, &manager->timer);
	crag_source_close(daemon->loop, &manager->mads);
	if (manager->cm)
		crag_cm_destroy(manager->cm);
	free(manager);
}

void
crag_manager_follow_net(struct crag_daemon *daemon, unsigned int net_changes)
{
	if (net_changes & CRAG_NET_GIDS_CHANGED)
		crag_cm_gids_changed(daemon->manager->cm);
	crag_cm_hops_changed(daemon->manager->cm);
	crag_manager_release_held(daemon->manager, false);
}

void
crag_manager_heard(struct crag_daemon *daemon, uint32_t qpn, uint32_t peer_qpn)
{
	crag_cm_heard(daemon->manager->cm, qpn, peer_qpn);
}
