/* SPDX-License-Identifier: BSD-3-Clause */
/* `crag-perf pair`: two processes, each a whole daemon in a network namespace of its own. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_common.h>
#include <rte_eal.h>

#include "perf.h"

#define LINK_MTU 4200
#define WARM_UP_SECONDS 0.1

static const char *const socket_names[] = {"follower.sock", "leader.sock", "memif.sock"};

struct host {
	struct perf_end end;
	struct crag_daemon *daemon;
	struct perf_result *result; /* shared with the parent */
};

/*
 * Every run begins with a short ping-pong, which gives a bandwidth run its latency. The target
 * memory is erased after the warm-up, so only the timed messages can make it right.
 */
static bool
measure(struct host *host)
{
	struct perf_end *end = &host->end;
	struct crag_engines *engines = crag_daemon_engines(host->daemon);
	uint8_t peer_stamps[PERF_MAX_SLOTS];
	struct perf_result result = {0};
	bool latency = end->options->latency, peer_right;

	if (!perf_end_connect(end) || !perf_load(end, engines, true, WARM_UP_SECONDS, &result) ||
	    (!latency && !perf_load(end, engines, false, WARM_UP_SECONDS, &result)))
		return false;
	perf_end_erase(end);
	if (!perf_load(end, engines, latency, end->options->seconds, &result) ||
	    !perf_end_swap(end, end->stamps, peer_stamps, sizeof(peer_stamps)))
		return false;

	bool right = perf_end_verify(end, peer_stamps);

	if (!perf_end_swap(end, &right, &peer_right, sizeof(right)))
		return false;
	result.verified = right && peer_right;
	result.hugepages = rte_eal_has_hugepages();
	if (end->leads)
		*host->result = result;
	return true;
}

/* The process ends here with its engine running, which frees everything at once. */
static void *
run_client(void *host)
{
	crag_thread_step_aside("crag-perf");
	_exit(measure(host) ? EXIT_SUCCESS : EXIT_FAILURE);
}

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

static bool
start_daemon(struct host *host, int cpu, const char *folder)
{
	bool leads = host->end.leads;
	char lcores[32], vdev[PATH_MAX], path[PATH_MAX];
	char *eal[] = {program_invocation_name, "--no-pci", lcores, vdev};
	struct crag_config config = CRAG_CONFIG_DEFAULTS;

	snprintf(lcores, sizeof(lcores), "--lcores=0@%d", cpu);
	snprintf(vdev, sizeof(vdev),
		 "--vdev=net_memif0,role=%s,bsize=8192,socket-abstract=no,socket=%s/%s",
		 leads ? "client" : "server", folder, socket_names[2]);
	snprintf(path, sizeof(path), "%s/%s", folder, socket_names[leads]);
	setenv("CRAG_SOCKET", path, true);
	config.mtu = LINK_MTU;
	config.idle = CRAG_IDLE_SPIN;
	config.quiet = true;
	config.address = crag_gid_from_ipv4((uint8_t[]){192, 0, 2, 1 + leads});
	config.prefix_length = 24;
	return leave_network() && !crag_eal_init(RTE_DIM(eal), eal, true) &&
	       !crag_daemon_open(&config, &host->daemon);
}

static void
run_host(struct host *host, int cpu, const char *folder)
{
	bool leads = host->end.leads;
	pthread_t client;
	char ready = 0;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* memif's client does not wait for its server. */
	if ((leads && !perf_end_swap(&host->end, &ready, &ready, 1)) ||
	    !start_daemon(host, cpu, folder) ||
	    (!leads && !perf_end_swap(&host->end, &ready, &ready, 1)) ||
	    pthread_create(&client, NULL, run_client, host))
		return;
	crag_daemon_run(host->daemon);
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
		crag_log("a pair needs two CPUs, and this process may use one: widen it with "
			 "taskset");
	return found == 2;
}

/* Ends both hosts if one fails, or at a signal. */
static bool
await_hosts(pid_t pids[2], const sigset_t *signals)
{
	bool well = pids[0] > 0 && pids[1] > 0;

	while (pids[0] > 0 || pids[1] > 0) {
		well = well && sigwaitinfo(signals, NULL) == SIGCHLD;
		for (int i = 0, status; i < 2; i++) {
			if (pids[i] <= 0)
				continue;
			if (!well)
				kill(pids[i], SIGKILL);
			if (waitpid(pids[i], &status, well ? WNOHANG : 0) != pids[i])
				continue;
			if (well && WIFSIGNALED(status))
				crag_log("one end died: %s", strsignal(WTERMSIG(status)));
			well = well && !status;
			pids[i] = 0;
		}
	}
	return well;
}

bool
perf_pair(const struct perf_options *options, struct perf_result *result)
{
	struct perf_result *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
					  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	char folder[] = "/tmp/crag-perf-XXXXXX", path[PATH_MAX];
	int cpus[2], sockets[2];
	sigset_t signals;
	pid_t pids[2];

	crag_stop_signals(&signals);
	sigaddset(&signals, SIGCHLD);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	if (!choose_cpus(cpus))
		return false;
	if (shared == MAP_FAILED || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) ||
	    !mkdtemp(folder)) {
		crag_log("cannot set up in /tmp: %s", strerror(errno));
		return false;
	}
	for (int i = 0; i < 2; i++) {
		pids[i] = fork();
		if (pids[i] < 0)
			crag_log("cannot start a process: %s", strerror(errno));
		if (pids[i])
			continue;
		close(sockets[!i]);
		run_host(&(struct host){{.options = options, .leads = i, .peer = sockets[i]},
					.result = shared},
			 cpus[i], folder);
		_exit(EXIT_FAILURE);
	}
	close(sockets[0]);
	close(sockets[1]);

	bool well = await_hosts(pids, &signals);

	for (size_t i = 0; i < RTE_DIM(socket_names); i++) {
		snprintf(path, sizeof(path), "%s/%s", folder, socket_names[i]);
		unlink(path);
	}
	rmdir(folder);
	*result = *shared;
	return well;
}
