/* SPDX-License-Identifier: BSD-3-Clause */
/* The manager itself: passes each message to its id, and each timeout to its state. */
#include <stddef.h>
#include <stdlib.h>

#include "roce/cm/private.h"

/* So that a great many timeouts do not keep the host from its other work. */
#define TIMERS_A_RUN 256

static_assert(!offsetof(struct crag_cm_id, timer), "a timer is its id");

struct crag_cm *
crag_cm_create(struct crag_cm_host *host)
{
	struct crag_cm *cm = calloc(1, sizeof(*cm));

	if (!cm)
		return NULL;
	cm->host = host;
	cm->wake_at = CM_NEVER;
	cm->requests.seed = cm->own_qps.seed = cm->peer_qps.seed =
		(uint64_t)host->random(host) << 32 | host->random(host);
	TAILQ_INIT(&cm->resolving);
	TAILQ_INIT(&cm->orphans);
	return cm;
}

void
crag_cm_destroy(struct crag_cm *cm)
{
	while (!TAILQ_EMPTY(&cm->orphans))
		crag_cm_id_free(TAILQ_FIRST(&cm->orphans));
	free(cm->timers.heap);
	free(cm);
}

const char *
crag_cm_why(const struct crag_cm *cm)
{
	return cm->why;
}

unsigned int
crag_cm_id_count(const struct crag_cm *cm)
{
	return cm->id_count;
}

bool
crag_cm_has_named(struct crag_cm *cm, uint32_t qpn)
{
	return crag_cm_index_first(&cm->own_qps, 0, qpn);
}

/* Once for each try, so that a peer cannot hold an id for ever. */
static bool
on_mra(struct crag_cm_id *id, const struct cm_message *message)
{
	const struct crag_mad *mra = &message->mad;

	if (!(id->state == CM_REQ_SENT && mra->subject == CRAG_MAD_ABOUT_REQ) &&
	    !(id->state == CM_REP_SENT && mra->subject == CRAG_MAD_ABOUT_REP))
		return false;
	if (id->exchange.extended) {
		CM_COUNT(id->cm, cm_duplicates);
		return true;
	}
	id->exchange.extended = true;
	crag_cm_wait(id, cm_time_ns(cm_min(mra->sender_timeout, CM_LONGEST_SERVICE_TIME)) +
				 crag_cm_interval(id));
	return true;
}

static bool (*const handlers[CRAG_MAD_END])(struct crag_cm_id *, const struct cm_message *) = {
	[CRAG_MAD_MRA] = on_mra,
	[CRAG_MAD_REJ] = crag_cm_on_rej,
	[CRAG_MAD_REP] = crag_cm_on_rep,
	[CRAG_MAD_RTU] = crag_cm_on_rtu,
	[CRAG_MAD_DREQ] = crag_cm_on_dreq,
	[CRAG_MAD_DREP] = crag_cm_on_drep,
	[CRAG_MAD_SIDR_REP] = crag_cm_on_sidr_rep,
};

bool
crag_cm_path_back(struct crag_cm *cm, const struct crag_cm_datagram *datagram,
		  struct crag_cm_path *path)
{
	if (crag_gid_is_multicast(&datagram->source))
		return false;
	for (unsigned int i = 0; i < CRAG_NET_GIDS; i++) {
		const struct crag_net_gid *own = CM_HOST(cm, gid, i);

		/* Within the host, a message may cross from one VLAN to another. */
		if (own && own->roce_v1 == datagram->roce_v1 &&
		    (datagram->local || own->vlan == datagram->vlan) &&
		    crag_gid_equal(&own->gid, &datagram->destination)) {
			*path = (struct crag_cm_path){
				.source = *own, .destination = datagram->source, .index = i};
			return true;
		}
	}
	return false;
}

static struct crag_cm_id *
find_addressee(struct crag_cm *cm, const struct cm_message *message)
{
	const struct crag_mad *mad = &message->mad;

	if (mad->type == CRAG_MAD_REJ && !mad->receiver_id)
		return crag_cm_request_find(cm, message);

	const struct cm_entry *entry = crag_cm_index_first(&cm->local_ids, 0, mad->receiver_id);
	struct crag_cm_id *id = entry ? entry->id : NULL;

	if (!id || !crag_gid_equal(&id->path.destination, &message->path.destination))
		return NULL;
	/* Who refuses a request for want of a listener has no ID of its own. */
	return !id->peer_id || !mad->sender_id || id->peer_id == mad->sender_id ? id : NULL;
}

/* The first answer decides, even a late one in v2. */
static void
end_discovery(struct crag_cm_id *id, const struct cm_message *message)
{
	id->exchange.discovering = false;
	if (id->hop && id->path.source.roce_v1 != message->path.source.roce_v1)
		crag_cm_switch_version(id);
}

void
crag_cm_receive(struct crag_cm *cm, const struct crag_cm_datagram *datagram)
{
	struct cm_message message = {.local = datagram->local};

	CM_COUNT(cm, cm_rx_mads);
	if (crag_mad_decode(datagram->bytes, &message.mad)) {
		CM_COUNT(cm, drop_mad_malformed);
		return;
	}
	if (!crag_cm_path_back(cm, datagram, &message.path)) {
		CM_COUNT(cm, drop_address);
		return;
	}

	enum crag_mad_type type = message.mad.type;

	if (type == CRAG_MAD_REQ || type == CRAG_MAD_SIDR_REQ) {
		crag_cm_on_request(cm, &message);
		return;
	}

	struct crag_cm_id *id = find_addressee(cm, &message);

	if (id && id->exchange.discovering)
		end_discovery(id, &message);
	if (!id && (type == CRAG_MAD_DREQ || type == CRAG_MAD_REP))
		crag_cm_turn_away(cm, &message, type == CRAG_MAD_REP ? CRAG_REJECT_COMM_ID : 0);
	else if (!id || !handlers[type](id, &message))
		CM_COUNT(cm, drop_mad_unexpected);
}

static void
expire(struct crag_cm_id *id)
{
	if (id->state == CM_RESOLVING) {
		crag_cm_resolve_end(id, -ETIMEDOUT);
	} else if (id->state == CM_TIME_WAITING) {
		crag_cm_raise(id, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
		crag_cm_enter(id, CM_CLOSED);
	} else if (id->state == CM_CLOSED && !id->channel) {
		crag_cm_id_free(id);
	} else if (id->state != CM_CLOSED && !crag_cm_retry(id)) {
		CM_COUNT(id->cm, cm_timeouts);
		crag_cm_report_silence(id);
		crag_cm_give_up(id, -ETIMEDOUT);
	}
}

void
crag_cm_run_timers(struct crag_cm *cm)
{
	uint64_t now = CM_HOST(cm, now);

	for (int n = 0; n < TIMERS_A_RUN && cm_timers_earliest(&cm->timers) <= now; n++) {
		struct cm_timer *timer = cm->timers.heap[1];

		crag_cm_timer_cancel(&cm->timers, timer);
		expire((struct crag_cm_id *)timer);
	}
	cm->wake_at = cm_timers_earliest(&cm->timers);
	if (cm->wake_at != CM_NEVER)
		CM_HOST(cm, wake_at, cm->wake_at);
}
