/* SPDX-License-Identifier: BSD-3-Clause */
#include "world.h"

#include <stdlib.h>

#define LATENCY 10000
#define LONG_DELAY (1500 * MS)
#define HOST(calls) ((struct host *)(calls))

struct flight {
	TAILQ_ENTRY(flight) link;
	uint64_t arrival;
	struct host *to;
	struct crag_cm_datagram datagram;
};

struct host a, b;
struct wire wire;
uint64_t now;
static uint64_t chance;
static TAILQ_HEAD(flights, flight) flights = TAILQ_HEAD_INITIALIZER(flights);

void
world_seed(uint64_t seed)
{
	chance = seed;
}

uint32_t
world_random(void)
{
	chance = chance * 6364136223846793005ull + 1442695040888963407ull;
	return chance >> 32;
}

static bool
befalls(uint32_t *planned)
{
	if (!*planned)
		return world_random() % 100 < wire.chaos;
	*planned -= *planned != FOR_EVER;
	return true;
}

static void
launch(struct host *to, const struct crag_cm_datagram *datagram)
{
	struct flight *flight = malloc(sizeof(*flight)), *before = TAILQ_LAST(&flights, flights);

	if (!flight)
		abort();
	*flight = (struct flight){.arrival = now + (befalls(&(uint32_t){0}) ? LONG_DELAY : LATENCY),
				  .to = to,
				  .datagram = *datagram};
	while (before && before->arrival > flight->arrival)
		before = TAILQ_PREV(before, flights, link);
	if (before)
		TAILQ_INSERT_AFTER(&flights, before, flight, link);
	else
		TAILQ_INSERT_HEAD(&flights, flight, link);
}

static struct host *
host_of(const struct crag_gid *gid)
{
	return gid->raw[15] == 1 ? &a : gid->raw[15] == 2 ? &b : NULL;
}

static void
transmit(struct crag_cm_host *calls, const struct crag_cm_path *path, uint64_t hop,
	 const uint8_t bytes[CRAG_MAD_SIZE])
{
	struct host *to = host_of(&path->destination);
	struct crag_cm_datagram datagram = {path->source.gid,  path->destination,
					    path->source.vlan, path->source.roce_v1,
					    to == HOST(calls), {0}};
	struct crag_mad mad;

	if (crag_mad_decode(bytes, &mad))
		cr_assert_fail("a manager sent what is no CM message");
	if (!hop && !HOST(calls)->gids[path->index].ifindex)
		return;
	memcpy(datagram.bytes, bytes, CRAG_MAD_SIZE);
	wire.sent[mad.type]++;
	wire.last[mad.type] = datagram;
	if (!to || befalls(&wire.lose[mad.type]))
		return;
	launch(to, &datagram);
	if (befalls(&wire.repeat[mad.type]))
		launch(to, &datagram);
}

static uint64_t
read_clock(struct crag_cm_host *calls)
{
	(void)calls;
	return now;
}

static void
set_alarm(struct crag_cm_host *calls, uint64_t ns)
{
	HOST(calls)->wake_at = ns;
}

static uint32_t
roll(struct crag_cm_host *calls)
{
	(void)calls;
	return world_random();
}

static unsigned int
read_mtu(struct crag_cm_host *calls)
{
	return HOST(calls)->mtu;
}

static const struct crag_net_gid *
read_gid(struct crag_cm_host *calls, unsigned int index)
{
	return index < GID_COUNT && HOST(calls)->gids[index].ifindex ? &HOST(calls)->gids[index]
								     : NULL;
}

static int
route(struct crag_cm_host *calls, const struct crag_gid *destination, bool roce_v1)
{
	for (int i = 0; i < GID_COUNT; i++) {
		const struct crag_net_gid *own = read_gid(calls, i);

		if (own && own->roce_v1 == roce_v1 && !memcmp(own->gid.raw, destination->raw, 15))
			return i;
	}
	return -ENETUNREACH;
}

static int
take_hop(struct crag_cm_host *calls, unsigned int index, const struct crag_gid *destination,
	 struct crag_hop **hop)
{
	struct host *host = HOST(calls);

	if (host->behind_router && host->gids[index].roce_v1)
		return -ENETUNREACH;
	host->hops++;
	*hop = host_of(destination) == host ? &host->to_self : &host->to_peer;
	return 0;
}

static void
return_hop(struct crag_cm_host *calls, struct crag_hop *hop)
{
	(void)hop;
	HOST(calls)->hops--;
}

static int
join_group(struct crag_cm_host *calls, unsigned int ifindex, const struct crag_gid *group)
{
	(void)ifindex, (void)group;
	return HOST(calls)->memberships++;
}

