/* SPDX-License-Identifier: BSD-3-Clause */
/* Event channels as descriptors, and ids among threads and across fork. */
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <unistd.h>

#include <rdma/rsocket.h>

#include "fixture.h"

#define THREADS 4
#define ROUNDS 25

SUITE(channels);

static struct rdma_cm_id *
resolving(struct rdma_event_channel *channel)
{
	struct rdma_cm_id *id = new_id(channel, RDMA_PS_TCP);

	succeeds(rdma_resolve_addr(id, NULL, address(NULL, 9), RESOLVE_MS));
	eventually(has_event(channel));
	return id;
}

Test(channels, the_descriptor_is_readable_exactly_while_an_event_waits)
{
	struct pollfd watch = {.fd = calling->fd, .events = POLLIN};
	struct rdma_cm_event *event;

	succeeds(fcntl(calling->fd, F_SETFL, O_NONBLOCK));
	fails(rdma_get_cm_event(calling, &event), EAGAIN);
	resolving(calling);
	require_eq(rpoll(&watch, 1, 0), 1);
	expect(calling, ADDR_RESOLVED);
	require_eq(rpoll(&watch, 1, 0), 0);
	succeeds(rdma_destroy_id(resolving(calling)));
	require_eq(rpoll(&watch, 1, 0), 0);
	fails(rdma_get_cm_event(calling, &event), EAGAIN);
}

static atomic_int ticks;

static void
tick(int number)
{
	(void)number;
	ticks++;
}

/* Only the calling thread gets the signals: the others have blocked them. */
static void
start_ticking(int flags)
{
	const struct itimerval often = {{.tv_usec = 1000}, {.tv_usec = 1000}};

	succeeds(sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick, .sa_flags = flags},
			   NULL));
	succeeds(setitimer(ITIMER_REAL, &often, NULL));
}

Test(channels, a_signal_ends_the_wait)
{
	struct rdma_cm_event *event;

	start_ticking(0);
	fails(rdma_get_cm_event(calling, &event), EINTR);
}

static void *
resolve_after_ticks(void *id)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);

	int before = ticks;

	eventually(ticks > before + 10);
	succeeds(rdma_resolve_addr(id, NULL, address(NULL, 9), RESOLVE_MS));
	return NULL;
}

static void
expect_the_wait_to_go_on(void)
{
	struct rdma_cm_event *event;
	pthread_t thread;

	start_ticking(SA_RESTART);
	succeeds(pthread_create(&thread, NULL, resolve_after_ticks, new_id(calling, RDMA_PS_TCP)));
	succeeds(rdma_get_cm_event(calling, &event));
	succeeds(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL));
	require_eq(event->event, RDMA_CM_EVENT_ADDR_RESOLVED);
	succeeds(pthread_join(thread, NULL));
}

Test(channels, a_handler_with_sa_restart_lets_the_wait_go_on)
{
	/* Criterion has handlers of its own. */
	for (int number = 1; number < SIGRTMIN; number++)
		signal(number, SIG_DFL);
	expect_the_wait_to_go_on();
}

Test(channels, only_the_handler_that_runs_decides_whether_the_wait_goes_on)
{
	struct sigaction restarting = {.sa_handler = tick, .sa_flags = SA_RESTART};
	struct rdma_cm_event *event;

	succeeds(sigaction(SIGUSR1, &restarting, NULL));
	succeeds(sigaction(SIGUSR2, &(struct sigaction){.sa_handler = tick}, NULL));
	expect_the_wait_to_go_on();
	start_ticking(0);
	fails(rdma_get_cm_event(calling, &event), EINTR);
}

static void *
wait_for_ever(void *channel)
{
	struct rdma_cm_event *event;

	rdma_get_cm_event(channel, &event);
	return NULL;
}

Test(channels, a_waiting_thread_can_be_cancelled)
{
	pthread_t thread;
	void *result;

	succeeds(pthread_create(&thread, NULL, wait_for_ever, serving));
	succeeds(pthread_cancel(thread));
	succeeds(pthread_join(thread, &result));
	require_eq(result, PTHREAD_CANCELED);
	pair_connected();
}

static void *
destroy(void *id)
{
	succeeds(rdma_destroy_id(id));
	return NULL;
}

Test(channels, destroying_an_id_waits_for_its_events_to_be_acknowledged)
{
	struct rdma_cm_id *id = resolving(calling), *heir = new_id(calling, RDMA_PS_TCP);
	struct sockaddr *port = address_of(id);
	struct rdma_cm_event *event;
	pthread_t thread;

	succeeds(rdma_get_cm_event(calling, &event));
	succeeds(pthread_create(&thread, NULL, destroy, id));
	/* The port is free once the thread has come as far as the wait. */
	eventually(!rdma_bind_addr(heir, port));
	require_eq(pthread_tryjoin_np(thread, NULL), EBUSY);
	succeeds(rdma_ack_cm_event(event));
	succeeds(pthread_join(thread, NULL));
}

