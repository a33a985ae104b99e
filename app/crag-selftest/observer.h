/* SPDX-License-Identifier: BSD-3-Clause */
/* Describes a device of Crag's, and what its counters have done in the test. Main thread only. */
#pragma once

#include "abi/cm.h"
#include "device.h"

struct observer {
	struct device *device;
	json_t *status;
	json_t *before, *now; /* the counters */
};

/* Both keep what they last saw if the daemon has stopped answering, and then return false. */
bool observer_begin(struct observer *observer, struct device *device);
bool observer_update(struct observer *observer);
void observer_end(struct observer *observer);

/* Of one of the device's own counters. */
json_int_t observer_growth(const struct observer *observer, const char *counter);
/* A member of the port in `crag status --json`. */
const char *observer_port(const struct observer *observer, const char *key);
/* The device's first address, which is routable if any is. Returns false if it has none. */
bool observer_address(const struct observer *observer, union crag_cm_address *address);

void observer_print_host(void);
void observer_print_device(const struct observer *observer);
void observer_print_counters(const struct observer *observer);
