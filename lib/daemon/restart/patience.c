/* SPDX-License-Identifier: BSD-3-Clause */
/* How long the peers will wait, and the datagram that asks those that are Crag to wait longer. */
#include "daemon/restart/private.h"
#include "roce/wire/vendor_mad.h"

/* doc/restart.md has the format. */
#define KIND_AT CRAG_VENDOR_DATA
#define MS_AT (CRAG_VENDOR_DATA + 4)
#define MOST_MS 60000u

enum kind {
	ASKS = 1,
	AGREES
};

#define TIMEOUT_UNIT_NS 4096ull
/* Timeout 14 and 7 retries, as most programs have. */
#define USUAL_PATIENCE_NS (7 * (TIMEOUT_UNIT_NS << 14))

struct round {
	struct crag_device *device;
	uint64_t until; /* 0 ends the absence */
	bool sends;
	unsigned int count;
};

/* The transaction's number is when the absence ends, by the clock of the host that asks. */
static void
send_mad(struct crag_device *device, const struct crag_cm_path *path, enum kind kind,
	 uint64_t until, uint32_t ms)
{
	uint8_t mad[CRAG_MAD_SIZE];

	crag_vendor_mad_init(mad, CRAG_VENDOR_ABSENCE);
	crag_put64(mad + CRAG_VENDOR_TRANSACTION, until);
	mad[KIND_AT] = kind;
	crag_put32(mad + MS_AT, ms);
	crag_manager_send(&device->manager->host, path, 0, mad);
}

static void
ask(void *context, struct crag_hop *hop, unsigned int index, const struct crag_gid *destination)
{
	struct round *round = context;
	uint64_t now = now_ns();

	if (round->until ? hop->waits_until == round->until : hop->waits_until < now)
		return;
	hop->waits_until = 0;
	round->count++;
	if (round->sends)
		send_mad(round->device,
			 &(struct crag_cm_path){.source = *crag_net_gid(round->device->net, index),
						.destination = *destination,
						.index = index},
			 ASKS, round->until,
			 round->until > now ? (round->until - now) / MS + 1 : 0);
}

unsigned int
crag_patience_ask(struct crag_device *device, uint64_t until, bool sends)
{
	struct round round = {device, until, sends, 0};

	crag_net_visit_peers(device->net, ask, &round);
	return round.count;
}

void
crag_patience_end(struct crag_device *device)
{
	crag_patience_ask(device, 0, true);
}

bool
crag_patience_takes_mad(struct crag_device *device, const struct crag_cm_datagram *datagram)
{
	const uint8_t *mad = datagram->bytes;
	struct crag_cm_path path;

	if (!crag_vendor_mad_is(mad, CRAG_VENDOR_ABSENCE))
		return false;

	struct crag_hop *hop =
		crag_cm_path_back(device->manager->cm, datagram, &path)
			? crag_net_hop_find(device->net, path.index, &path.destination)
			: NULL;
	uint64_t until = crag_get64(mad + CRAG_VENDOR_TRANSACTION);
	uint32_t ms = RTE_MIN(crag_get32(mad + MS_AT), MOST_MS);

	if (hop && mad[KIND_AT] == AGREES)
		hop->waits_until = until;
	if (hop && mad[KIND_AT] == ASKS) {
		hop->away_until = now_ns() + ms * MS;
		if (ms)
			send_mad(device, &path, AGREES, until, ms);
	}
	return true;
}

/* The peer's timeout and retries are not on the wire, but programs give both ends the same. */
static uint64_t
patience_of(const struct crag_qp *qp)
{
	if (qp->state == IBV_QPS_RTR)
		return USUAL_PATIENCE_NS;
	return qp->attr.timeout
		       ? RTE_MAX(qp->attr.retry_cnt, 1) * (TIMEOUT_UNIT_NS << qp->attr.timeout)
		       : NEVER;
}

static void
survey_qp(const struct crag_held_qp *held, uint64_t until, struct survey *survey)
{
	const struct crag_qp *qp = &held->qp;
	enum ibv_qp_state state = qp->state;

	if (!held->hop || held->has_local_peer || state < IBV_QPS_RTR || state == IBV_QPS_ERR)
		return;
	survey->largest_mtu = RTE_MAX(survey->largest_mtu, crag_qp_mtu(qp));
	if (qp->type == IBV_QPT_UC || held->hop->waits_until == until ||
	    patience_of(qp) >= survey->patience_ns)
		return;
	survey->patience_ns = patience_of(qp);
	survey->qpn = qp->entry.number;
	survey->peer = held->peer;
}

void
crag_patience_survey(struct crag_device *device, uint64_t until, struct survey *survey)
{
	const struct crag_client *client;
	const struct crag_qp_object *opener;

	*survey = (struct survey){.patience_ns = NEVER};
	LIST_FOREACH(client, &device->sessions->clients, link)
		CRAG_OBJECT_FOREACH(opener, client, CRAG_KIND_QP)
			survey_qp(opener->held, until, survey);
}
