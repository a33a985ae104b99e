/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of an id, and of the channel that a synchronous one has to itself. */
#pragma once

#include <assert.h>

#include "client/rdmacm/channel.h"
#include "client/rdmacm/provider.h"

#define RCM_ID_OPTIONS (RDMA_OPTION_ID_ACK_TIMEOUT + 1)

/* An option of level RDMA_OPTION_ID as it was given, in case the id moves to the stock library. */
struct rcm_saved_option {
	int value;
	size_t size; /* 0 if it was never set */
};

struct rcm_id {
	struct rdma_cm_id rdma;
	/* The stock library's rsockets read these, as if the id were one of that library's. */
	const void *stock_device; /* NULL, so that it asks every device for the size of a queue */
	char stock_unread[24];
	int synchronous;

	TAILQ_ENTRY(rcm_id) link;
	const struct rcm_provider *provider;
	/* A wildcard listener may have both of these, and then its provider is the daemon. */
	uint32_t handle; /* in the daemon, or 0 */
	struct rdma_cm_id *stock;
	unsigned int device; /* the one of the daemon's that `handle` is on */
	/* A wildcard listener's handles on the other devices. They count only beside `handle`. */
	uint32_t other_listeners[CRAG_MAX_DEVICES];

	bool inherited; /* through fork */
	bool owed_removal;
	struct rcm_event *posted, *last_posted; /* by this library, and not yet fetched */
	struct rdma_addrinfo *addrinfo;		/* from rdma_resolve_addrinfo */
	bool failed;	    /* has had CONNECT_ERROR, after which the peer's DREQ is no news */
	bool disconnected;  /* has had DISCONNECTED */
	bool disconnecting; /* the program has called rdma_disconnect */
	bool dying;	    /* in rdma_destroy_id */
	uint64_t events_given;
	uint64_t events_acked;

	/* What the peer's request asked for. */
	uint8_t responder_resources;
	uint8_t initiator_depth;

	struct ibv_sa_path_rec path;
	struct rcm_saved_option options[RCM_ID_OPTIONS];
	struct rcm_saved_option roce_version;
	LIST_HEAD(, rcm_group) groups;

	/* A listener from rdma_create_ep gives each request a QP like this, unless the type is 0.
	 */
	struct ibv_qp_init_attr request_qp;
	struct ibv_pd *request_pd;
};

static_assert(offsetof(struct rcm_id, synchronous) == sizeof(struct rdma_cm_id) + 32,
	      "where rdma-core 44 to 65 have it");

static inline struct rcm_id *
rcm_id(struct rdma_cm_id *id)
{
	return vb_container(id, struct rcm_id, rdma);
}

static inline bool
rcm_id_is_datagram(const struct rcm_id *id)
{
	return id->rdma.qp_type == IBV_QPT_UD;
}

/* The type of QP that a port space implies. */
static inline enum ibv_qp_type
rcm_qp_type_of(int port_space)
{
	return port_space == RDMA_PS_UDP || port_space == RDMA_PS_IPOIB ? IBV_QPT_UD : IBV_QPT_RC;
}

/* Without a channel, the id is synchronous. */
int rcm_id_create(struct rcm_channel *channel, void *context, enum rdma_port_space port_space,
		  enum ibv_qp_type qp_type, struct rdma_cm_id **made);

/* Completes the id that a provider has made for a request. It is destroyed if that fails. */
int rcm_id_adopt(struct rcm_id *id, struct rcm_id *listener);

/* These wait, without the lock, until the id's events have been acknowledged. */
int rcm_id_destroy(struct rcm_id *id);
int rcm_id_migrate(struct rcm_id *id, struct rcm_channel *channel);
