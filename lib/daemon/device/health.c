/* SPDX-License-Identifier: BSD-3-Clause */
/* Acts when the NIC wants a reset, or has gone. */
#include "abi/socket.h"
#include "daemon/device/device.h"

struct reset {
	struct crag_port *port;
	char why[CRAG_WHY_MAX];
};

static int
reset_port(void *argument)
{
	struct reset *reset = argument;

	return crag_port_reset(reset->port, reset->why, sizeof(reset->why));
}

/* QPs are left as they are. To them it is a time in which the network lost every frame. */
static void
reset_nic(struct crag_device *device)
{
	struct reset reset = {.port = &device->port};
	int err = crag_engines_change_port(device->engines, reset_port, &reset);

	if (*reset.why)
		crag_log("%s", reset.why);
	if (crag_port_health(&device->port) == CRAG_PORT_REMOVED)
		crag_device_fail(device, "its NIC has not come back from a reset");
	if (err)
		return;
	/* What the NIC refuses was logged at the start. */
	crag_port_set_flow_control(&device->port, &device->config.flow_control, reset.why,
				   sizeof(reset.why));
	crag_log_limited("the NIC of %s asked for a reset, and has had it", device->name);
}

void
crag_health_check(struct crag_device *device)
{
	enum crag_port_health health = crag_port_health(&device->port);

	if (health == CRAG_PORT_REMOVED)
		crag_device_fail(device, "its NIC has been removed, or has failed");
	else if (health == CRAG_PORT_WANTS_RESET)
		reset_nic(device);
}
