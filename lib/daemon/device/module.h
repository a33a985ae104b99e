/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A module adds requests and kinds of objects to a device. A layer tells those above it of what
 * happens through these hooks, and so never needs to know them. Every member is optional, and all
 * are called on the control thread.
 */
#pragma once

#include <stdbool.h>

#include "abi/control.h"

struct crag_client;
struct crag_client_request;
struct crag_cm_datagram;
struct crag_device;
struct crag_held_qp;
struct crag_image;

/* Returns 0 or a negative errno: see daemon/session/request.h. */
typedef int crag_handler(struct crag_client_request *request);

struct crag_op_handler {
	crag_handler *handler;
	uint16_t reply_size;
	bool without_context; /* a client may ask for it before CRAG_OP_OPEN */
};

#define CRAG_REPLY(name) .reply_size = sizeof(struct crag_##name)

/* Beside those of enum crag_net_change: the device has become active, or has gone down. */
#define CRAG_LINK_STATE_CHANGED (1u << 16)

/* The daemon has taken the device over. Clients have noticed nothing, but all else must look. */
#define CRAG_LINK_INHERITED (1u << 17)

struct crag_module {
	struct crag_op_handler operations[CRAG_OP_END];
	const struct crag_object_type *types[CRAG_KIND_END];

	/* Once the engines exist. `close` comes in the reverse order, also if `open` did not. */
	int (*open)(struct crag_device *device);
	void (*close)(struct crag_device *device);
	/*
	 * A restart: see roce/image/image.h. The first two run in both daemons, on any thread, the
	 * second for each client. The third runs in the successor once its engines do.
	 */
	void (*carry)(struct crag_image *image, struct crag_device *device);
	void (*carry_client)(struct crag_image *image, struct crag_device *device,
			     struct crag_client *client);
	void (*inherit)(struct crag_device *device);
	/* Whether a datagram for QP 1 was the module's, and not the connection manager's. */
	bool (*takes_mad)(struct crag_device *device, const struct crag_cm_datagram *datagram);
	/* Ten times a second. */
	void (*tick)(struct crag_device *device);
	/* Routes and neighbours may have changed even if `changes` is 0. */
	void (*link_changed)(struct crag_device *device, unsigned int changes);
	/* The socket's file was deleted, and perhaps what lay beside it too. */
	void (*socket_restored)(struct crag_device *device);

	/* After a request: whether its reply must wait for the jobs of the user's helper. */
	bool (*delays_reply)(struct crag_client *client);
	/* After the client's objects have been destroyed. */
	void (*client_ends)(struct crag_client *client);

	/* Whether a new QP must not get that number. */
	bool (*reserves_qpn)(struct crag_device *device, uint32_t qpn);
	void (*qp_modified)(struct crag_device *device, const struct crag_held_qp *held);
	/* A QP that was marked as `awaited` has received its first packet. */
	void (*qp_heard)(struct crag_device *device, const struct crag_held_qp *held);
};

#define CRAG_MODULE_FOREACH(module, device)                                                        \
	for (const struct crag_module *const *at_ = (device)->modules, *(module);                  \
	     ((module) = *at_); at_++)

/* Calls a hook of every module that has it. */
#define CRAG_NOTIFY(device, hook, ...)                                                             \
	do {                                                                                       \
		CRAG_MODULE_FOREACH(module_, device)                                               \
			if (module_->hook)                                                         \
				module_->hook(__VA_ARGS__);                                        \
	} while (0)
