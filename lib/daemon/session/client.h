/* SPDX-License-Identifier: BSD-3-Clause */
/* One connection to the control socket, and all that was made through it. Control thread. */
#pragma once

#include "abi/monitor.h"
#include "daemon/device/device.h"
#include "daemon/session/account.h"
#include "daemon/session/arena.h"
#include "daemon/session/outbox.h"

/* A client's objects of one kind, by the index in their handles. */
struct crag_handles {
	struct crag_handle_slot {
		struct crag_object *object;
		uint32_t handle; /* the last that was given out here */
		uint32_t next_free;
	} * slots;
	uint32_t used;
	uint32_t room;
	uint32_t count;
	uint32_t first_free;
	uint32_t swept; /* how far the client's end has come */
};

struct crag_client {
	LIST_ENTRY(crag_client) link;
	struct crag_device *device;
	struct crag_source socket;
	struct crag_source exit; /* a pidfd: a child may keep the socket open */
	uint64_t id;		 /* grows with each connection */
	uid_t uid;
	pid_t pid; /* 0 if the daemon cannot see its PID namespace */
	struct crag_account *account;
	bool was_sent_descriptors;	/* in the last reply */
	char name[CRAG_NAME_MAX];	/* printable ASCII */
	int process;			/* its directory in /proc, or -1 */
	struct crag_deferral *deferral; /* of the request that waits for the user's helper */
	struct crag_space space;

	/* All below is there once the client has opened the device. */
	bool opened;
	struct crag_outbox events;
	struct crag_doorbell *bells; /* as many as `space.engines` */
	int bells_file;
	/* The first that many still poll the doorbell of their number. A restart can lower this. */
	unsigned int usable_engines;
	int alarm; /* only if the links have one */
	struct crag_bell_link bell_links[CRAG_MAX_ENGINES];
	struct crag_handles handles[CRAG_KIND_END];
	struct crag_arenas arenas;

	/* What the modules keep for each client. */
	struct {
		uint32_t mapped, pinned, relayed;
	} regions;
	struct crag_draft_region *draft; /* these three are made when they are first needed */
	struct crag_pins *pins;
	struct crag_block relay_rings;
	struct crag_listing_traffic past_traffic; /* of the QPs that it has destroyed */
	struct crag_cm_channel_object *emptied;	  /* by the request at hand; it is still readable */

	struct crag_report *report; /* the latest that it was given */
	struct crag_teardown {
		struct crag_job job;
		size_t bells_size;
		unsigned int descriptors;
		bool wipes;
	} teardown;
};

/* Takes the descriptor of a new connection. */
void crag_client_accept(struct crag_device *device, int fd);
