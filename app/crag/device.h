/* SPDX-License-Identifier: BSD-3-Clause */
/* A connection to one of the daemon's devices. Main thread only. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "abi/socket.h"

/* Seconds after which a daemon that does not answer is given up. */
extern double device_timeout;

struct device {
	int sock;
	char name[16];
	unsigned int ifindex;
	char interface[16];	/* the kernel's, which need not have the device's name */
	char why[CRAG_WHY_MAX]; /* after a failure, its cause and cure */
};

/* These return 0 or a negative errno, and print nothing. -ENOENT means no such device. */
int device_open(struct device *device, unsigned int number);
/* The same, but it asks the daemon nothing, and so leaves the names empty. */
int device_connect(struct device *device, unsigned int number);
/* The first, if `name` is NULL. */
int device_open_named(struct device *device, const char *name);
int device_call(struct device *device, struct crag_call *call);
void device_close(struct device *device);

/* One of the JSON reports, or NULL. */
json_t *device_report(struct device *device, enum crag_op op);

/* Prints why the last call failed, and returns EXIT_FAILURE. */
int device_print_error(const struct device *device);

/*
 * Opens all devices, or only the one that is named, and returns how many. If that is none, it has
 * said why.
 */
unsigned int devices_open(struct device devices[CRAG_MAX_DEVICES], const char *name);
