/* SPDX-License-Identifier: BSD-3-Clause */
#include "role.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/config/eal.h"
#include "host.h"
#include "session.h"
#include "show.h"

#define UNDECIDED (-1)

static struct perf_end leader, follower;
static _Atomic int status = UNDECIDED;

/* Ends the process, by way of the main thread. */
static void
finish(bool ok)
{
	const struct perf_options *options = leader.options;

	atomic_compare_exchange_strong(&status, &(int){UNDECIDED},
				       ok ? EXIT_SUCCESS : EXIT_FAILURE);
	/* With its engine running, which frees everything at once and leaves memif be. */
	if (options->pair) {
		fflush(stdout);
		_exit(status);
	}
	perf_host_stop();
}

static bool
spawn(void *(*function)(void *))
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, function, NULL);
	return errno ? perf_failed("start a thread") : !pthread_detach(thread);
}

static void *
show_periodically(void *unused)
{
	do
		perf_sleep(leader.options->stats_period);
	while (status == UNDECIDED && perf_show_port_stats(leader.options));
	return unused;
}

static void *
follow(void *unused)
{
	bool ok = perf_end_open(&follower) && perf_follow(&follower);

	if (follower.options->pair || !ok)
		finish(ok);
	return unused;
}

static bool
serve_clients(int listener)
{
	const struct perf_options *options = follower.options;

	crag_log("waiting for a client on TCP port %u", options->tcp_port);
	while ((follower.peer.fd = perf_peer_accept(listener)) >= 0) {
		bool ok = perf_peer_greet(&follower.peer) && perf_end_open(&follower) &&
			  perf_follow(&follower);

		close(follower.peer.fd);
		if (options->once)
			return ok;
		perf_end_close(&follower);
	}
	return false;
}

static void *
serve(void *unused)
{
	int listener = perf_peer_listen(follower.options->tcp_port);

	bool ok = listener >= 0 && serve_clients(listener);

	if (ok)
		perf_host_linger();
	finish(ok);
	return unused;
}

static bool
find_follower(const struct perf_options *options)
{
	int sockets[2];

	if (options->pair)
		return true;
	if (options->client)
		return (leader.peer.fd = perf_peer_connect(options->client, options->tcp_port)) >=
			       0 &&
		       perf_peer_greet(&leader.peer);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
		return perf_failed("create a socket");
	leader.peer.fd = sockets[0];
	follower.peer.fd = sockets[1];
	return spawn(follow);
}

static void *
run_role(void *unused)
{
	const struct perf_options *options = leader.options;
	struct perf_session session = {
		.options = options, .end = options->server ? NULL : &leader, .plan = options->plan};

	if (!options->attach)
		crag_thread_step_aside("crag-perf");
	if (!leader.peer.leads)
		return follow(unused);

	bool ok = (options->server || (perf_end_open(&leader) && find_follower(options))) &&
		  perf_clear_port_stats(options) && (!options->server || spawn(serve)) &&
		  (options->stats_period <= 0 || spawn(show_periodically)) && perf_shell(&session);

	/* Before the device goes, which carries the news. */
	if (options->client && leader.peer.fd >= 0 && !shutdown(leader.peer.fd, SHUT_WR) && ok)
		perf_peer_receive(&leader.peer, &(char){0}, 1);
	if (!ok || !options->server || options->interactive)
		finish(ok);
	return unused;
}

int
perf_run_role(const struct perf_options *options, const struct perf_peer *peer)
{
	leader.options = follower.options = options;
	leader.peer = peer ? *peer : (struct perf_peer){.fd = -1, .leads = true};
	follower.peer.fd = leader.peer.fd;
	if (!spawn(run_role))
		return EXIT_FAILURE;
	perf_host_run();
	/* A signal is how a server is meant to end. */
	atomic_compare_exchange_strong(&status, &(int){UNDECIDED},
				       options->server ? EXIT_SUCCESS : EXIT_FAILURE);
	perf_host_close();
	return status;
}
