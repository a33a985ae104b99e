/* SPDX-License-Identifier: BSD-3-Clause */
#include "device.h"

#include <err.h>
#include <errno.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

double device_timeout = 30;

static void
explain_timeout(char why[CRAG_WHY_MAX])
{
	snprintf(why, CRAG_WHY_MAX,
		 "the daemon has not answered for %g s: if it is not stopped or starved of CPU, "
		 "restart it",
		 device_timeout);
}

int
device_call(struct device *device, struct crag_call *call)
{
	call->why[0] = '\0';

	int err = crag_socket_call(device->sock, call);

	/* The daemon has words of its own for a refusal with EAGAIN. */
	if (err == -EAGAIN && call->op != CRAG_OP_CM_GET_EVENT)
		explain_timeout(call->why);
	memcpy(device->why, call->why, sizeof(device->why));
	return err;
}

int
device_connect(struct device *device, unsigned int number)
{
	long patience_us = (long)(device_timeout * 1e6);
	struct timeval timeout = {patience_us / 1000000, patience_us % 1000000};

	device->sock = crag_socket_connect_within(number, timeout, device->why);
	if (device->sock == -EAGAIN)
		explain_timeout(device->why);
	return device->sock >= 0 ? 0 : device->sock == -ECONNREFUSED ? -ENOENT : device->sock;
}

int
device_open(struct device *device, unsigned int number)
{
	struct crag_device_reply reply;
	int err = device_connect(device, number);

	if (err)
		return err;
	err = device_call(device, &(struct crag_call){.op = CRAG_OP_QUERY_DEVICE,
						      .reply = &reply,
						      .reply_size = sizeof(reply)});
	if (err) {
		device_close(device);
		return err;
	}
	snprintf(device->name, sizeof(device->name), "%.15s", reply.name);
	device->ifindex = reply.ifindex;
	if (!if_indextoname(reply.ifindex, device->interface))
		memcpy(device->interface, device->name, sizeof(device->interface));
	return 0;
}

int
device_open_named(struct device *device, const char *name)
{
	for (unsigned int number = 0; number < CRAG_MAX_DEVICES; number++) {
		int err = device_open(device, number);

		if (err == -ENOENT && number)
			break;
		if (err || !name || !strcmp(device->name, name))
			return err;
		device_close(device);
	}
	snprintf(device->why, sizeof(device->why), "the daemon has no device %s: see crag devices",
		 name);
	return -ENOENT;
}

unsigned int
devices_open(struct device devices[CRAG_MAX_DEVICES], const char *name)
{
	unsigned int count = 0;
	int err = device_open_named(devices, name);

	while (!err && ++count < CRAG_MAX_DEVICES && !name)
		err = device_open(&devices[count], count);
	if (!err || (count && err == -ENOENT))
		return count;
	device_print_error(&devices[count]);
	while (count)
		device_close(&devices[--count]);
	return 0;
}

void
device_close(struct device *device)
{
	if (device->sock >= 0)
		close(device->sock);
	device->sock = -1;
}

json_t *
device_report(struct device *device, enum crag_op op)
{
	struct crag_call call = {.op = op, .expected_fds = 1};

	if (device_call(device, &call))
		return NULL;

	FILE *file = fdopen(call.reply_fds.fd[0], "r");
	json_error_t error;

	if (!file)
		err(EXIT_FAILURE, "cannot read the daemon's report");
	rewind(file);

	json_t *root = json_loadf(file, 0, &error);

	fclose(file);
	if (!root)
		snprintf(device->why, sizeof(device->why),
			 "cannot parse the daemon's report (%s): use the crag that came with cragd",
			 error.text);
	return root;
}

int
device_print_error(const struct device *device)
{
	warnx("%s", device->why);
	return EXIT_FAILURE;
}
