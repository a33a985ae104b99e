/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/monitor/monitor.h"

#include <stdlib.h>

static int
open_monitor(struct crag_device *device)
{
	device->monitor = calloc(1, sizeof(*device->monitor));
	if (!device->monitor)
		return -ENOMEM;
	device->monitor->device = device;
	crag_telemetry_add(device);
	return crag_load_watch(device->monitor);
}

static void
close_monitor(struct crag_device *device)
{
	if (!device->monitor)
		return;
	crag_telemetry_remove(device);
	crag_source_close(device->loop, &device->monitor->timer);
	free(device->monitor);
}

static CRAG_LAYOUT_IN_PARTS(crag_monitor, "device timer samples", CRAG_LINK(crag_monitor, capture));

static void
carry(struct crag_image *image, struct crag_device *device)
{
	crag_carry_at(image, &crag_monitor_layout, device->monitor);
	crag_capture_carry(image, device);
	if (!device->plan.number)
		crag_telemetry_carry(image);
	if (crag_image_loads(image))
		crag_load_reset(device->monitor);
}

const struct crag_module crag_monitor_module = {
	.operations =
		{
			[CRAG_OP_STATUS] = {crag_on_status, .without_context = true},
			[CRAG_OP_STATS] = {crag_on_stats, .without_context = true},
			[CRAG_OP_LISTING] = {crag_on_listing, CRAG_REPLY(listing_reply),
					     .without_context = true},
			[CRAG_OP_CAPTURE] = {crag_on_capture, CRAG_REPLY(capture_reply),
					     .without_context = true},
			[CRAG_OP_CAPTURE_END] = {crag_on_capture_end, .without_context = true},
		},
	.open = open_monitor,
	.close = close_monitor,
	.carry = carry,
	.client_ends = crag_capture_end,
	.qp_modified = crag_capture_follow,
};
