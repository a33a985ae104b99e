/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/control/daemon.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>

#include <rte_launch.h>

#include "daemon/control/control.h"
#include "daemon/restart/restart.h"

struct crag_daemon {
	unsigned int count;
	struct crag_control controls[CRAG_MAX_DEVICES];
};

static void
raise_limit(int resource)
{
	struct rlimit limit;

	if (!getrlimit(resource, &limit))
		setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

int
crag_daemon_open(const struct crag_config *config, struct crag_daemon **opened)
{
	struct crag_plan plans[CRAG_MAX_DEVICES];
	int count = crag_plan_devices(config, plans), err = 0;

	crag_log_set_level(config->log_level);
	if (count < 0)
		return count;
	if (!crag_config_fits(config, count) || !crag_successor_fits(plans, count))
		return -ENODEV;

	struct crag_daemon *daemon = calloc(1, sizeof(*daemon));

	if (!daemon)
		return -ENOMEM;
	/* A client takes about seven descriptors, and without CAP_IPC_LOCK its pins count here. */
	raise_limit(RLIMIT_NOFILE);
	raise_limit(RLIMIT_MEMLOCK);
	for (int i = 0; i < count && !err; i++)
		err = crag_control_open(&daemon->controls[daemon->count++], config, &plans[i]);
	if (!err) {
		*opened = daemon;
		return 0;
	}
	/* Closing would take from a predecessor what the two have in common. */
	crag_successor_fail();
	crag_daemon_close(daemon);
	return err;
}

int
crag_daemon_run(struct crag_daemon *daemon)
{
	struct crag_control *first = daemon->controls, *end = first + daemon->count, *each;
	int err = 0;

	for (each = first; each < end; each++) {
		err = err ?: crag_control_start(each);
		/* Otherwise its control thread would. */
		if (err)
			crag_engines_stop(each->device->engines);
		crag_engines_launch(each->device->engines);
	}
	for (each = first; err && each < end; each++)
		crag_control_stop(each);
	for (each = first; each < end; each++)
		crag_engines_run(each->device->engines);
	for (each = first; each < end; each++)
		crag_control_join(each);
	rte_eal_mp_wait_lcore();
	for (each = first; each < end && !err; each++)
		err = each->device->failed ? -ENODEV : 0;
	return err;
}

struct crag_device *
crag_daemon_device(const struct crag_daemon *daemon, unsigned int number)
{
	return number < daemon->count ? daemon->controls[number].device : NULL;
}

void
crag_daemon_close(struct crag_daemon *daemon)
{
	for (unsigned int i = 0; i < daemon->count; i++)
		crag_control_close(&daemon->controls[i]);
	free(daemon);
}
