/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives up the capabilities that only the daemon's start needs. doc/security.md lists the rest. */
#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "daemon/control/daemon.h"
#include "daemon/device/device.h"

#define PATIENCE_MS 10000
#define PAUSE_US 1000

/* The kernel keeps capabilities by thread, and DPDK's threads can only be asked by a signal. */
static cap_t kept;
static _Atomic pid_t answered;
static _Atomic int failure;

static bool
has(cap_t set, cap_value_t capability)
{
	cap_flag_value_t value;

	return !cap_get_flag(set, capability, CAP_PERMITTED, &value) && value == CAP_SET;
}

/* Without CAP_SETPCAP the bounding set stays, and no_new_privs makes that harmless. */
static void
confine_thread(int signal_number)
{
	int saved = errno;

	(void)signal_number;
	for (cap_value_t capability = 0; capability < cap_max_bits(); capability++)
		if (!has(kept, capability))
			prctl(PR_CAPBSET_DROP, capability, 0, 0, 0);
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || cap_set_proc(kept))
		failure = errno;
	answered = gettid();
	errno = saved;
}

/*
 * These leave the NIC with the kernel, which asks for the right whenever a filter changes, or a new
 * queue gets its AF_XDP socket.
 */
static bool
filters_through_kernel(const struct crag_port *port)
{
	bool does = strstr(port->driver, "mlx") || strstr(port->driver, "mana") ||
		    (port->shared && !port->uses_ip_stack);

	for (unsigned int i = 0; i < port->member_count; i++)
		does |= strstr(port->members[i].driver, "mlx") ||
			strstr(port->members[i].driver, "mana");
	return does;
}

static bool
is_needed(const struct crag_daemon *daemon, cap_value_t capability)
{
	switch (capability) {
	case CAP_NET_ADMIN:
	case CAP_IPC_LOCK:
	case CAP_SYS_RESOURCE:
		return true;
	case CAP_NET_RAW:
		for (unsigned int i = 0; crag_daemon_device(daemon, i); i++)
			if (filters_through_kernel(&crag_daemon_device(daemon, i)->port))
				return true;
		return false;
	default:
		return false;
	}
}

static int
choose(const struct crag_daemon *daemon)
{
	cap_t now = cap_get_proc();

	kept = now ? cap_init() : NULL;
	for (cap_value_t capability = 0; kept && capability < cap_max_bits(); capability++) {
		if (!has(now, capability) || !is_needed(daemon, capability))
			continue;
		cap_set_flag(kept, CAP_PERMITTED, 1, &capability, CAP_SET);
		cap_set_flag(kept, CAP_EFFECTIVE, 1, &capability, CAP_SET);
	}
	cap_free(now);
	return kept ? 0 : -ENOMEM;
}

/* One that has ended needs nothing. */
static int
ask(pid_t thread)
{
	if (tgkill(getpid(), thread, SIGRTMIN))
		return errno == ESRCH ? 0 : -errno;
	for (int waited = 0; answered != thread && !tgkill(getpid(), thread, 0); waited++) {
		if (waited == PATIENCE_MS)
			return -ETIMEDOUT;
		usleep(PAUSE_US);
	}
	return -failure;
}

static int
ask_others(void)
{
	DIR *threads = opendir("/proc/self/task");
	int err = 0;

	if (!threads)
		return -errno;
	sigaction(SIGRTMIN,
		  &(struct sigaction){.sa_handler = confine_thread, .sa_flags = SA_RESTART}, NULL);
	for (const struct dirent *entry; !err && (entry = readdir(threads));) {
		pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);

		if (thread > 0 && thread != gettid())
			err = ask(thread);
	}
	closedir(threads);
	return err;
}

int
crag_daemon_confine(const struct crag_daemon *daemon)
{
	int err = choose(daemon) ?: ask_others();

	if (!err) {
		confine_thread(0);
		err = -failure;
	}
	if (err)
		crag_log("cannot give up capabilities (%s): mount /proc, and let cragd call capset "
			 "and prctl",
			 strerror(-err));
	return err;
}
