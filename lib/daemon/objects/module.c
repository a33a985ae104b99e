/* SPDX-License-Identifier: BSD-3-Clause */
/* The requests and the objects of the verbs, as a module of the device. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "abi/memory.h"
#include "daemon/objects/private.h"

static void
on_engine_event(struct crag_source *source)
{
	eventfd_t count;

	eventfd_read(source->fd, &count);
	crag_events_deliver(CRAG_CONTAINER(source, struct crag_objects, engine_events)->device);
}

static int
open_objects(struct crag_device *device)
{
	device->objects = calloc(1, sizeof(*device->objects));
	if (!device->objects)
		return -ENOMEM;
	device->objects->device = device;
	return crag_source_open(device->loop, &device->objects->engine_events,
				fcntl(device->event_fd, F_DUPFD_CLOEXEC, 0), on_engine_event);
}

static void
close_objects(struct crag_device *device)
{
	if (!device->objects)
		return;
	crag_source_close(device->loop, &device->objects->engine_events);
	crag_arenas_close(&device->objects->qp_memory);
	free((void *)atomic_exchange(&device->shared.listeners, NULL));
	free(device->objects);
}

static void
trim(struct crag_device *device)
{
	crag_arenas_trim(&device->objects->qp_memory);
}

static void
follow_link(struct crag_device *device, unsigned int changes)
{
	if (changes & CRAG_LINK_STATE_CHANGED)
		crag_events_broadcast(device,
				      device->active ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
	if (changes & CRAG_NET_GIDS_CHANGED) {
		if (crag_listeners_publish(device))
			crag_log("out of memory: UD QPs do not follow the change of addresses");
		crag_events_broadcast(device, IBV_EVENT_GID_CHANGE);
	}
}

static void
release_memory(struct crag_client *client)
{
	crag_draft_discard(client);
	crag_pins_close(client);
	crag_relays_close(client);
}

static CRAG_LAYOUT(crag_failure, CRAG_LINK(crag_failure, reason));
static CRAG_LAYOUT_IN_PARTS(crag_objects, "device engine_events local_peers engine_qps qp_memory",
			    CRAG_VALUE(crag_objects, last_region_serial),
			    CRAG_LINK(crag_objects, domains), CRAG_LINK(crag_objects, members),
			    CRAG_VALUE(crag_objects, promiscuous_flows),
			    CRAG_PART(crag_objects, failures, crag_failure),
			    CRAG_VALUE(crag_objects, failure_count));

static void
carry(struct crag_image *image, struct crag_device *device)
{
	struct crag_objects *objects = device->objects;

	crag_carry_at(image, &crag_objects_layout, objects);
	for (unsigned int i = 0; i < CRAG_KEPT_FAILURES; i++)
		crag_carry_text(image, objects->failures[i].reason);
	crag_domains_carry(image, objects);
	crag_members_carry(image, objects);
}

static void
carry_memory(struct crag_image *image, struct crag_device *device, struct crag_client *client)
{
	crag_draft_carry(image, client);
	crag_pins_carry(image, device, client);
	crag_relays_carry(image, device, client);
}

static void
inherit(struct crag_device *device)
{
	if (device->objects->promiscuous_flows)
		crag_port_set_promiscuous(&device->port, true);
	crag_events_deliver(device);
}

const struct crag_module crag_objects_module = {
	.operations =
		{
			[CRAG_OP_QUERY_DEVICE] = {crag_on_query_device, CRAG_REPLY(device_reply),
						  .without_context = true},
			[CRAG_OP_QUERY_PORT] = {crag_on_query_port, CRAG_REPLY(port_reply),
						.without_context = true},
			[CRAG_OP_QUERY_GID] = {crag_on_query_gid, CRAG_REPLY(gid_reply),
					       .without_context = true},
			[CRAG_OP_ALLOC_PD] = {crag_on_alloc_pd, CRAG_REPLY(handle_reply)},
			[CRAG_OP_REG_MR] = {crag_on_reg_mr, CRAG_REPLY(key_reply)},
			[CRAG_OP_REREG_MR] = {crag_on_rereg_mr, CRAG_REPLY(key_reply)},
			[CRAG_OP_MAP_PIECE] = {.handler = crag_on_map_piece},
			[CRAG_OP_ASK_TO_PIN] = {.handler = crag_on_ask_to_pin},
			[CRAG_OP_LEND_BANK] = {crag_on_lend_bank, CRAG_REPLY(bank_reply)},
			[CRAG_OP_OPEN_RELAY] = {crag_on_open_relay, CRAG_REPLY(relay_reply)},
			[CRAG_OP_ALLOC_MW] = {crag_on_alloc_mw, CRAG_REPLY(key_reply)},
			[CRAG_OP_CREATE_CHANNEL] = {crag_on_create_channel,
						    CRAG_REPLY(handle_reply)},
			[CRAG_OP_CREATE_CQ] = {crag_on_create_cq, CRAG_REPLY(cq_reply)},
			[CRAG_OP_RESIZE_CQ] = {crag_on_resize_cq, CRAG_REPLY(cq_reply)},
			[CRAG_OP_CREATE_QP] = {crag_on_create_qp, CRAG_REPLY(qp_reply)},
			[CRAG_OP_MODIFY_QP] = {.handler = crag_on_modify_qp},
			[CRAG_OP_QUERY_QP] = {crag_on_query_qp, CRAG_REPLY(qp_attr)},
			[CRAG_OP_EXTEND_QP] = {.handler = crag_on_extend_qp},
			[CRAG_OP_CREATE_SRQ] = {crag_on_create_srq, CRAG_REPLY(srq_reply)},
			[CRAG_OP_ARM_SRQ] = {.handler = crag_on_arm_srq},
			[CRAG_OP_QUERY_SRQ] = {crag_on_query_srq, CRAG_REPLY(srq_limit)},
			[CRAG_OP_CREATE_AH] = {crag_on_create_ah, CRAG_REPLY(ah_reply)},
			[CRAG_OP_OPEN_XRCD] = {crag_on_open_xrcd, CRAG_REPLY(handle_reply)},
			[CRAG_OP_OPEN_QP] = {crag_on_open_qp, CRAG_REPLY(qp_reply)},
			[CRAG_OP_ATTACH_MCAST] = {.handler = crag_on_attach_mcast},
			[CRAG_OP_DETACH_MCAST] = {.handler = crag_on_detach_mcast},
			[CRAG_OP_CREATE_FLOW] = {crag_on_create_flow, CRAG_REPLY(handle_reply)},
		},
	.types =
		{
			[CRAG_KIND_PD] = &crag_pd_type,
			[CRAG_KIND_XRCD] = &crag_xrcd_type,
			[CRAG_KIND_CHANNEL] = &crag_channel_type,
			[CRAG_KIND_CQ] = &crag_cq_type,
			[CRAG_KIND_MR] = &crag_mr_type,
			[CRAG_KIND_AH] = &crag_ah_type,
			[CRAG_KIND_SRQ] = &crag_srq_type,
			[CRAG_KIND_QP] = &crag_qp_type,
			[CRAG_KIND_MW] = &crag_mw_type,
			[CRAG_KIND_FLOW] = &crag_flow_type,
		},
	.open = open_objects,
	.close = close_objects,
	.carry = carry,
	.carry_client = carry_memory,
	.inherit = inherit,
	.tick = trim,
	.link_changed = follow_link,
	.client_ends = release_memory,
};
