/* SPDX-License-Identifier: BSD-3-Clause */
/* What clients create through requests, and the life that all of it has in common. */
#pragma once

#include <errno.h>
#include <stdio.h>

#include "daemon/device/device.h"
#include "roce/rc/qp.h"

/* A request being served. The body has been filled up with zeros, and the reply is zero. */
struct crag_request {
	struct crag_daemon *daemon;
	struct crag_client *client;
	enum crag_op op;
	const void *body;
	struct crag_fds *fds; /* closed afterwards, unless the handler takes them */
	void *reply;
	struct crag_fds reply_fds; /* closed once they are sent */
	char why[CRAG_WHY_MAX];
	bool over_quota; /* which the log has been told of */
	bool resumed;	 /* it has been deferred once */
};

/*
 * A handler that returns this is called again, with the same request, when the user's helper has
 * done all the jobs that it has by then. The client waits meanwhile.
 */
#define CRAG_DEFER (-ERESTART)

/* Says why the request is refused, with the cure, and returns `err`. */
#define crag_refuse(request, err, ...) (snprintf((request)->why, CRAG_WHY_MAX, __VA_ARGS__), (err))

/* Says which of the user's quotas was just in the way, and returns -ENOMEM. */
int crag_refuse_for_quota(struct crag_request *request);

/* Adds a copy of a descriptor that the daemon keeps to the reply. */
int crag_reply_share(struct crag_request *request, int fd);

#define CRAG_MAX_USES 4

struct crag_object {
	struct crag_client *client;
	enum crag_kind kind;
	uint32_t handle;
	uint32_t users; /* objects that must be destroyed before this one */
	struct crag_object *uses[CRAG_MAX_USES];
};

struct crag_object_type {
	const char *name;
	const char *key; /* in the status */
	uint32_t limit;	 /* for the device */
	size_t size;
	/* Makes the object unreachable for the engines; or refuses, and changes nothing. */
	int (*withdraw)(struct crag_object *object);
	/* Optional: the same for several objects of an ending client, where that is cheaper. */
	void (*withdraw_many)(struct crag_object **objects, unsigned int count);
	/* Frees what it holds, once no engine can be using it. It may be only half made. */
	void (*release)(struct crag_object *object);
	/* Optional: whether its destruction lasts until the helper has done what `release` left. */
	bool (*awaits_helper)(const struct crag_object *object);
};

extern const struct crag_object_type *const crag_object_types[CRAG_KIND_END];
extern const struct crag_object_type crag_xrcd_type, crag_channel_type, crag_cq_type, crag_mr_type,
	crag_ah_type, crag_srq_type, crag_qp_type, crag_mw_type, crag_cm_channel_type,
	crag_cm_id_type;

/* These two return NULL with the reason in the request: -ENOMEM and -EINVAL are then to follow. */
void *crag_object_create(struct crag_request *request, enum crag_kind kind);
void *crag_object_find(struct crag_request *request, enum crag_kind kind, uint32_t handle);

/* `used` may be NULL. */
void crag_object_use(struct crag_object *object, struct crag_object *used);
void crag_object_drop_uses(struct crag_object *object);
/* For an object that no engine can reach. Returns `err`, for a creation that has failed. */
int crag_object_free(struct crag_object *object, int err);
/* For an ending client: does a bounded part of the next call's work. Returns whether more is left.
 */
bool crag_objects_destroy_some(struct crag_client *client);
void crag_objects_destroy_all(struct crag_client *client);

/* Visits a client's objects of one kind; the one at hand may be freed. */
#define CRAG_OBJECT_FOREACH(variable, client, kind)                                                \
	for (uint32_t at_ = 0; at_ < (client)->handles[kind].used; at_++)                          \
		if (((variable) = (void *)(client)->handles[kind].slots[at_].object))

/* The engine that may touch a queue without its lock. */
struct crag_home {
	bool settled;
	unsigned int engine;
};

/* Notes that an engine is about to use a queue, and has the queue locked if that makes two. */
void crag_queue_admit(struct crag_daemon *daemon, struct crag_home *home,
		      struct crag_sharing *sharing, unsigned int engine);

/* Allocates a ring of at least `slots`, and describes it for both sides. */
int crag_ring_alloc(struct crag_request *request, uint32_t slots, uint32_t stride,
		    struct crag_block *block, struct crag_ring *ring,
		    struct crag_ring_place *place);
int crag_rq_alloc(struct crag_request *request, uint32_t max_wr, uint32_t max_sge,
		  struct crag_block *block, struct crag_rq *rq, struct crag_ring_place *place);
int crag_shared_alloc(struct crag_request *request, size_t size, struct crag_block *block);

struct crag_channel_object {
	struct crag_object object;
	struct crag_outbox outbox;
};

struct crag_cq_object {
	struct crag_object object;
	struct crag_channel_object *channel;
	struct crag_home home;
	struct crag_block shared;
	struct crag_block ring;
	struct crag_cq cq;
};