static void
leave_group(struct crag_cm_host *calls, int membership)
{
	(void)membership;
	HOST(calls)->memberships--;
}

static void
apply_policy(struct crag_cm_host *calls, uint64_t service_id, struct crag_cm_path *path)
{
	(void)calls;
	if (service_id == (RDMA_PS_TCP << 16 | CLASSED_PORT)) {
		path->sl = CLASS_SL;
		path->traffic_class = CLASS_TOS;
	}
}

static void
note_qp(struct crag_cm_host *calls, void *client, uint32_t qpn, uint64_t service_id, bool watch)
{
	(void)client, (void)service_id, (void)watch;
	HOST(calls)->adopted_qpn = qpn;
}

static void
note_failure(struct crag_cm_host *calls, void *client, const struct crag_gid *peer,
	     const char *reason)
{
	(void)client, (void)peer;
	HOST(calls)->failure = reason;
}

static void
note_readable(struct crag_cm_channel *channel, bool waiting)
{
	if (((struct channel *)channel)->readable == waiting)
		cr_assert_fail("a channel was signalled twice the same way");
	((struct channel *)channel)->readable = waiting;
}

void
channel_init(struct channel *channel)
{
	crag_cm_channel_init(&channel->channel, note_readable);
	channel->readable = false;
}

static void
host_begin(struct host *host, uint8_t number)
{
	const struct crag_gid ipv4 = crag_gid_from_ipv4((uint8_t[]){192, 0, 2, number});
	const uint8_t mac[6] = {2, 0, 0, 0, 0, number};

	*host = (struct host){
		.calls = {.guid = 0x1000 + number,
			  .counters = &host->counters,
			  .now = read_clock,
			  .wake_at = set_alarm,
			  .random = roll,
			  .mtu = read_mtu,
			  .send = transmit,
			  .gid = read_gid,
			  .source_for = route,
			  .hop_get = take_hop,
			  .hop_put = return_hop,
			  .join = join_group,
			  .leave = leave_group,
			  .classify = apply_policy,
			  .adopt = note_qp,
			  .failed = note_failure},
		.gids =
			{
				[GID_IPV4] = {ipv4, 1, .vlan = CRAG_NO_VLAN},
				[GID_IPV6] = {{{0x20, 1, 0x0d, 0xb8, [15] = number}},
					      1,
					      .vlan = CRAG_NO_VLAN},
				[GID_V1] = {ipv4, 1, CRAG_NO_VLAN, .roce_v1 = true},
				[GID_VLAN] = {crag_gid_from_ipv4((uint8_t[]){198, 51, 100, number}),
					      2, .vlan = 100},
			},
		.mtu = 4096,
		.wake_at = UINT64_MAX,
	};
	host->to_peer.word = crag_hop_word(CRAG_HOP_READY, mac);
	host->to_self.word = crag_hop_word(CRAG_HOP_LOCAL, mac);
	channel_init(&host->events);
	host->cm = crag_cm_create(&host->calls);
	cr_assert_not_null(host->cm);
}

void
world_begin(void)
{
	wire = (struct wire){0};
	host_begin(&a, 1);
	host_begin(&b, 2);
}

void
world_end(void)
{
	struct host *hosts[] = {&a, &b};

	for (int i = 0; i < 2; i++)
		for (unsigned int handle = 1; handle <= hosts[i]->owned_count; handle++)
			if (hosts[i]->owned[handle])
				crag_cm_id_destroy(hosts[i]->owned[handle]);
	run_for(300 * SECOND);
	for (int i = 0; i < 2; i++) {
		/* Criterion does not fail a test for an assertion in its teardown. */
		if (crag_cm_id_count(hosts[i]->cm) || hosts[i]->hops || hosts[i]->memberships ||
		    hosts[i]->events.readable)
			abort();
		crag_cm_destroy(hosts[i]->cm);
	}
}

bool
step(uint64_t until)
{
	struct flight *flight = TAILQ_FIRST(&flights);
	struct host *host = a.wake_at <= b.wake_at ? &a : &b;
	uint64_t next =
		flight && flight->arrival <= host->wake_at ? flight->arrival : host->wake_at;

	if (next > until) {
		now = until;
		return false;
	}
	now = next;
	if (flight && flight->arrival == now) {
		TAILQ_REMOVE(&flights, flight, link);
		crag_cm_receive(flight->to->cm, &flight->datagram);
		free(flight);
	} else {
		host->wake_at = UINT64_MAX;
		crag_cm_run_timers(host->cm);
	}
	return true;
}

void
run_for(uint64_t ns)
{
	for (uint64_t until = now + ns; step(until);)
		;
}
