/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One device: its port, its kernel interface and its engines. Clients, their objects and the
 * reports are modules on top of it. Only the control thread touches this, once the device runs.
 */
#pragma once

#include "daemon/base/log.h"
#include "daemon/base/loop.h"
#include "daemon/config/config.h"
#include "daemon/config/plan.h"
#include "daemon/device/module.h"
#include "daemon/net/net.h"

#define CRAG_NAME_MAX 16

/* What a successor needs of its predecessor's device in order to open its own. */
struct crag_heritage {
	struct crag_port_legacy port;
	struct crag_port_interface interface;
	int tap; /* or -1 */
	int page;
};

extern const struct crag_layout crag_heritage_layout;

struct crag_device {
	struct crag_shared shared;	      /* with the engines */
	const struct crag_heritage *heritage; /* NULL unless the daemon is a successor */
	char name[CRAG_NAME_MAX];
	struct crag_plan plan;
	struct crag_config config;
	int loop;

	struct crag_port port;
	bool has_port;
	struct crag_net *net;
	struct crag_source net_events;
	struct crag_port_link link;
	unsigned int unfiltered_changes; /* of the tap, which the NIC has yet to be told of */
	bool active;
	bool failed; /* for good, and the daemon is ending */

	struct crag_engines *engines;
	int event_fd; /* readable when the engines have raised events */
	struct crag_bank_caches *bank_caches;
	struct crag_device_page *page; /* which clients may read */
	int page_fd;
	int page_reader; /* the same file, for them */
	uint64_t opened_at;
	uint64_t link_wait_ns; /* from then until its link was first up; or 0 */

	const struct crag_module *const *modules; /* ends with NULL */
	/* Each module's own state, which the layers below it cannot see into. */
	struct crag_sessions *sessions;
	struct crag_objects *objects;
	struct crag_manager *manager;
	struct crag_monitor *monitor;
	struct crag_sysfs_tree *sysfs;
};

/* A device with nothing but its event loop, or NULL for want of memory. */
struct crag_device *crag_device_create(const struct crag_config *config,
				       const struct crag_plan *plan,
				       const struct crag_heritage *heritage,
				       const struct crag_module *const *modules);
/* Opens the port, its interface and the engines. Logs what goes wrong. */
int crag_device_open(struct crag_device *device);
/* Also for one that did not open. Close the modules first. */
void crag_device_destroy(struct crag_device *device);

/* carry.c: for a restart, in this order. The first is for the predecessor, while it serves. */
void crag_device_bequeath(const struct crag_device *device, struct crag_heritage *heritage);
/* All of the device and of its modules, while nothing of it runs. */
void crag_device_carry(struct crag_image *image, struct crag_device *device);
/* Before the successor commits, or the predecessor goes on after crag_port_give. Logs a failure. */
int crag_device_take_port(struct crag_device *device, const struct crag_heritage *heritage);
/* The first thing that a successor's control thread does. */
void crag_device_inherit(struct crag_device *device);

/* link.c: follows the port and the kernel's interface, and tells the modules what changed. */
void crag_link_refresh(struct crag_device *device, unsigned int changes);
/* Reads the kernel's news first: a program that runs right after `ip` must see what `ip` did. */
void crag_link_catch_up(struct crag_device *device);
/* Tells a shared port which frames are the device's. No engine may be within a round since the
 * last. */
void crag_link_show_addresses(struct crag_device *device);
uint64_t crag_link_guid(const struct crag_device *device);
/* Logs the reason, and ends the daemon with a failure, so that its service manager starts anew. */
void crag_device_fail(struct crag_device *device, const char *reason);
unsigned int crag_link_mtu(const struct crag_device *device);

/* health.c: resets a NIC that asks for it, and fails the device if its NIC has gone. */
void crag_health_check(struct crag_device *device);
