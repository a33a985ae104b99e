/* SPDX-License-Identifier: BSD-3-Clause */
/* The control thread's view of the device and of its clients. No other thread touches these. */
#pragma once

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>

#include "abi/monitor.h"
#include "abi/socket.h"
#include "daemon/base/log.h"
#include "daemon/base/loop.h"
#include "daemon/config/plan.h"
#include "daemon/control/daemon.h"
#include "daemon/net/net.h"
#include "daemon/session/account.h"
#include "daemon/session/arena.h"

#define CRAG_KEPT_FAILURES 32
#define CRAG_AIM_BUCKETS (CRAG_MAX_QP / 8)
#define CRAG_NAME_MAX 16

struct crag_object;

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
	struct crag_daemon *daemon;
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
	struct crag_doorbell *bells;
	int alarm; /* only if the links have one */
	struct crag_bell_link bell_links[CRAG_MAX_ENGINES];
	struct crag_handles handles[CRAG_KIND_END];
	struct crag_arenas arenas;
	struct {
		uint32_t mapped, pinned, relayed;
	} regions;
	struct crag_draft_region *draft; /* these three are made when they are first needed */
	struct crag_pins *pins;
	struct crag_block relay_rings;
	struct crag_listing_traffic departed; /* of the QPs that it has destroyed */

	struct crag_cm_channel_object *emptied; /* by the request at hand; it is still readable */
	struct crag_report *report;		/* the latest that it was given */
	struct crag_parting {
		struct crag_job job;
		size_t bells_size;
		unsigned int descriptors;
		bool wipes;
	} parting;
};

struct crag_failure {
	time_t time;
	uid_t uid;
	pid_t pid;
	uint32_t qpn;
	char peer[CRAG_GID_TEXT_MAX];
	char client[CRAG_NAME_MAX];
	const char *reason;
};

struct crag_daemon {
	struct crag_shared shared;
	struct crag_daemon *next; /* the process's next device */
	unsigned int other_devices;
	char name[CRAG_NAME_MAX];
	struct crag_plan plan;
	struct crag_config config;
	struct crag_port port;
	bool has_port;
	struct crag_net *net;
	struct crag_engines *engines;
	struct crag_manager *manager;
	struct crag_monitor *monitor;
	struct crag_bank_caches *bank_caches;
	uid_t uid;
	struct crag_device_page *page;
	int page_fd;
	struct robust_list_head robust_head;
	struct robust_list robust_entry;
	pthread_t threads[2]; /* the tap's, then the control thread */
	unsigned int thread_count;

	int loop;
	bool stopping;
	struct crag_source listener;
	struct crag_source signals;
	struct crag_source stop;
	struct crag_source tick;
	struct crag_source net_events;
	struct crag_source engine_events;
	struct crag_source helper_events;
	char socket_path[CRAG_SOCKET_PATH_MAX];

	struct crag_port_link link;
	bool active;
	LIST_HEAD(, crag_client) clients; /* the newest first */
	uint64_t last_client_id;
	uint64_t last_region_serial;
	struct crag_accounts accounts;
	LIST_HEAD(crag_aimers, crag_held_qp) aimers[CRAG_AIM_BUCKETS];
	LIST_HEAD(, crag_domain) domains;
	LIST_HEAD(, crag_member) members;
	uint32_t objects[CRAG_KIND_END];
	uint32_t overhearing_flows; /* for which the port is promiscuous */
	uint32_t engine_qps[CRAG_MAX_ENGINES];
	struct crag_arenas qp_memory;
	uint32_t most_objects; /* since the heap was trimmed */
	struct crag_failure failures[CRAG_KEPT_FAILURES];
	unsigned int failure_count;
};

/* daemon.c: one device. devices.c runs all of the process's together. */
int crag_device_open(const struct crag_config *config, const struct crag_plan *plan,
		     struct crag_daemon **opened);
/* Starts its threads other than the engines. */
int crag_device_start(struct crag_daemon *daemon);
void crag_device_close(struct crag_daemon *daemon);

/* listener.c */
int crag_listener_open(struct crag_daemon *daemon);
void crag_listener_close(struct crag_daemon *daemon);

/* client.c */
void crag_client_accept(struct crag_daemon *daemon, int fd);
void crag_client_end(struct crag_client *client);

/* mapped.c, pins.c and relay.c: for a client whose regions have ended. */
void crag_draft_discard(struct crag_client *client);
void crag_pins_close(struct crag_client *client);
void crag_relays_close(struct crag_client *client);

/* parting.c: the last step of a client's end. It hangs up and frees the client, perhaps later. */
void crag_client_part(struct crag_client *client, size_t bells_size, unsigned int descriptors);

/* link.c: follows the port and the kernel's interface, and tells the clients what changed. */
void crag_link_refresh(struct crag_daemon *daemon, unsigned int net_changes);
/* Reads the kernel's news first: a program that runs right after `ip` must see what `ip` did. */
void crag_link_catch_up(struct crag_daemon *daemon);
uint64_t crag_link_guid(const struct crag_daemon *daemon);
unsigned int crag_link_mtu(const struct crag_daemon *daemon);

/*
 * service.c: gives a QP the class's share of its engine and its VLAN priority, in any state and
 * until it is reset. A NULL class changes nothing. Returns -ENOENT if that user has no such QP.
 */
int crag_qp_apply_service(struct crag_daemon *daemon, uid_t uid, uint32_t qpn,
			  const struct crag_qos_class *class);

/* manager.c: the connection manager. It opens after the engines, and closes before them. */
int crag_manager_open(struct crag_daemon *daemon);
/* Once the clients have ended: waits up to a second for their peers to have heard of it. */
void crag_manager_part(struct crag_daemon *daemon);
void crag_manager_close(struct crag_daemon *daemon);
void crag_manager_follow_net(struct crag_daemon *daemon, unsigned int net_changes);
void crag_manager_heard(struct crag_daemon *daemon, uint32_t qpn, uint32_t peer_qpn);

/* manager_ids.c: after a request. Returns whether the reply must wait for the user's helper. */
bool crag_manager_settle(struct crag_client *client);

/* monitor.c: what the operator sees. It opens after the engines, and closes before them. */
int crag_monitor_open(struct crag_daemon *daemon);
void crag_monitor_close(struct crag_daemon *daemon);

/* reclaim.c: call it at each tick. */
void crag_reclaim(struct crag_daemon *daemon);

/* capture.c: ends the client's capture, if it has one. */
void crag_capture_end(const struct crag_client *client);

/* events.c */
void crag_events_deliver(struct crag_daemon *daemon);
void crag_events_broadcast(struct crag_daemon *daemon, enum ibv_event_type type);

/* multicast.c: gives the engines the device's addresses and the members of its groups anew. */
int crag_listeners_publish(struct crag_daemon *daemon);
