/* SPDX-License-Identifier: BSD-3-Clause */
/* `crag-perf pair`: two processes, each a whole daemon in a network namespace of its own. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "abi/sysfs.h"
#include "daemon/base/log.h"
#include "daemon/base/signals.h"
#include "host.h"
#include "role.h"

static const char *const socket_names[] = {"follower.sock", "leader.sock", "memif.sock"};

struct side {
	struct perf_options *options;
	struct perf_peer peer;
	int cpu;
	const char *folder;
};

static bool
write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	bool written = fd >= 0 && write(fd, text, strlen(text)) > 0;

	if (fd >= 0)
		close(fd);
	return written;
}

static bool
leave_network(void)
{
	char map[32];

	snprintf(map, sizeof(map), "0 %u 1", geteuid());
	if (!unshare(CLONE_NEWNET) ||
	    (!unshare(CLONE_NEWUSER | CLONE_NEWNET) && write_text("/proc/self/uid_map", map)))
		return true;
	crag_log("cannot make a network namespace (%s): run as root", strerror(errno));
	return false;
}

/* Of two values for a key the later counts, so the ends' seeds differ even if one was given. */
static char *
impair_option(const struct perf_options *options, bool leads)
{
	char loss[32] = "", *option;

	if (options->loss > 0)
		snprintf(loss, sizeof(loss), ",loss=%f%%", options->loss);
	if (asprintf(&option, "--vdev=net_impair0,port=net_memif0%s%s%s,seed=%u",
		     options->impair ? "," : "", options->impair ?: "", loss,
		     options->seed + leads) >= 0)
		return option;
	crag_log("cannot allocate memory for the options: free some");
	return NULL;
}

static bool
open_daemon(const struct side *side)
{
	bool leads = side->peer.leads;
	bool impaired = side->options->impair || side->options->loss > 0;
	char lcores[32], vdev[PATH_MAX], *impair = impair_option(side->options, leads);
	char *eal[] = {program_invocation_name, "--no-pci", lcores, vdev, impair};
	struct crag_config *config = &side->options->daemon.config;

	snprintf(lcores, sizeof(lcores), "--lcores=0@%d", side->cpu);
	snprintf(vdev, sizeof(vdev),
		 "--vdev=net_memif0,role=%s,bsize=8192,socket-abstract=no,socket=%s/%s",
		 leads ? "client" : "server", side->folder, socket_names[2]);
	config->socket = NULL;
	config->quiet = true;
	config->addresses[0] = (struct crag_address){
		.gid = crag_gid_from_ipv4((uint8_t[]){192, 0, 2, 1 + leads}), .prefix_length = 24};
	config->address_count = 1;

	bool opened = impair && perf_host_open((int)RTE_DIM(eal) - !impaired, eal,
					       &side->options->daemon, !side->options->attach);

	free(impair);
	return opened;
}

/* For --attach: the daemon is a child. */
static bool
fork_daemon(const struct side *side)
{
	int ready[2];
	char token = 0;
	pid_t pid = pipe(ready) ? -1 : fork();

	if (pid < 0) {
		crag_log("cannot start a process: %s", strerror(errno));
		return false;
	}
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		close(side->peer.fd);
		if (open_daemon(side) && write(ready[1], &token, 1) == 1)
			perf_host_run();
		_exit(EXIT_FAILURE);
	}
	close(ready[1]);
	return read(ready[0], &token, 1) == 1;
}

static int
run_side(const struct side *side)
{
	const struct perf_peer *peer = &side->peer;
	char path[PATH_MAX], token = 0;
	cpu_set_t one;

	/* All of a side's threads, so that none has to wake behind the other side's engine. */
	CPU_ZERO(&one);
	CPU_SET(side->cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	snprintf(path, sizeof(path), "%s/%s", side->folder, socket_names[peer->leads]);
	setenv("CRAG_SOCKET", path, true);
	/* memif's client does not wait for its server. */
	if ((peer->leads && !perf_peer_receive(peer, &token, 1)) || !leave_network() ||
	    !(side->options->attach ? fork_daemon(side) : open_daemon(side)) ||
	    (!peer->leads && !perf_peer_send(peer, &token, 1)))
		return EXIT_FAILURE;
	return perf_run_role(side->options, peer);
}

static bool
choose_cpus(int cpus[2])
{
	cpu_set_t allowed;
	int found = 0;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE && found < 2; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			cpus[found++] = cpu;
	if (found < 2)
		crag_log("a pair needs two CPUs, and this process may use only one: allow more "
			 "with taskset");
	return found == 2;
}

/* Ends both hosts if one fails, or at a signal. */
static bool
await_hosts(pid_t pids[2], const sigset_t *signals)
{
	bool ok = pids[0] > 0 && pids[1] > 0;

	while (pids[0] > 0 || pids[1] > 0) {
		ok = ok && sigwaitinfo(signals, NULL) == SIGCHLD;
		for (int i = 0, status; i < 2; i++) {
			if (pids[i] <= 0)
				continue;
			if (!ok)
				kill(pids[i], SIGKILL);
			if (waitpid(pids[i], &status, ok ? WNOHANG : 0) != pids[i])
				continue;
			if (ok && WIFSIGNALED(status))
				crag_log("one end died: %s", strsignal(WTERMSIG(status)));
			ok = ok && !status;
			pids[i] = 0;
		}
	}
	return ok;
}

int
perf_pair(struct perf_options *options)
{
	char folder[] = "/tmp/crag-perf-XXXXXX";
	int cpus[2], sockets[2];
	sigset_t signals;
	pid_t pids[2];

	crag_stop_signals(&signals);
	sigaddset(&signals, SIGCHLD);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	if (!choose_cpus(cpus))
		return EXIT_FAILURE;
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) || !mkdtemp(folder)) {
		crag_log("cannot set up the pair in /tmp: %s", strerror(errno));
		return EXIT_FAILURE;
	}
	for (int i = 0; i < 2; i++) {
		pids[i] = fork();
		if (pids[i] < 0)
			crag_log("cannot start a process: %s", strerror(errno));
		if (pids[i])
			continue;
		close(sockets[!i]);
		_exit(run_side(&(struct side){options, {sockets[i], i}, cpus[i], folder}));
	}
	close(sockets[0]);
	close(sockets[1]);

	bool ok = await_hosts(pids, &signals);

	crag_remove_tree(folder);
	return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
