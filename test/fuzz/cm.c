/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two connection managers on test/sim's wire. The input makes their programs' calls in any order,
 * loses and repeats their messages, forges others from those that passed, and takes addresses away.
 * Every event must name a living id of its channel, and in the end nothing may be left.
 */
#include "input.h"
#include "world.h"

#define MAX_IDS 64

struct side {
	struct host *host;
	struct channel spare; /* to migrate to */
	struct crag_net_gid removed[GID_COUNT];
	uint32_t latest; /* the handle that was made last, or that had the last event */
};

static struct side sides[2];

static union crag_cm_address
some_address(uint8_t usual_host)
{
	static const uint8_t ipv4[][4] = {{192, 0, 2}, {198, 51, 100}, {127}, {239, 1}, {10}};
	static const uint8_t ipv6[][4] = {{0x20, 1, 0x0d, 0xb8}, {0}, {0xff, 0x0e}, {0xfe, 0x80}};
	uint8_t host = ONE_OF(usual_host, usual_host, usual_host, usual_host, 1, 2, 3);
	uint16_t port = htobe16(ONE_OF(PORT, PORT, PORT, PORT, CLASSED_PORT, 0, 80));
	union crag_cm_address address = {.v4 = {.sin_family = AF_INET, .sin_port = port}};
	uint8_t *bytes = (uint8_t *)&address.v4.sin_addr;

	if (below(4) == 3) {
		address.v6.sin6_family = AF_INET6;
		address.v6.sin6_scope_id = below(3);
		bytes = address.v6.sin6_addr.s6_addr;
		memcpy(bytes, ipv6[ONE_OF(0, 0, 0, 1, 2, 3)], 4);
		bytes[15] = host;
	} else {
		memcpy(bytes, ipv4[ONE_OF(0, 0, 0, 0, 0, 1, 2, 3, 4)], 4);
		bytes[3] = host;
	}
	if (!usual_host && !host)
		memset(bytes, 0, 4);
	if (rarely())
		spoil(&address, sizeof(address));
	return address;
}

static struct crag_cm_param
some_param(void)
{
	struct crag_cm_param param = {.qpn = QPN_A + below(8)};

	if (rarely())
		spoil(&param, offsetof(struct crag_cm_param, data) + 4);
	return param;
}

static struct crag_cm_id *
make_id(struct side *side)
{
	struct host *host = side->host;
	struct crag_cm_owner owner = {.handle = host->owned_count + 1, .privileged = below(2)};
	uint32_t space = mostly(ONE_OF(RDMA_PS_TCP, RDMA_PS_TCP, RDMA_PS_TCP, RDMA_PS_UDP,
				       RDMA_PS_IB, RDMA_PS_IPOIB));
	uint32_t type = space != RDMA_PS_IB ? 0
					    : ONE_OF(IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD,
						     IBV_QPT_XRC_SEND, IBV_QPT_XRC_RECV, 99);

	if (owner.handle > MAX_IDS || crag_cm_id_create(host->cm, &host->events.channel, &owner,
							space, type, &host->owned[owner.handle]))
		return NULL;
	side->latest = ++host->owned_count;
	if (rarely())
		crag_cm_set_option(host->owned[owner.handle], CRAG_CM_OPTION_ROCE_VERSION,
				   below(3));
	return host->owned[owner.handle];
}

static void
start_listener(struct side *side)
{
	struct crag_cm_id *id = make_id(side);
	union crag_cm_address local = some_address(0);

	if (id && !crag_cm_bind(id, &local))
		crag_cm_listen(id, below(4));
}

static void
resolve(struct side *side, struct crag_cm_id *id)
{
	union crag_cm_address source = {0}, peer = some_address(side == sides ? 2 : 1);

	if (rarely())
		source = some_address(side == sides ? 1 : 2);
	if (id)
		crag_cm_resolve_addr(id, &source, &peer, mostly(2000));
}

