/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of lib/daemon/objects ask of each other. */
#pragma once

#include "daemon/objects/objects.h"
#include "roce/sched/carry.h"

/* The engine that may touch a queue without its lock. */
struct crag_home {
	bool settled;
	unsigned int engine;
};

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

/* ring.c: notes that an engine is about to use a queue, and has the queue locked if that makes two.
 */
void crag_queue_admit(struct crag_device *device, struct crag_home *home,
		      struct crag_sharing *sharing, unsigned int engine);

/* Allocates a ring of at least `slots`, and describes it for both sides. */
int crag_ring_alloc(struct crag_client_request *request, uint32_t slots, uint32_t stride,
		    struct crag_block *block, struct crag_ring *ring,
		    struct crag_ring_place *place);
int crag_rq_alloc(struct crag_client_request *request, uint32_t max_wr, uint32_t max_sge,
		  struct crag_block *block, struct crag_rq *rq, struct crag_ring_place *place);
int crag_shared_alloc(struct crag_client_request *request, size_t size, struct crag_block *block);

/* address.c: checks the attributes, and takes a hop that the caller must put back. */
int crag_address_resolve(struct crag_client_request *request, const struct crag_ah_attr *attr,
			 uint32_t entropy, struct crag_route *route, struct crag_hop **hop);

/* events.c */
void crag_events_broadcast(struct crag_device *device, enum ibv_event_type type);
/* Keeps and logs a QP's failure. `peer` may be NULL. */
void crag_failure_record(const struct crag_client *client, const struct crag_held_qp *held,
			 const struct crag_gid *peer, enum crag_hop_state hop);

/* multicast.c: gives the engines the device's addresses and the members of its groups anew. */
int crag_listeners_publish(struct crag_device *device);
void crag_multicast_leave_all(struct crag_device *device, struct crag_held_qp *held);

/* flow.c: checks a request for a raw packet QP, and its proof of CAP_NET_RAW. */
int crag_raw_admit(struct crag_client_request *request);

/* local_peers.c: before a QP takes a peer, fails those that would pose as that; or refuses. */
int crag_local_peer_check(struct crag_client_request *request, const struct crag_held_qp *held,
			  const struct crag_hop *hop, uint32_t peer_qpn);
/* After its peer has changed. */
void crag_local_peer_track(struct crag_device *device, struct crag_held_qp *held);
void crag_local_peer_forget(struct crag_held_qp *held);
/* For one that a restart has carried. */
void crag_local_peer_resume(struct crag_device *device, struct crag_held_qp *held);

/* mapped.c, pins.c and relay.c: for a client whose regions have ended. */
void crag_draft_discard(struct crag_client *client);
void crag_pins_close(struct crag_client *client);
void crag_relays_close(struct crag_client *client);

/* Each file's share of a restart: see roce/image/image.h. */
void crag_opener_carry(struct crag_image *image, struct crag_device *device,
		       struct crag_object *object);
void crag_domains_carry(struct crag_image *image, struct crag_objects *objects);
void crag_members_carry(struct crag_image *image, struct crag_objects *objects);
void crag_draft_carry(struct crag_image *image, struct crag_client *client);
void crag_pins_carry(struct crag_image *image, struct crag_device *device,
		     struct crag_client *client);
void crag_relays_carry(struct crag_image *image, struct crag_device *device,
		       struct crag_client *client);

/* What module.c lists. */
extern const struct crag_object_type crag_pd_type, crag_xrcd_type, crag_channel_type, crag_cq_type,
	crag_mr_type, crag_ah_type, crag_srq_type, crag_qp_type, crag_mw_type, crag_flow_type;
crag_handler crag_on_alloc_mw, crag_on_alloc_pd, crag_on_arm_srq, crag_on_ask_to_pin,
	crag_on_attach_mcast, crag_on_create_ah, crag_on_create_channel, crag_on_create_cq,
	crag_on_create_flow, crag_on_create_qp, crag_on_create_srq, crag_on_detach_mcast,
	crag_on_extend_qp, crag_on_lend_bank, crag_on_map_piece, crag_on_modify_qp, crag_on_open_qp,
	crag_on_open_relay, crag_on_open_xrcd, crag_on_query_device, crag_on_query_gid,
	crag_on_query_port, crag_on_query_qp, crag_on_query_srq, crag_on_reg_mr, crag_on_rereg_mr,
	crag_on_resize_cq;