struct crag_xrcd_object {
	struct crag_object object;
	struct crag_domain *domain;
};

struct crag_srq_object {
	struct crag_object object;
	struct crag_home home;
	struct crag_block ring;
	struct crag_rq rq;
};

/* A QP and what the control thread holds for it. Several clients may open an XRC target. */
struct crag_held_qp {
	struct crag_qp qp;
	LIST_HEAD(, crag_qp_object) openers;
	struct crag_account *account; /* of its maker, whose share of the engine it uses */
	struct crag_hop *hop;
	struct crag_gid peer;
	uint32_t peer_qpn;
	bool aims; /* at a QP of this device */
	LIST_ENTRY(crag_held_qp) aim;
	unsigned int groups;
	struct crag_block self; /* this and the next are the daemon's own */
	struct crag_block records;
	struct crag_block shared;
	struct crag_block sq;
	struct crag_block rq;
};

struct crag_qp_object {
	struct crag_object object;
	LIST_ENTRY(crag_qp_object) link;
	struct crag_held_qp *held;
};

/* address.c: checks the attributes, and takes a hop that the caller must put back. */
int crag_address_resolve(struct crag_request *request, const struct crag_ah_attr *attr,
			 uint32_t entropy, struct crag_route *route, struct crag_hop **hop);

/* events.c: keeps a QP's failure for the operator. `peer` may be NULL. */
void crag_failure_record(const struct crag_client *client, const struct crag_held_qp *held,
			 const struct crag_gid *peer, enum crag_hop_state hop);
/* The same without a line in the log; `qpn` is 0 for a connection that has none yet. */
const struct crag_failure *crag_failure_keep(const struct crag_client *client, uint32_t qpn,
					     const struct crag_gid *peer, const char *reason);

/* parting.c: counts a report's file against the user until the client's next report, or its end. */
int crag_report_lend(struct crag_request *request, int fd, size_t size);

/* ring.c: whether a request that found no room should be deferred, since some may be coming. */
bool crag_awaits_refunds(const struct crag_request *request);

/* extend.c */
int crag_extend(struct crag_daemon *daemon, struct crag_qp *qp, uint32_t extensions);

/* multicast.c */
void crag_multicast_leave_all(struct crag_daemon *daemon, struct crag_held_qp *held);

/* service.c: NULL unless a client of that user has the QP open. */
struct crag_held_qp *crag_qp_find_of_user(struct crag_daemon *daemon, uid_t uid, uint32_t qpn);

/* raw.c: checks a request for a raw packet QP, and its proof of CAP_NET_RAW. */
int crag_raw_admit(struct crag_request *request);
extern const struct crag_object_type crag_flow_type;

/* listing.c: keeps the traffic of a QP that is being destroyed in its client's sum. */
void crag_listing_depart(struct crag_client *client, const struct crag_qp *qp);

/* capture.c: call it when a QP's peer may have changed. */
void crag_capture_follow(struct crag_daemon *daemon, const struct crag_held_qp *held);

/* aim.c: before a QP takes a peer, fails those that would pose as that; or refuses. */
int crag_aim_prepare(struct crag_request *request, const struct crag_held_qp *held,
		     const struct crag_hop *hop, uint32_t peer_qpn);
/* After its peer has changed. */
void crag_aim_note(struct crag_daemon *daemon, struct crag_held_qp *held);
void crag_aim_drop(struct crag_held_qp *held);

/* One for each request. */
typedef int crag_handler(struct crag_request *request);
crag_handler crag_on_query_device, crag_on_query_port, crag_on_query_gid, crag_on_status,
	crag_on_stats, crag_on_open, crag_on_map_arena, crag_on_destroy, crag_on_alloc_pd,
	crag_on_reg_mr, crag_on_rereg_mr, crag_on_alloc_mw, crag_on_create_channel,
	crag_on_create_cq, crag_on_resize_cq, crag_on_create_qp, crag_on_modify_qp,
	crag_on_query_qp, crag_on_extend_qp, crag_on_create_srq, crag_on_arm_srq, crag_on_query_srq,
	crag_on_create_ah, crag_on_open_xrcd, crag_on_open_qp, crag_on_attach_mcast,
	crag_on_detach_mcast, crag_on_create_flow;
crag_handler crag_on_open_alarm;
crag_handler crag_on_map_piece, crag_on_ask_to_pin, crag_on_lend_bank, crag_on_open_relay;
crag_handler crag_on_listing, crag_on_capture, crag_on_capture_end;
/* The last serves every other request of abi/cm.h. */
crag_handler crag_on_cm_create_channel, crag_on_cm_create_id, crag_on_cm_get_event,
	crag_on_cm_migrate, crag_on_cm_call;

/* dispatch.c: serves one message and fills in its reply. The caller closes what both carry. */
void crag_dispatch(struct crag_client *client, struct crag_msg *msg, bool resumed,
		   struct crag_msg *reply);
