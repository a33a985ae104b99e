/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/rdmacm/id.h"

#include <stdlib.h>

#include "client/base/log.h"
#include "client/rdmacm/addrinfo.h"
#include "client/rdmacm/event.h"
#include "client/rdmacm/foreign.h"
#include "client/rdmacm/lock.h"
#include "client/rdmacm/multicast.h"
#include "client/rdmacm/own.h"
#include "client/rdmacm/session.h"

/* An id starts with the daemon if there is one, and moves if its address turns out foreign. */
static int
find_provider(struct rcm_id *id)
{
	char why[CRAG_WHY_MAX];

	if (!rcm_session_open(why)) {
		id->provider = &rcm_own;
		return rcm_own_create(id);
	}
	id->provider = &rcm_foreign;
	return rcm_foreign_create(id) ? vb_refuse_for_absence("%s", why) : 0;
}

static int
private_channel(struct rcm_channel **channel)
{
	struct rdma_event_channel *made = NULL;
	int err = rcm_channel_create(true, &made);

	*channel = rcm_channel(made);
	return err;
}

int
rcm_id_create(struct rcm_channel *channel, void *context, enum rdma_port_space port_space,
	      enum ibv_qp_type qp_type, struct rdma_cm_id **made)
{
	struct rcm_id *id = malloc(sizeof(*id));

	if (!id)
		return -ENOMEM;
	*id = (struct rcm_id){.rdma = {.context = context, .ps = port_space, .qp_type = qp_type},
			      .synchronous = !channel};

	int err = channel ? 0 : private_channel(&channel);

	if (!err) {
		rcm_channel_add(channel, id);
		err = find_provider(id);
	}
	if (err)
		rcm_id_destroy(id);
	else
		*made = &id->rdma;
	return err;
}

int
rcm_id_adopt(struct rcm_id *id, struct rcm_id *listener)
{
	id->rdma.context = listener->rdma.context;
	id->rdma.ps = listener->rdma.ps;
	id->rdma.qp_type = listener->rdma.qp_type;
	rcm_channel_add(rcm_channel(listener->rdma.channel), id);

	int err = listener->synchronous ? rcm_id_migrate(id, NULL) : 0;

	if (err)
		rcm_id_destroy(id);
	return err;
}

static void
await_acks(struct rcm_id *id)
{
	uint64_t given = id->events_given;

	while (id->events_acked < given && !id->inherited)
		rcm_sleep();
}

/*
 * rping polls and then blocks for the event in one thread, while another disconnects and destroys
 * the id. That hangs if DISCONNECTED goes in between. Linux leaves microseconds for it, and a call
 * to the daemon much more. So a thread that sees the event during the call still gets it.
 */
static void
destroy_in_daemon(struct rcm_id *id)
{
	struct rcm_channel *channel = rcm_channel(id->rdma.channel);

	if (!channel || !id->handle || !id->disconnecting || id->disconnected || id->failed) {
		rcm_own_destroy(id);
		return;
	}
	rcm_channel_hold(channel);
	channel->is_losing_id = true;
	rcm_own_destroy(id);
	channel->is_losing_id = false;
	if (channel->promises && !rcm_channel_is_readable(channel) &&
	    !rcm_event_post(id, RDMA_CM_EVENT_DISCONNECTED, 0, 0))
		while (channel->promises)
			rcm_sleep();
	rcm_channel_release(channel);
}

int
rcm_id_destroy(struct rcm_id *id)
{
	destroy_in_daemon(id);
	id->dying = true;
	rcm_foreign_destroy(id);
	rcm_channel_excuse(id);
	rcm_event_drop_kept(id);
	await_acks(id);

	struct rcm_channel *channel = rcm_channel(id->rdma.channel);

	rcm_channel_remove(id);
	rcm_multicast_forget(id);
	rcm_addrinfo_free(id->addrinfo);
	if (id->synchronous && channel)
		rcm_channel_destroy(channel);
	free(id);
	return 0;
}

static int
move_providers(struct rcm_id *id, struct rcm_channel *from, struct rcm_channel *to)
{
	int err = rcm_foreign_migrate(id, to);

	if (!err && (err = rcm_own_migrate(id, to)))
		rcm_foreign_migrate(id, from);
	return err;
}

int
rcm_id_migrate(struct rcm_id *id, struct rcm_channel *channel)
{
	struct rcm_channel *old = rcm_channel(id->rdma.channel);
	bool was_synchronous = id->synchronous;
	bool synchronous = !channel;

	if (!old)
		return vb_refuse(-EINVAL, "the id's channel has been destroyed: make a new id");
	if (synchronous && was_synchronous)
		return vb_refuse(
			-EINVAL,
			"the id is already synchronous: pass an event channel to migrate it to");
	if (channel == old)
		return 0;

	int err = synchronous ? private_channel(&channel) : 0;

	if (err)
		return err;
	err = move_providers(id, old, channel);
	if (err) {
		if (synchronous)
			rcm_channel_destroy(channel);
		return err;
	}
	rcm_channel_remove(id);
	rcm_channel_add(channel, id);
	id->synchronous = synchronous;
	if (was_synchronous) {
		rcm_event_drop_kept(id);
		rcm_channel_destroy(old);
	}
	await_acks(id);
	return 0;
}
