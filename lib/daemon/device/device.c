/* SPDX-License-Identifier: BSD-3-Clause */
/* Puts the device together, and runs its threads. */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <rte_common.h>

#include "daemon/device/device.h"

/* How often the port is asked about its link. */
#define TICK_NS 100000000

#define DAEMON_OF(source, member) CRAG_CONTAINER(source, struct crag_daemon, member)

/* The signal is left pending, so that every device's thread sees it. */
static void
on_signal(struct crag_source *source)
{
	DAEMON_OF(source, signals)->stopping = true;
}

static void
on_stop(struct crag_source *source)
{
	DAEMON_OF(source, stop)->stopping = true;
}

static void
on_tick(struct crag_source *source)
{
	struct crag_daemon *daemon = DAEMON_OF(source, tick);
	eventfd_t ticks;

	eventfd_read(source->fd, &ticks);
	crag_link_refresh(daemon, 0);
	crag_accounts_collect(&daemon->accounts);
	crag_accounts_tidy(&daemon->accounts, false);
	crag_reclaim(daemon);
	crag_source_want(daemon->loop, &daemon->listener, EPOLLIN);
}

static void
on_net_event(struct crag_source *source)
{
	crag_link_catch_up(DAEMON_OF(source, net_events));
}

static void
on_engine_event(struct crag_source *source)
{
	eventfd_t count;

	eventfd_read(source->fd, &count);
	crag_events_deliver(DAEMON_OF(source, engine_events));
}

static void
on_helper_event(struct crag_source *source)
{
	eventfd_t count;

	eventfd_read(source->fd, &count);
	crag_accounts_collect(&DAEMON_OF(source, helper_events)->accounts);
}

/*
 * Makes the page's word a robust futex of this thread, which the kernel marks however the daemon
 * ends. A pthread mutex would do the same, but would show the daemon's addresses to every client.
 */
static void
claim_page(struct crag_daemon *daemon)
{
	struct robust_list_head *head = &daemon->robust_head;
	struct robust_list *entry = &daemon->robust_entry;

	head->list.next = entry;
	entry->next = &head->list;
	head->futex_offset = (long)((uintptr_t)&daemon->page->owner - (uintptr_t)entry);
	daemon->page->owner = gettid();
	syscall(SYS_set_robust_list, head, sizeof(*head));
}

static void *
run_control(void *argument)
{
	struct crag_daemon *daemon = argument;

	crag_thread_step_aside("crag-control");
	claim_page(daemon);
	crag_link_refresh(daemon, CRAG_NET_GIDS_CHANGED);
	while (!daemon->stopping)
		crag_loop_step(daemon->loop);
	crag_listener_close(daemon);
	while (!LIST_EMPTY(&daemon->clients))
		crag_client_end(LIST_FIRST(&daemon->clients));
	/* Pollers need not wait for the end of this thread, and neither signal may wake it again.
	 */
	daemon->page->owner |= FUTEX_OWNER_DIED;
	crag_source_want(daemon->loop, &daemon->signals, 0);
	crag_source_want(daemon->loop, &daemon->stop, 0);
	crag_manager_part(daemon);
	crag_engines_flush(daemon->engines);
	crag_engines_stop(daemon->engines);
	return NULL;
}

static void *
run_tap(void *engines)
{
	crag_thread_step_aside("crag-tap");
	crag_engines_serve_tap(engines);
	return NULL;
}

int
crag_device_start(struct crag_daemon *daemon)
{
	int err = pthread_create(&daemon->threads[0], NULL, run_tap, daemon->engines);

	daemon->thread_count += !err;
	err = err ?: pthread_create(&daemon->threads[1], NULL, run_control, daemon);
	daemon->thread_count += !err;
	if (err)
		crag_log("cannot start a thread (%s): raise the limit with ulimit -u",
			 strerror(err));
	return -err;
}

struct crag_engines *
crag_daemon_engines(const struct crag_daemon *daemon)
{
	return daemon->engines;
}

