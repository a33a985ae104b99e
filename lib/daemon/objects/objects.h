/* SPDX-License-Identifier: BSD-3-Clause */
/* The objects of the verbs, as the layers above see them. For the control thread. */
#pragma once

#include "daemon/session/object.h"
#include "roce/sched/modify.h"

#define CRAG_KEPT_FAILURES 32
#define CRAG_PEER_BUCKETS (CRAG_MAX_QP / 8)

struct crag_failure {
	time_t time;
	uid_t uid;
	pid_t pid;
	uint32_t qpn;
	char peer[CRAG_GID_TEXT_MAX];
	char client[CRAG_NAME_MAX];
	const char *reason;
};

/* What the objects of a device's clients have in common. */
struct crag_objects {
	struct crag_device *device;
	struct crag_source engine_events;
	uint64_t last_region_serial;
	LIST_HEAD(crag_qp_list, crag_held_qp) local_peers[CRAG_PEER_BUCKETS]; /* by peer QPN */
	LIST_HEAD(, crag_domain) domains;				      /* of XRC */
	LIST_HEAD(, crag_member) members; /* of multicast groups */
	uint32_t promiscuous_flows;	  /* for which the port is promiscuous */
	uint32_t engine_qps[CRAG_MAX_ENGINES];
	struct crag_arenas qp_memory;
	struct crag_failure failures[CRAG_KEPT_FAILURES];
	unsigned int failure_count;
};

extern const struct crag_module crag_objects_module;

/* A QP and what the control thread holds for it. Several clients may open an XRC target. */
struct crag_held_qp {
	struct crag_qp qp;
	LIST_HEAD(, crag_qp_object) openers;
	struct crag_account *account; /* of its maker, whose share of the engine it uses */
	struct crag_hop *hop;
	struct crag_gid peer;
	uint32_t peer_qpn;
	bool has_local_peer; /* a QP of this device */
	LIST_ENTRY(crag_held_qp) local_peer_link;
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

static inline struct crag_listing_traffic
crag_qp_traffic(const struct crag_qp *qp)
{
	return (struct crag_listing_traffic){qp->tx.packets, qp->tx.bytes, qp->rx.packets,
					     qp->rx.bytes};
}

/* events.c: passes on all events that the engines have raised. */
void crag_events_deliver(struct crag_device *device);
/* Keeps a failure for the operator. `qpn` is 0 for a connection that has no QP yet. */
const struct crag_failure *crag_failure_keep(const struct crag_client *client, uint32_t qpn,
					     const struct crag_gid *peer, const char *reason);

/* extend.c */
int crag_extend(struct crag_device *device, struct crag_qp *qp, uint32_t extensions);

/* service.c: NULL unless a client of that user has the QP open. */
struct crag_held_qp *crag_qp_find_of_user(struct crag_device *device, uid_t uid, uint32_t qpn);
/*
 * Gives a QP the class's share of its engine and its VLAN priority, in any state and until it is
 * reset. A NULL class changes nothing. Returns -ENOENT if that user has no such QP.
 */
int crag_qp_apply_service(struct crag_device *device, uid_t uid, uint32_t qpn,
			  const struct crag_qos_class *class);
