/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens, runs and closes all devices of the process together. */
#include <errno.h>
#include <sys/eventfd.h>

#include <rte_launch.h>

#include "daemon/device/device.h"

bool
crag_config_fits(const struct crag_config *config, unsigned int devices)
{
	char text[CRAG_GID_TEXT_MAX];

	for (unsigned int i = 0; i < config->address_count; i++) {
		const struct crag_address *address = &config->addresses[i];

		if (address->device >= devices) {
			crag_log("the address %s is for crag%u, and the last device is crag%u: "
				 "correct its dev, or %s",
				 crag_gid_format(&address->gid, text), address->device, devices - 1,
				 config->bond ? "switch bond off" : "add a port");
			return false;
		}
	}
	return true;
}

int
crag_daemon_open(const struct crag_config *config, struct crag_daemon **opened)
{
	struct crag_plan plans[CRAG_MAX_DEVICES];
	struct crag_daemon *first = NULL, **last = &first;
	int count = crag_plan_devices(config->bond, plans);

	if (count > 0 && !crag_config_fits(config, count))
		return -ENODEV;
	for (int i = 0; i < count; i++, last = &(*last)->next) {
		int err = crag_device_open(config, &plans[i], last);

		if (err) {
			crag_daemon_close(first);
			return err;
		}
		(*last)->other_devices = count - 1;
	}
	*opened = first;
	return count < 0 ? count : 0;
}

int
crag_daemon_run(struct crag_daemon *first)
{
	int err = 0;

	for (struct crag_daemon *each = first; each; each = each->next) {
		err = err ?: crag_device_start(each);
		/* Otherwise its control thread would. */
		if (err)
			crag_engines_stop(each->engines);
		crag_engines_launch(each->engines);
	}
	if (err)
		crag_daemon_stop(first);
	for (struct crag_daemon *each = first; each; each = each->next)
		crag_engines_run(each->engines);
	for (struct crag_daemon *each = first; each; each = each->next)
		while (each->thread_count)
			pthread_join(each->threads[--each->thread_count], NULL);
	rte_eal_mp_wait_lcore();
	return err;
}

void
crag_daemon_stop(struct crag_daemon *first)
{
	for (struct crag_daemon *each = first; each; each = each->next)
		eventfd_write(each->stop.fd, 1);
}

void
crag_daemon_close(struct crag_daemon *first)
{
	for (struct crag_daemon *next; first; first = next) {
		next = first->next;
		crag_device_close(first);
	}
}
