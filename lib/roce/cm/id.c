/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes and frees ids, and sets their options. */
#include <stdlib.h>

#include "roce/cm/private.h"

struct crag_cm_id *
crag_cm_id_alloc(struct crag_cm *cm, struct crag_cm_channel *channel)
{
	struct crag_cm_id *id = crag_cm_timers_reserve(&cm->timers, cm->id_count + 1)
					? calloc(1, sizeof(*id))
					: NULL;

	if (!id)
		return NULL;
	id->cm = cm;
	id->channel = channel;
	TAILQ_INIT(&id->notices);
	TAILQ_INIT(&id->unclaimed);
	LIST_INSERT_HEAD(&cm->ids, id, all);
	cm->id_count++;
	return id;
}

void
crag_cm_id_put_hop(struct crag_cm_id *id)
{
	if (id->hop)
		CM_HOST(id->cm, hop_put, id->hop);
	id->hop = NULL;
}

void
crag_cm_id_free(struct crag_cm_id *id)
{
	struct crag_cm *cm = id->cm;

	if (!id->channel) {
		TAILQ_REMOVE(&cm->orphans, id, queue);
		cm->orphan_count--;
	}
	crag_cm_timer_cancel(&cm->timers, &id->timer);
	crag_cm_index_remove(&id->by_local_id);
	crag_cm_index_remove(&id->by_request);
	crag_cm_index_remove(&id->by_own_qp);
	crag_cm_index_remove(&id->by_peer_qp);
	crag_cm_index_remove(&id->by_awaited_qp);
	crag_cm_id_put_hop(id);
	LIST_REMOVE(id, all);
	cm->id_count--;
	free(id);
}

void
crag_cm_id_claim(struct crag_cm_id *id)
{
	if (id->cm->host->release_request)
		CM_HOST(id->cm, release_request, id->listener->owner.client);
	TAILQ_REMOVE(&id->listener->unclaimed, id, queue);
	id->listener->unclaimed_count--;
	id->listener = NULL;
	id->cm->unclaimed_count--;
}

/* In RDMA_PS_IB, a listener of type 0 takes requests of every type. */
static int
qp_type_of(uint32_t port_space, uint32_t wanted)
{
	switch (port_space) {
	case RDMA_PS_TCP:
		return IBV_QPT_RC;
	case RDMA_PS_UDP:
	case RDMA_PS_IPOIB:
		return IBV_QPT_UD;
	case RDMA_PS_IB:
		if (!wanted || (wanted >= IBV_QPT_RC && wanted <= IBV_QPT_UD) ||
		    wanted == IBV_QPT_XRC_SEND || wanted == IBV_QPT_XRC_RECV)
			return (int)wanted;
		return -EINVAL;
	default:
		return -EINVAL;
	}
}

int
crag_cm_id_create(struct crag_cm *cm, struct crag_cm_channel *channel,
		  const struct crag_cm_owner *owner, uint32_t port_space, uint32_t qp_type,
		  struct crag_cm_id **created)
{
	int type = qp_type_of(port_space, qp_type);
	struct crag_cm_id *id = type < 0 ? NULL : crag_cm_id_alloc(cm, channel);

	if (!id) {
		cm->why = type < 0 ? "there is no such port space or type of QP"
				   : "the daemon is out of memory";
		return type < 0 ? type : -ENOMEM;
	}
	id->owner = *owner;
	id->port_space = port_space;
	id->qp_type = type;
	*created = id;
	return 0;
}

static bool
speaks_v1(struct crag_cm *cm)
{
	for (unsigned int i = 0; i < CRAG_NET_GIDS; i++) {
		const struct crag_net_gid *entry = CM_HOST(cm, gid, i);

		if (entry && entry->roce_v1)
			return true;
	}
	return false;
}

static int
set_version(struct crag_cm_id *id, uint32_t version)
{
	if (version > CRAG_CM_ROCE_DISCOVER)
		return CM_REFUSE(id, -EINVAL, "there is no such version of RoCE");
	if (id->state > CM_LISTENING)
		return CM_REFUSE(id, -EINVAL,
				 "choose the version of RoCE before rdma_resolve_addr");
	if (version == CRAG_CM_ROCE_VERSION_1 && !speaks_v1(id->cm))
		return CM_REFUSE(id, -EPROTONOSUPPORT,
				 "the device has no GID for RoCE v1: switch that on in the daemon");
	id->options.roce_version = version;

	int index = id->has_device
			    ? crag_cm_gid_choose(id, &id->path.source.gid, id->path.source.ifindex)
			    : -1;

	if (index >= 0)
		crag_cm_use_gid(id, index);
	return 0;
}

int
crag_cm_set_option(struct crag_cm_id *id, uint32_t option, uint32_t value)
{
	struct cm_options *options = &id->options;

	switch (option) {
	case CRAG_CM_OPTION_TOS:
		options->has_tos = true;
		options->tos = id->path.traffic_class = value;
		return 0;
	case CRAG_CM_OPTION_REUSEADDR:
		if (id->state == CM_LISTENING || (!value && id->state != CM_IDLE))
			return CM_REFUSE(id, -EINVAL, "set REUSEADDR before the id is bound");
		options->reuse_address = value;
		return 0;
	case CRAG_CM_OPTION_AFONLY:
		if (id->state > CM_BOUND)
			return CM_REFUSE(id, -EINVAL,
					 "set AFONLY before the id listens or resolves");
		options->has_af_only = true;
		options->af_only = value;
		return 0;
	case CRAG_CM_OPTION_ACK_TIMEOUT:
		if (cm_is_datagram(id) || value > 31)
			return CM_REFUSE(id, -EINVAL,
					 "ACK_TIMEOUT is for a connected id, and from 0 to 31");
		options->has_ack_timeout = true;
		options->ack_timeout = id->terms.ack_timeout = value;
		return 0;
	case CRAG_CM_OPTION_ROCE_VERSION:
		return set_version(id, value);
	default:
		return CM_REFUSE(id, -ENOSYS, "there is no such option");
	}
}