static void
call(struct side *side, uint32_t handle)
{
	static int (*const plain[])(struct crag_cm_id *) = {crag_cm_disconnect, crag_cm_establish,
							    crag_cm_notify, crag_cm_resolve_route};
	static int (*const with_param[])(struct crag_cm_id *, const struct crag_cm_param *) = {
		crag_cm_reject, crag_cm_accept, crag_cm_connect};
	struct crag_cm_id *id = side->host->owned[handle];
	union crag_cm_address address;
	struct crag_cm_param param;
	struct crag_cm_info info;
	uint32_t option;

	switch (id ? below(11) : UINT32_MAX) {
	case 0:
		plain[below(COUNT(plain))](id);
		break;
	case 1:
		param = some_param();
		with_param[below(COUNT(with_param))](id, &param);
		break;
	case 2:
		side->host->owned[handle] = NULL;
		crag_cm_id_destroy(id);
		break;
	case 3:
		crag_cm_query(id, &info);
		require(crag_cm_summarize(id).state, "an id's state has no name");
		crag_cm_qp_attr(id, below(5), &(struct crag_cm_qp_attr_reply){0});
		break;
	case 4:
		address = some_address(side == sides ? 1 : 2);
		crag_cm_bind(id, &address);
		break;
	case 5:
		crag_cm_listen(id, mostly(0));
		break;
	case 6:
		resolve(side, id);
		break;
	case 7:
		option = ONE_OF(0, 1, 2, 3, 4, CRAG_CM_OPTION_ROCE_VERSION);
		crag_cm_set_option(id, option, mostly(1));
		break;
	case 8:
		crag_cm_migrate(id, below(2) ? &side->host->events.channel : &side->spare.channel);
		break;
	case 9:
		address = some_address(1);
		crag_cm_join(id, &address, below(2), 0);
		break;
	case 10:
		address = some_address(1);
		crag_cm_leave(id, &address);
		break;
	default:
		break;
	}
}

/* What librdmacm and an ordinary program do next. */
static void
react(struct crag_cm_id *id, uint32_t event)
{
	struct crag_cm_param param;

	if (event == RDMA_CM_EVENT_ADDR_RESOLVED) {
		crag_cm_resolve_route(id);
	} else if (event == RDMA_CM_EVENT_ROUTE_RESOLVED) {
		param = some_param();
		crag_cm_connect(id, &param);
	} else if (event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		param = some_param();
		crag_cm_accept(id, &param);
	} else if (event == RDMA_CM_EVENT_CONNECT_RESPONSE) {
		crag_cm_establish(id);
	} else if (event == RDMA_CM_EVENT_DISCONNECTED) {
		crag_cm_disconnect(id);
	}
}

static bool
serve_event(struct side *side, struct channel *channel)
{
	struct host *host = side->host;
	struct crag_cm_owner heir = {.handle = host->owned_count + 1};
	bool is_request = crag_cm_request_is_next(&channel->channel), readable = channel->readable;
	struct crag_cm_event event;

	if (is_request && heir.handle > MAX_IDS)
		return false;

	struct crag_cm_id *id = crag_cm_take_event(&channel->channel, &heir, &event);

	require(readable == !!id, "a channel's signal disagrees with its events");
	if (!id)
		return false;
	if (is_request)
		host->owned[++host->owned_count] = id;
	require(event.id <= host->owned_count && host->owned[event.id] == id,
		"event %u names a destroyed id, or another's handle", event.type);
	require(event.param.data_size <= CRAG_CM_MAX_DATA, "an event has too much private data");
	side->latest = event.id;
	if (below(8) == 7)
		call(side, event.id);
	else
		react(id, event.type);
	return true;
}

static void
converse(void)
{
	for (unsigned int turns = 1 + below(6); turns; turns--) {
		run_for(MS);
		for (struct side *side = sides; side < sides + 2; side++)
			if (!serve_event(side, &side->host->events))
				serve_event(side, &side->spare);
	}
}