Test(channels, an_id_takes_its_waiting_events_to_another_channel)
{
	struct rdma_cm_id *id = resolving(calling);

	succeeds(rdma_migrate_id(id, serving));
	require_eq(id->channel, serving);
	require(!has_event(calling), "the event stayed behind");
	require_eq(expect(serving, ADDR_RESOLVED).rdma.id, id);
}

static void *
connect_often(void *listener)
{
	for (int i = 0; i < ROUNDS; i++) {
		struct rdma_cm_id *id = new_id(NULL, RDMA_PS_TCP);

		succeeds(rdma_resolve_addr(id, NULL, address_of(listener), RESOLVE_MS));
		succeeds(rdma_resolve_route(id, RESOLVE_MS));
		succeeds(rdma_connect(with_qp(id), NULL));
		succeeds(rdma_disconnect(id));
		rdma_destroy_ep(id);
	}
	return NULL;
}

static void *
serve_for_ever(void *ended)
{
	for (struct rdma_cm_event *event; !rdma_get_cm_event(serving, &event);) {
		struct rdma_cm_event copy = *event;

		succeeds(rdma_ack_cm_event(event));
		if (copy.event == RDMA_CM_EVENT_CONNECT_REQUEST)
			succeeds(rdma_accept(with_qp(copy.id), NULL));
		if (copy.event == RDMA_CM_EVENT_DISCONNECTED) {
			succeeds(rdma_disconnect(copy.id));
			++*(atomic_int *)ended;
		}
	}
	return NULL;
}

Test(channels, threads_share_a_channel_and_a_listener)
{
	struct rdma_cm_id *listener = listening(NULL, RDMA_PS_TCP);
	pthread_t servers[THREADS], clients[THREADS];
	static atomic_int ended;

	for (int i = 0; i < THREADS; i++) {
		succeeds(pthread_create(&servers[i], NULL, serve_for_ever, &ended));
		succeeds(pthread_create(&clients[i], NULL, connect_often, listener));
	}
	for (int i = 0; i < THREADS; i++)
		succeeds(pthread_join(clients[i], NULL));
	eventually(ended == THREADS * ROUNDS);
}

static struct pair parents;

static void
abuse_the_inheritance(void)
{
	require(!has_event(serving), "the child sees its parent's event");
	fails(rdma_listen(parents.listener, 0), ENODEV);
	succeeds(rdma_disconnect(parents.client));
	rdma_destroy_ep(parents.client);
	succeeds(rdma_destroy_id(parents.listener));

	struct pair own = pair_connected();

	expect_delivery(own.client, own.server);
	rdma_destroy_event_channel(serving);
}

Test(channels, a_child_has_ids_of_its_own_and_leaves_its_parents_alone)
{
	parents = pair_connected();
	resolving(serving);
	helper_join(helper_start(abuse_the_inheritance));
	expect(serving, ADDR_RESOLVED);
	expect_delivery(parents.client, parents.server);
	require(!has_event(serving) && !has_event(calling), "the child caused an event");
}

static int
open_descriptors(void)
{
	DIR *folder = made(opendir("/proc/self/fd"));
	int count = 0;

	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

Test(channels, no_descriptor_is_left_behind)
{
	int before = open_descriptors();
	struct rdma_event_channel *channel = made(rdma_create_event_channel());
	struct rdma_cm_id *id = resolving(channel);

	succeeds(rdma_migrate_id(with_qp(id), NULL));
	rdma_destroy_event_channel(channel);
	rdma_destroy_ep(id);
	require_eq(open_descriptors(), before);
}

Test(channels, an_endpoint_costs_three_descriptors)
{
	int before = open_descriptors();
	struct rdma_cm_id *id = new_id(NULL, RDMA_PS_TCP);

	succeeds(rdma_resolve_addr(id, NULL, address(NULL, 9), RESOLVE_MS));
	with_qp(id);
	require_eq(open_descriptors(), before + 3);
	rdma_destroy_ep(id);
	require_eq(open_descriptors(), before);
}

static struct rdma_cm_id *synchronous;

static void
destroy_synchronous(void)
{
	int fd = synchronous->channel->fd;

	require(!has_event(synchronous->channel), "the child sees its parent's event");
	succeeds(rdma_destroy_id(synchronous));
	fails(fcntl(fd, F_GETFD), EBADF);
}

Test(channels, a_child_leaves_its_parents_synchronous_id_alone)
{
	synchronous = new_id(NULL, RDMA_PS_TCP);
	succeeds(rdma_bind_addr(synchronous, address(NULL, 0)));
	succeeds(rdma_listen(synchronous, 0));
	succeeds(rdma_connect(with_qp(routed_to(address_of(synchronous), RDMA_PS_TCP)), NULL));
	eventually(has_event(synchronous->channel));
	helper_join(helper_start(destroy_synchronous));
	expect(synchronous->channel, CONNECT_REQUEST);
}
