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
	.client_ends = crag_capture_end,
	.qp_modified = crag_capture_follow,
};