static uint32_t
some_type(void)
{
	return CRAG_MAD_REQ + below(CRAG_MAD_END - CRAG_MAD_REQ);
}

/* From a message that has passed, so that it names a real connection. */
static void
forge(void)
{
	uint32_t type = some_type();
	struct crag_cm_datagram datagram = wire.last[wire.sent[type] ? type : CRAG_MAD_REQ];
	struct crag_mad mad;

	if (below(2) && !crag_mad_decode(datagram.bytes, &mad)) {
		mad.type = some_type();
		mad.subject = below(4);
		if (below(2)) {
			uint32_t sender = mad.sender_id;
			struct crag_gid source = datagram.source;

			mad.sender_id = mad.receiver_id;
			mad.receiver_id = sender;
			datagram.source = datagram.destination;
			datagram.destination = source;
		}
		crag_mad_encode(&mad, datagram.bytes);
	}
	if (below(2))
		spoil(datagram.bytes, sizeof(datagram.bytes));
	if (rarely())
		spoil(&datagram, offsetof(struct crag_cm_datagram, roce_v1));
	datagram.roce_v1 ^= rarely();
	crag_cm_receive(datagram.destination.raw[15] == 1 ? a.cm : b.cm, &datagram);
}

static void
change_network(struct side *side)
{
	struct host *host = side->host;
	unsigned int index = below(GID_COUNT);
	struct crag_net_gid gid = host->gids[index];

	switch (below(4)) {
	case 0:
		host->gids[index] = side->removed[index];
		side->removed[index] = gid;
		crag_cm_gids_changed(host->cm);
		break;
	case 1:
		host->to_peer.word = crag_hop_word(ONE_OF(CRAG_HOP_READY, CRAG_HOP_RESOLVING,
							  CRAG_HOP_NO_NEIGHBOUR, CRAG_HOP_NO_ROUTE),
						   (uint8_t[6]){2});
		crag_cm_hops_changed(host->cm);
		break;
	case 2:
		host->mtu = 4096 >> below(5);
		break;
	default:
		host->behind_router ^= true;
	}
}

static void
act(struct side *side)
{
	uint32_t *planned, qpn;

	switch (below(16)) {
	case 0:
		start_listener(side);
		break;
	case 1:
	case 2:
		resolve(side, make_id(side));
		converse();
		break;
	case 3:
		make_id(side);
		break;
	case 4:
		call(side, side->latest);
		break;
	case 5:
	case 6:
		call(side, below(side->host->owned_count + 1));
		break;
	case 7:
	case 8:
	case 9:
		forge();
		break;
	case 10:
		planned = below(2) ? wire.lose : wire.repeat;
		planned += some_type();
		*planned = ONE_OF(1, 2, 8, 0, FOR_EVER);
		break;
	case 11:
		run_for(ONE_OF(100 * MS, 1100 * MS, 3 * SECOND, 10 * SECOND, 40 * SECOND));
		break;
	case 12:
		qpn = QPN_A + below(8);
		if (below(2))
			change_network(side);
		else
			crag_cm_heard(side->host->cm, qpn, QPN_A + below(8));
		break;
	default:
		converse();
	}
}

static int
extend(struct crag_cm_host *calls, void *client, uint32_t qpn, uint32_t extensions)
{
	require(!(extensions & ~calls->extensions), "an extension that was not offered is on");
	(void)client;
	return qpn % 2 ? -ENOENT : 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	input_begin(data, size);
	now = 0;
	world_seed(1);
	world_begin();
	for (int i = 0; i < 2; i++) {
		sides[i] = (struct side){.host = i ? &b : &a};
		channel_init(&sides[i].spare);
		sides[i].host->calls.extensions = below(2);
		sides[i].host->calls.extend = extend;
		start_listener(&sides[i]);
	}
	while (input_left())
		act(&sides[below(2)]);
	world_end();
	require(!sides[0].spare.readable && !sides[1].spare.readable, "an event outlived its id");
	return 0;
}