static int
open_port(struct crag_daemon *daemon)
{
	const struct crag_config *config = &daemon->config;
	const struct crag_plan *plan = &daemon->plan;
	unsigned int engines = plan->lcore_count;
	char why[CRAG_WHY_MAX];
	struct crag_port_config wanted = {
		.id = plan->ports[0],
		.members = plan->ports,
		.member_count = config->bond ? plan->port_count : 0,
		.mtu = config->mtu,
		.queues = engines,
		.spare_buffers = crag_engines_buffers(engines),
		.mac = config->has_mac && !plan->number ? config->mac : NULL,
		.short_tx_ring = config->qos.enabled,
		.rx_interrupts = config->idle == CRAG_IDLE_SLEEP,
	};
	int err = crag_port_open(&wanted, &daemon->port, why, sizeof(why));

	if (err ||
	    !crag_port_set_flow_control(&daemon->port, &config->flow_control, why, sizeof(why)))
		crag_log("%s", why);
	daemon->has_port = !err;
	return err;
}

static int
open_net(struct crag_daemon *daemon)
{
	const struct crag_config *config = &daemon->config;
	struct crag_net_config wanted = {
		.name = daemon->name, .mtu = daemon->port.mtu, .roce_v1 = config->roce_v1};
	char why[CRAG_WHY_MAX];

	memcpy(wanted.mac, daemon->port.mac, sizeof(wanted.mac));

	int err = crag_net_open(&wanted, &daemon->net, why, sizeof(why));

	if (err) {
		crag_log("%s", why);
		return err;
	}
	for (unsigned int i = 0; i < config->address_count && !err; i++) {
		const struct crag_address *address = &config->addresses[i];

		if (address->device == daemon->plan.number &&
		    (err = crag_net_add_address(daemon->net, &address->gid,
						address->prefix_length)))
			crag_log("cannot give %s the address %s (%s): remove that setting%s",
				 daemon->name, crag_gid_format(&address->gid, why), strerror(-err),
				 crag_gid_is_ipv4(&address->gid) ? "" : ", or switch IPv6 on");
	}
	return err;
}

static int
open_sources(struct crag_daemon *daemon)
{
	const struct itimerspec tick = {.it_interval.tv_nsec = TICK_NS,
					.it_value.tv_nsec = TICK_NS};
	const int flags = EFD_CLOEXEC | EFD_NONBLOCK, loop = daemon->loop;
	sigset_t signals;
	int err;

	crag_stop_signals(&signals);
	if ((err = crag_source_open(loop, &daemon->signals, signalfd(-1, &signals, SFD_CLOEXEC),
				    on_signal)) ||
	    (err = crag_source_open(loop, &daemon->stop, eventfd(0, flags), on_stop)) ||
	    (err = crag_source_open(loop, &daemon->engine_events, eventfd(0, flags),
				    on_engine_event)) ||
	    (err = crag_source_open(loop, &daemon->helper_events, eventfd(0, flags),
				    on_helper_event)) ||
	    (err = crag_source_open(loop, &daemon->net_events,
				    fcntl(crag_net_event_fd(daemon->net), F_DUPFD_CLOEXEC, 0),
				    on_net_event)) ||
	    (err = crag_source_open(loop, &daemon->tick,
				    timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
				    on_tick)))
		return err;
	return timerfd_settime(daemon->tick.fd, 0, &tick, NULL) ? -errno : 0;
}

static int
open_engines(struct crag_daemon *daemon)
{
	int err = open_sources(daemon);

	if (!err)
		err = crag_shared_init(&daemon->shared, daemon->engine_events.fd);
	if (err)
		return err;
	daemon->shared.congestion = daemon->config.congestion;
	daemon->page_fd =
		crag_memfd_create("crag-device", sizeof(*daemon->page), (void **)&daemon->page);
	if (daemon->page_fd < 0)
		return daemon->page_fd;
	if (fcntl(daemon->page_fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SEAL))
		return -errno;
	return crag_engines_create(
		&(struct crag_engines_config){
			.port = &daemon->port,
			.shared = &daemon->shared,
			.page = daemon->page,
			.idle = daemon->config.idle,
			.lcores = daemon->plan.lcores,
			.lcore_count = daemon->plan.lcore_count,
			.tap = crag_net_tap_fd(daemon->net),
		},
		&daemon->engines);
}

