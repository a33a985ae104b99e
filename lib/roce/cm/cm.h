/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The connection manager: rdma_cm ids, their port spaces and events, and the InfiniBand CM protocol
 * under them. Its host hands it the clock, the addresses and the datagrams, so it runs on the
 * control thread and in simulation alike. One thread calls all of this, and never from within a
 * host's function. The calls on ids are those of abi/cm.h, which says what they mean.
 */
#pragma once

#include <sys/queue.h>
#include <sys/types.h>

#include "abi/cm.h"
#include "roce/cm/mad.h"
#include "roce/core/counters.h"
#include "roce/image/image.h"

struct crag_cm;
struct crag_cm_id;

struct crag_cm_path {
	struct crag_net_gid source;
	struct crag_gid destination;
	uint32_t flow_label;
	uint8_t index; /* of the source */
	uint8_t traffic_class;
	uint8_t sl;
};

#define CRAG_CM_HOP_LIMIT 64
#define CRAG_CM_EPHEMERAL_PORTS 28232 /* in each port space */

/* Whose an id is. */
struct crag_cm_owner {
	void *client;
	uint64_t cookie;
	uint32_t handle;
	uid_t user;
	bool privileged; /* may bind ports below 1024 without the host being asked */
};

struct crag_cm_host {
	uint64_t guid;
	struct crag_counters *counters;

	uint64_t (*now)(struct crag_cm_host *host);
	/* Asks for crag_cm_run_timers at that time, in place of any time asked for before. */
	void (*wake_at)(struct crag_cm_host *host, uint64_t ns);
	uint32_t (*random)(struct crag_cm_host *host);
	unsigned int (*mtu)(struct crag_cm_host *host); /* RoCE's, in bytes */
	/* `hop` is the word of a hop to use, or 0 for the path's present one. */
	void (*send)(struct crag_cm_host *host, const struct crag_cm_path *path, uint64_t hop,
		     const uint8_t bytes[CRAG_MAD_SIZE]);

	/* As their namesakes in lib/daemon/net. `leave` takes what `join` has returned. */
	const struct crag_net_gid *(*gid)(struct crag_cm_host *host, unsigned int index);
	int (*source_for)(struct crag_cm_host *host, const struct crag_gid *destination,
			  bool roce_v1);
	int (*hop_get)(struct crag_cm_host *host, unsigned int index,
		       const struct crag_gid *destination, struct crag_hop **hop);
	void (*hop_put)(struct crag_cm_host *host, struct crag_hop *hop);
	int (*join)(struct crag_cm_host *host, unsigned int ifindex, const struct crag_gid *group);
	void (*leave)(struct crag_cm_host *host, int membership);

	/* Changes the path's service level and traffic class, if a policy covers the service. */
	void (*classify)(struct crag_cm_host *host, uint64_t service_id, struct crag_cm_path *path);
	/* The QP now serves the service. With `watch`, call crag_cm_heard at its first packet. */
	void (*adopt)(struct crag_cm_host *host, void *client, uint32_t qpn, uint64_t service_id,
		      bool watch);
	/* The extensions to offer, and the call that switches some of them on for a QP. */
	uint32_t extensions;
	int (*extend)(struct crag_cm_host *host, void *client, uint32_t qpn, uint32_t extensions);
	/*
	 * These three may be NULL. A request is held from its coming until the client fetches it.
	 */
	bool (*may_bind_low_port)(struct crag_cm_host *host, void *client);
	bool (*hold_request)(struct crag_cm_host *host, void *client);
	void (*release_request)(struct crag_cm_host *host, void *client);
	/* Both may be NULL. A user holds an ephemeral port once, however many ids share it. */
	bool (*hold_port)(struct crag_cm_host *host, void *client);
	void (*release_port)(struct crag_cm_host *host, void *client);
	/* For the operator. The reason is a constant. */
	void (*failed)(struct crag_cm_host *host, void *client, const struct crag_gid *peer,
		       const char *reason);
};

struct crag_cm_channel {
	TAILQ_HEAD(, crag_cm_notice) notices;
	/* Called when the first event comes and when the last goes. */
	void (*signal)(struct crag_cm_channel *channel, bool waiting);
};

