/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's share of a restart. */
#include <string.h>
#include <unistd.h>

#include "abi/socket.h"
#include "daemon/device/device.h"

#define LINK_POLL_US 1000
#define LINK_POLLS 10000

CRAG_LAYOUT(crag_heritage, CRAG_FILE(crag_heritage, port.kernel.fds), CRAG_FILE(crag_heritage, tap),
	    CRAG_FILE(crag_heritage, page));

static CRAG_LAYOUT(crag_nic_counters);
static CRAG_LAYOUT_IN_PARTS(crag_device,
			    "shared heritage name plan config loop port has_port net net_events "
			    "unfiltered_changes failed engines "
			    "event_fd bank_caches page page_fd page_reader opened_at link_wait_ns "
			    "modules sessions objects manager monitor",
			    CRAG_VALUE(crag_device, link), CRAG_VALUE(crag_device, active),
			    CRAG_LINK(crag_device, sysfs));

void
crag_device_bequeath(const struct crag_device *device, struct crag_heritage *heritage)
{
	*heritage = (struct crag_heritage){.interface = device->plan.interface,
					   .tap = crag_net_tap_fd(device->net),
					   .page = device->page_fd};
	crag_port_bequeath(&device->port, &heritage->port);
}

void
crag_device_carry(struct crag_image *image, struct crag_device *device)
{
	struct crag_nic_counters counters;

	crag_carry_address(image, device, 1);
	crag_carry_at(image, &crag_device_layout, device);
	crag_port_count(&device->port, &counters);
	crag_carry_bytes(image, &counters, crag_nic_counters_layout.size);
	if (crag_image_loads(image))
		crag_port_count_from(&device->port, &counters);
	crag_net_carry(image, device->net);
	crag_engines_carry(image, device->engines);
	CRAG_NOTIFY(device, carry, image, device);
}

/* Programs would otherwise hear that the port is down, while a NIC's link comes back. */
static void
await_link(const struct crag_device *device)
{
	for (int i = 0; i < LINK_POLLS && device->link.up && !crag_port_link(&device->port).up; i++)
		usleep(LINK_POLL_US);
}

int
crag_device_take_port(struct crag_device *device, const struct crag_heritage *heritage)
{
	char why[CRAG_WHY_MAX];

	if (device->port.shared)
		crag_link_show_addresses(device);

	int err = crag_port_take(&device->port, &heritage->port, why, sizeof(why));

	if (err) {
		crag_log("%s", why);
	} else if (heritage->port.passage == CRAG_PORT_IS_PROBED) {
		crag_port_set_flow_control(&device->port, &device->config.flow_control, why,
					   sizeof(why));
		await_link(device);
	}
	return err;
}

/* Only a setting that has changed replaces what an operator may have set with ip. */
static void
follow_settings(struct crag_device *device)
{
	const struct crag_port_legacy *old = &device->heritage->port;
	const struct crag_port *port = &device->port;
	const uint8_t *mac = memcmp(old->mac, port->mac, sizeof(old->mac)) != 0 ? port->mac : NULL;
	unsigned int mtu = old->mtu != port->mtu ? port->mtu : 0;
	int err = !port->shared && (mac || mtu) ? crag_net_change_tap(device->net, mac, mtu) : 0;

	if (err)
		crag_log("cannot give %s its new MAC or MTU (%s): set them with ip link",
			 device->name, strerror(-err));
}

void
crag_device_inherit(struct crag_device *device)
{
	follow_settings(device);
	crag_engines_wait(device->engines);
	crag_link_refresh(device, crag_net_process(device->net) | CRAG_LINK_INHERITED);
	CRAG_NOTIFY(device, inherit, device);
}
