/* SPDX-License-Identifier: BSD-3-Clause */
/* The device's files in sysfs, in the formats of Linux's drivers/infiniband/core/sysfs.c. */
#include <stdarg.h>
#include <stdio.h>

#include <infiniband/verbs.h>

#include "abi/port.h"
#include "daemon/sysfs/private.h"

#define PORT "ports/1/"

struct visit {
	sysfs_visitor *visitor;
	void *context;
};

static __attribute__((format(printf, 3, 4))) void
show(const struct visit *visit, const char *name, const char *format, ...)
{
	char text[CRAG_SYSFS_TEXT_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	visit->visitor(visit->context, name, text);
}

static void
show_groups(const struct visit *visit, const char *name, const uint8_t *bytes, size_t size)
{
	char text[CRAG_SYSFS_TEXT_MAX];

	for (size_t i = 0; i < size; i += 2)
		snprintf(text + i / 2 * 5, 6, "%04x%c", crag_get16(bytes + i),
			 i + 2 < size ? ':' : '\n');
	visit->visitor(visit->context, name, text);
}

static void
show_gid(const struct visit *visit, const struct crag_net *net, unsigned int index)
{
	const struct crag_net_gid *entry = crag_net_gid(net, index);
	struct crag_gid gid = entry ? entry->gid : (struct crag_gid){0};
	char name[CRAG_SYSFS_NAME_MAX];

	snprintf(name, sizeof(name), PORT "gids/%u", index);
	show_groups(visit, name, gid.raw, sizeof(gid.raw));
	snprintf(name, sizeof(name), PORT "gid_attrs/types/%u", index);
	show(visit, name, "%s", !entry ? "" : entry->roce_v1 ? "IB/RoCE v1\n" : "RoCE v2\n");
	snprintf(name, sizeof(name), PORT "gid_attrs/ndevs/%u", index);
	show(visit, name, "%s%s", entry ? crag_net_interface_name(net, entry->ifindex) : "",
	     entry ? "\n" : "");
}

static void
show_port(const struct visit *visit, const struct crag_device *device)
{
	const struct crag_port_rate *rate = crag_port_rate(device->link.speed_mbps);
	bool active = device->active;

	show(visit, PORT "state", "%d: %s\n", active ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
	     active ? "ACTIVE" : "DOWN");
	show(visit, PORT "phys_state", "%d: %s\n", active ? CRAG_PHYS_LINK_UP : CRAG_PHYS_DISABLED,
	     active ? "LinkUp" : "Disabled");
	show(visit, PORT "rate", "%g Gb/sec (%s)\n", rate->mbps / 1000.0, rate->name);
	show(visit, PORT "link_layer", "Ethernet\n");
	show(visit, PORT "cap_mask", "0x%08x\n", IBV_PORT_IP_BASED_GIDS);
	show(visit, PORT "lid", "0x0\n");
	show(visit, PORT "lid_mask_count", "0\n");
	show(visit, PORT "sm_lid", "0x0\n");
	show(visit, PORT "sm_sl", "0\n");
	show(visit, PORT "pkeys/0", "0x%04x\n", CRAG_PKEY);
	for (unsigned int index = 0; index < CRAG_MAX_GIDS; index++)
		show_gid(visit, device->net, index);
}

void
crag_sysfs_describe(const struct crag_device *device, sysfs_visitor *visitor, void *context)
{
	const struct visit *visit = &(struct visit){visitor, context};
	uint64_t guid = htobe64(crag_link_guid(device));
	int node = device->plan.node;

	show(visit, "node_type", "%d: CA\n", IBV_NODE_CA);
	show(visit, "node_desc", "%s\n", device->name);
	show_groups(visit, "node_guid", (const uint8_t *)&guid, sizeof(guid));
	show_groups(visit, "sys_image_guid", (const uint8_t *)&guid, sizeof(guid));
	show(visit, "fw_ver", CRAG_VERSION "\n");
	show(visit, "hca_type", "Crag\n");
	show(visit, "hw_rev", "0\n");
	/* In Linux both are the folder of the NIC itself. */
	show(visit, "device/numa_node", "%d\n", node);
	show(visit, "../../numa_node", "%d\n", node);
	show_port(visit, device);
}