/* NULL for want of memory. Destroy all ids before the manager. */
struct crag_cm *crag_cm_create(struct crag_cm_host *host);
void crag_cm_destroy(struct crag_cm *cm);
/* For a restart: every id. The host carries their channels, owners and hops. */
void crag_cm_carry(struct crag_image *image, struct crag_cm *cm);
extern const struct crag_layout crag_cm_channel_layout;

void crag_cm_receive(struct crag_cm *cm, const struct crag_cm_datagram *datagram);
/* For an answer to the datagram. False if it was not for an address of the device. */
bool crag_cm_path_back(struct crag_cm *cm, const struct crag_cm_datagram *datagram,
		       struct crag_cm_path *path);
void crag_cm_run_timers(struct crag_cm *cm);
/* A packet from `peer_qpn` has reached `qpn`, which is as good as an RTU. */
void crag_cm_heard(struct crag_cm *cm, uint32_t qpn, uint32_t peer_qpn);
/* Whether a peer may know that QP number. It would take a new QP of that number for stale. */
bool crag_cm_has_named(struct crag_cm *cm, uint32_t qpn);
void crag_cm_hops_changed(struct crag_cm *cm);
void crag_cm_gids_changed(struct crag_cm *cm);

/* For a host that cannot stay for the timers: whether a DREQ is unanswered, and repeating all. */
bool crag_cm_is_disconnecting(const struct crag_cm *cm);
void crag_cm_repeat_dreqs(struct crag_cm *cm);

/* Why the latest call that failed did. */
const char *crag_cm_why(const struct crag_cm *cm);
/* How many ids there are, with those that no program has yet or any more. */
unsigned int crag_cm_id_count(const struct crag_cm *cm);

void crag_cm_channel_init(struct crag_cm_channel *channel,
			  void (*signal)(struct crag_cm_channel *, bool));
/* Whether the next event is a CONNECT_REQUEST, whose id will need an owner. */
bool crag_cm_request_is_next(const struct crag_cm_channel *channel);
/* Returns the event's id, or NULL if none is waiting. `heir` counts only for a CONNECT_REQUEST. */
struct crag_cm_id *crag_cm_take_event(struct crag_cm_channel *channel,
				      const struct crag_cm_owner *heir,
				      struct crag_cm_event *event);

int crag_cm_id_create(struct crag_cm *cm, struct crag_cm_channel *channel,
		      const struct crag_cm_owner *owner, uint32_t port_space, uint32_t qp_type,
		      struct crag_cm_id **id);
void crag_cm_id_destroy(struct crag_cm_id *id);
void crag_cm_migrate(struct crag_cm_id *id, struct crag_cm_channel *channel);
int crag_cm_set_option(struct crag_cm_id *id, uint32_t option, uint32_t value);

void crag_cm_query(const struct crag_cm_id *id, struct crag_cm_info *info);
int crag_cm_qp_attr(const struct crag_cm_id *id, uint32_t state,
		    struct crag_cm_qp_attr_reply *reply);

struct crag_cm_summary {
	const char *state;
	const char *port_space;
	uint32_t qpn;
	uint32_t peer_qpn;
};

struct crag_cm_summary crag_cm_summarize(const struct crag_cm_id *id);

/* These three fail with -EDQUOT if the host refuses a port. */
int crag_cm_bind(struct crag_cm_id *id, const union crag_cm_address *address);
int crag_cm_listen(struct crag_cm_id *id, uint32_t backlog);
int crag_cm_resolve_addr(struct crag_cm_id *id, const union crag_cm_address *source,
			 const union crag_cm_address *destination, uint32_t timeout_ms);
int crag_cm_resolve_route(struct crag_cm_id *id);

int crag_cm_connect(struct crag_cm_id *id, const struct crag_cm_param *param);
int crag_cm_accept(struct crag_cm_id *id, const struct crag_cm_param *param);
int crag_cm_reject(struct crag_cm_id *id, const struct crag_cm_param *param);
int crag_cm_establish(struct crag_cm_id *id);
int crag_cm_notify(struct crag_cm_id *id);
int crag_cm_disconnect(struct crag_cm_id *id);

int crag_cm_join(struct crag_cm_id *id, const union crag_cm_address *address, bool send_only,
		 uint64_t cookie);
int crag_cm_leave(struct crag_cm_id *id, const union crag_cm_address *address);