static int
open_memory(struct crag_daemon *daemon)
{
	struct crag_bank_caches *caches = crag_bank_caches_open(daemon->shared.worker_count);

	if (!caches)
		return -ENOMEM;
	daemon->bank_caches = caches;
	for (unsigned int i = 0; i < caches->count; i++)
		daemon->shared.workers[i]->copier.cache = caches->cache[i];
	crag_mappings_prepare();
	if (caches->pinning != CRAG_PINNING_CLONED && !daemon->config.quiet)
		crag_log("programs will copy their private memory themselves, which is slower: %s",
			 caches->pinning == CRAG_PINNING_NONE ? "allow cragd to use io_uring"
							      : "use Linux 6.12 or later");
	return 0;
}

static int
open_all(struct crag_daemon *daemon)
{
	struct rlimit files;
	int err;

	/* A client takes about six descriptors. */
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
	if ((err = crag_listener_open(daemon)) || (err = open_port(daemon)) ||
	    (err = open_net(daemon)))
		return err;
	err = open_engines(daemon) ?: open_memory(daemon) ?: crag_manager_open(daemon) ?: crag_monitor_open(daemon);
	if (err)
		crag_log("cannot start the engines (%s): give DPDK more memory with -m, or more "
			 "hugepages",
			 strerror(-err));
	else if (!daemon->config.quiet)
		crag_log("%s is on %s (%s) with link MTU %u, %u engine(s) and %u "
			 "queue(s); clients use %s",
			 daemon->name, daemon->port.name, daemon->port.driver, daemon->port.mtu,
			 daemon->shared.worker_count, daemon->port.queues, daemon->socket_path);
	return err;
}

int
crag_device_open(const struct crag_config *config, const struct crag_plan *plan,
		 struct crag_daemon **opened)
{
	struct crag_daemon *daemon = aligned_alloc(_Alignof(struct crag_daemon), sizeof(*daemon));

	if (!daemon)
		return -ENOMEM;
	*daemon = (struct crag_daemon){
		.plan = *plan, .config = *config, .loop = epoll_create1(EPOLL_CLOEXEC)};
	snprintf(daemon->name, sizeof(daemon->name), "crag%u", plan->number);

	int err = open_all(daemon);

	if (err)
		crag_device_close(daemon);
	else
		*opened = daemon;
	return err;
}

void
crag_device_close(struct crag_daemon *daemon)
{
	struct crag_source *sources[] = {&daemon->signals, &daemon->stop, &daemon->tick,
					 &daemon->net_events, &daemon->engine_events};

	crag_listener_close(daemon);
	for (size_t i = 0; i < RTE_DIM(sources); i++)
		crag_source_close(daemon->loop, sources[i]);
	crag_monitor_close(daemon);
	crag_manager_close(daemon);
	crag_accounts_tidy(&daemon->accounts, true);
	crag_source_close(daemon->loop, &daemon->helper_events);
	if (daemon->engines)
		crag_engines_destroy(daemon->engines);
	crag_bank_caches_release(daemon->bank_caches);
	if (daemon->net)
		crag_net_close(daemon->net);
	if (daemon->has_port)
		crag_port_close(&daemon->port);
	if (daemon->page) {
		munmap(daemon->page, sizeof(*daemon->page));
		close(daemon->page_fd);
	}
	free((void *)daemon->shared.listeners);
	crag_shared_free(&daemon->shared);
	crag_arenas_close(&daemon->qp_memory);
	close(daemon->loop);
	free(daemon);
}
