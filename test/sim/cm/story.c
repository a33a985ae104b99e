/* SPDX-License-Identifier: BSD-3-Clause */
/* What the programs on both hosts do. */
#include <arpa/inet.h>

#include "world.h"

#define PATIENCE (600 * SECOND)

struct crag_cm_event latest;

union crag_cm_address
address(const char *text, uint16_t port)
{
	union crag_cm_address result = {
		.v6 = {.sin6_family = strchr(text, ':') ? AF_INET6 : AF_INET,
		       .sin6_port = htons(port)}};

	cr_assert_eq(inet_pton(result.any.sa_family, text,
			       result.any.sa_family == AF_INET ? (void *)&result.v4.sin_addr
							       : &result.v6.sin6_addr),
		     1);
	return result;
}

static struct crag_cm_owner
next_owner(const struct host *host)
{
	if (host->owned_count + 1 == MAX_OWNED)
		cr_assert_fail("the test makes too many ids");
	return (struct crag_cm_owner){.handle = host->owned_count + 1};
}

struct crag_cm_id *
create(struct host *host, enum rdma_port_space space)
{
	struct crag_cm_owner owner = next_owner(host);

	cr_assert_eq(crag_cm_id_create(host->cm, &host->events.channel, &owner, space, 0,
				       &host->owned[owner.handle]),
		     0);
	return host->owned[++host->owned_count];
}

void
destroy(struct host *host, struct crag_cm_id *id)
{
	for (unsigned int handle = 1; handle <= host->owned_count; handle++)
		if (host->owned[handle] == id)
			host->owned[handle] = NULL;
	crag_cm_id_destroy(id);
}

struct crag_cm_id *
listen_on(struct host *host, enum rdma_port_space space, const char *text, uint16_t port)
{
	struct crag_cm_id *id = create(host, space);
	union crag_cm_address local = address(text, port);

	cr_assert_eq(crag_cm_bind(id, &local) ?: crag_cm_listen(id, 0), 0);
	return id;
}

void
resolve_to(struct host *host, struct crag_cm_id *id, const char *text, uint16_t port)
{
	union crag_cm_address peer = address(text, port);

	cr_assert_eq(crag_cm_resolve_addr(id, &(union crag_cm_address){0}, &peer, 2000), 0);
	expect(host, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	cr_assert_eq(crag_cm_resolve_route(id), 0);
	expect(host, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
}

struct crag_cm_id *
dial(enum rdma_port_space space, uint32_t qpn)
{
	struct crag_cm_id *id = create(&a, space);

	resolve_to(&a, id, "192.0.2.2", PORT);
	cr_assert_eq(crag_cm_connect(id, &(struct crag_cm_param){.qpn = qpn}), 0);
	return id;
}

struct crag_cm_id *
fetch(struct host *host, struct channel *channel, struct crag_cm_event *event)
{
	struct crag_cm_owner heir = next_owner(host);
	bool is_request = crag_cm_request_is_next(&channel->channel);
	struct crag_cm_id *id = crag_cm_take_event(&channel->channel, &heir, event);

	if (is_request)
		host->owned[++host->owned_count] = id;
	if (id && host->owned[event->id] != id)
		cr_assert_fail("an event names another id's handle");
	return id;
}

struct crag_cm_id *
expect(struct host *host, enum rdma_cm_event_type type, int status)
{
	for (uint64_t until = now + PATIENCE; !host->events.readable && step(until);)
		;

	struct crag_cm_id *id = fetch(host, &host->events, &latest);

	cr_assert_not_null(id, "event %d never came", type);
	cr_assert(latest.type == type && latest.status == status,
		  "event %u with status %d came, not %d with %d", latest.type, latest.status, type,
		  status);
	return id;
}

void
expect_silence(void)
{
	run_for(PATIENCE);
	cr_assert(!fetch(&a, &a.events, &latest) && !fetch(&b, &b.events, &latest),
		  "event %u came, with status %d", latest.type, latest.status);
}

struct pair
complete(struct crag_cm_id *active)
{
	struct pair pair = {active, expect(&b, RDMA_CM_EVENT_CONNECT_REQUEST, 0)};

	cr_assert_eq(
		crag_cm_accept(pair.passive, &(struct crag_cm_param){.qpn = QPN_B + b.owned_count}),
		0);
	cr_assert_eq(expect(&a, RDMA_CM_EVENT_CONNECT_RESPONSE, 0), active);
	cr_assert_eq(crag_cm_establish(active), 0);
	cr_assert_eq(expect(&b, RDMA_CM_EVENT_ESTABLISHED, 0), pair.passive);
	return pair;
}

struct pair
connect_pair(void)
{
	struct crag_cm_id *listener = listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT);
	struct pair pair = complete(dial(RDMA_PS_TCP, QPN_A));

	destroy(&b, listener);
	return pair;
}

void
part(struct pair pair)
{
	cr_assert_eq(crag_cm_disconnect(pair.active), 0);
	expect(&b, RDMA_CM_EVENT_DISCONNECTED, 0);
	cr_assert_eq(crag_cm_disconnect(pair.passive), 0);
	expect(&a, RDMA_CM_EVENT_DISCONNECTED, 0);
	expect(&a, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
	expect(&b, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
}

struct crag_mad
last_mad(enum crag_mad_type type)
{
	struct crag_mad mad;

	cr_assert_eq(crag_mad_decode(wire.last[type].bytes, &mad), 0, "no %#x was sent", type);
	return mad;
}

void
inject(const struct crag_mad *mad)
{
	struct crag_cm_datagram datagram = wire.last[CRAG_MAD_REQ];

	crag_mad_encode(mad, datagram.bytes);
	crag_cm_receive(b.cm, &datagram);
}

struct crag_qp_attr
attr_of(const struct crag_cm_id *id, enum ibv_qp_state state)
{
	struct crag_cm_qp_attr_reply reply;

	cr_assert_eq(crag_cm_qp_attr(id, state, &reply), 0);
	return reply.attr;
}
