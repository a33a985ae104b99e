/* SPDX-License-Identifier: BSD-3-Clause */
/* Serves librdmacm's requests: its event channels and ids as objects of a client. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/cm/manager.h"

enum end {
	OURS,
	THEIRS, /* kept, to take the byte back */
};

struct crag_cm_channel_object {
	struct crag_object object;
	struct crag_cm_channel channel;
	bool has_socket;
	int socket[2];
	uint32_t ids;
};

/* Only its client's requests and its client's end empty a channel, and a request at most one. */
static void
signal_channel(struct crag_cm_channel *events, bool waiting)
{
	struct crag_cm_channel_object *channel =
		CRAG_CONTAINER(events, struct crag_cm_channel_object, channel);
	struct crag_client *client = channel->object.client;

	if (!waiting)
		client->emptied = channel;
	else if (client->emptied == channel)
		client->emptied = NULL;
	else
		send(channel->socket[OURS], "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

struct recall {
	struct crag_job job;
	int fd;
};

/* It waits for the socket's lock, which a client holds for as long as a fault in its read lasts. */
static void
take_byte(int fd)
{
	recv(fd, &(char){0}, 1, MSG_DONTWAIT);
}

static void
recall_byte(struct crag_job *job)
{
	int fd = CRAG_CONTAINER(job, struct recall, job)->fd;

	take_byte(fd);
	close(fd);
}

static void
on_recalled(struct crag_job *job)
{
	free(CRAG_CONTAINER(job, struct recall, job));
}

bool
crag_manager_settle(struct crag_client *client)
{
	if (!client->emptied)
		return false;

	struct recall *recall = malloc(sizeof(*recall));
	int theirs = client->emptied->socket[THEIRS];
	int fd = recall ? fcntl(theirs, F_DUPFD_CLOEXEC, 0) : -1;

	client->emptied = NULL;
	if (fd < 0) {
		free(recall);
		take_byte(theirs);
		return false;
	}
	*recall = (struct recall){{.work = recall_byte, .done = on_recalled}, fd};
	crag_helper_post(client->account->helper, &recall->job);
	return true;
}

int
crag_on_cm_create_channel(struct crag_client_request *request)
{
	struct crag_cm_channel_object *channel = crag_object_create(request, CRAG_KIND_CM_CHANNEL);

	if (!channel)
		return -ENOMEM;
	crag_cm_channel_init(&channel->channel, signal_channel);
	channel->has_socket =
		!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel->socket);

	int err = channel->has_socket ? crag_reply_share(request, channel->socket[THEIRS]) : -errno;

	if (err)
		return crag_object_free(&channel->object,
					crag_refuse(request, err,
						    "the daemon cannot make another event channel "
						    "(%s): raise its limit of open files",
						    strerror(-err)));
	/* Whatever the client sent here would only take up memory. */
	shutdown(channel->socket[THEIRS], SHUT_WR);
	((struct crag_handle_reply *)request->reply)->handle = channel->object.handle;
	return 0;
}

static void
release_channel(struct crag_object *object)
{
	struct crag_cm_channel_object *channel = (struct crag_cm_channel_object *)object;
	struct crag_cm_id_object *id;

	/* When the client ends, its ids have gone first, and their handles with them. */
	if (channel->ids)
		CRAG_OBJECT_FOREACH(id, object->client, CRAG_KIND_CM_ID)
			if (id->channel == channel)
				crag_object_free(&id->object, 0);
	if (object->client->emptied == channel)
		object->client->emptied = NULL;
	if (channel->has_socket) {
		close(channel->socket[OURS]);
		close(channel->socket[THEIRS]);
	}
}

static CRAG_LAYOUT(crag_cm_channel_object, CRAG_PART(crag_cm_channel_object, object, crag_object),
		   CRAG_PART(crag_cm_channel_object, channel, crag_cm_channel),
		   CRAG_FILE(crag_cm_channel_object, socket));

static void
carry_cm_channel(struct crag_image *image, struct crag_device *device, struct crag_object *object)
{
	(void)device;
	(void)object;
	CRAG_CARRY_FUNCTION(image, signal_channel);
}

const struct crag_object_type crag_cm_channel_type = {
	.name = "event channel",
	.key = "cm_channel",
	.limit = CRAG_MAX_CM_CHANNELS,
	.layout = &crag_cm_channel_object_layout,
	.carry = carry_cm_channel,
	.release = release_channel,
};

/* Each may hold a socket. */
static void
refund_joins(struct crag_cm_id_object *id, uint32_t joins)
{
	crag_account_give(id->object.client->account, CRAG_QUOTA_CM_JOINS, joins);
	crag_account_give(id->object.client->account, CRAG_QUOTA_DESCRIPTORS, joins);
	id->joins -= joins;
}

static void
release_id(struct crag_object *object)
{
	struct crag_cm_id_object *id = (struct crag_cm_id_object *)object;

	if (id->id)
		crag_cm_id_destroy(id->id);
	refund_joins(id, id->joins);
	id->channel->ids--;
}

static CRAG_LAYOUT(crag_cm_id_object, CRAG_PART(crag_cm_id_object, object, crag_object),
		   CRAG_LINK(crag_cm_id_object, channel), CRAG_LINK(crag_cm_id_object, id));

const struct crag_object_type crag_cm_id_type = {
	.name = "rdma_cm id",
	.key = "cm_id",
	.limit = CRAG_MAX_CM_IDS,
	.layout = &crag_cm_id_object_layout,
	.release = release_id,
};

static struct crag_cm_id_object *
make_object(struct crag_client_request *request, struct crag_cm_channel_object *channel,
	    struct crag_cm_owner *owner)
{
	struct crag_cm_id_object *id = crag_object_create(request, CRAG_KIND_CM_ID);

	if (!id)
		return NULL;
	id->channel = channel;
	channel->ids++;
	owner->client = request->client;
	owner->user = request->client->uid;
	owner->handle = id->object.handle;
	return id;
}

static int
explain(struct crag_client_request *request, int err)
{
	if (err == -EDQUOT)
		return crag_refuse_for_quota(request);
	return err ? crag_refuse(request, err, "%s", crag_cm_why(request->device->manager->cm)) : 0;
}

int
crag_on_cm_create_id(struct crag_client_request *request)
{
	const struct crag_cm_create_request *body = request->body;
	struct crag_cm_channel_object *channel =
		crag_object_find(request, CRAG_KIND_CM_CHANNEL, body->channel);
	struct crag_cm_owner owner = {.cookie = body->cookie};

	if (!channel)
		return -EINVAL;

	struct crag_cm_id_object *id = make_object(request, channel, &owner);

	if (!id)
		return -ENOMEM;

	int err = crag_cm_id_create(request->device->manager->cm, &channel->channel, &owner,
				    body->port_space, body->qp_type, &id->id);

	if (err)
		return crag_object_free(&id->object, explain(request, err));
	((struct crag_handle_reply *)request->reply)->handle = owner.handle;
	return 0;
}

int
crag_on_cm_get_event(struct crag_client_request *request)
{
	const struct crag_cm_get_event_request *body = request->body;
	struct crag_cm_channel_object *channel =
		crag_object_find(request, CRAG_KIND_CM_CHANNEL, body->channel);
	struct crag_cm_owner owner = {.cookie = body->new_cookie};
	struct crag_cm_id_object *heir = NULL;

	if (!channel)
		return -EINVAL;
	if (crag_cm_request_is_next(&channel->channel) &&
	    !(heir = make_object(request, channel, &owner)))
		return -ENOMEM;

	struct crag_cm_id *id = crag_cm_take_event(&channel->channel, &owner, request->reply);

	if (heir)
		heir->id = id;
	return id ? 0 : -EAGAIN;
}

int
crag_on_cm_migrate(struct crag_client_request *request)
{
	const struct crag_cm_migrate_request *body = request->body;
	struct crag_cm_id_object *id = crag_object_find(request, CRAG_KIND_CM_ID, body->id);
	struct crag_cm_channel_object *channel =
		crag_object_find(request, CRAG_KIND_CM_CHANNEL, body->channel);

	if (!id || !channel)
		return -EINVAL;
	crag_cm_migrate(id->id, &channel->channel);
	id->channel->ids--;
	id->channel = channel;
	channel->ids++;
	return 0;
}

static int
call(enum crag_op op, struct crag_cm_id *id, const void *body, void *reply)
{
	const union {
		struct crag_cm_bind_request bind;
		struct crag_cm_resolve_request resolve;
		struct crag_cm_listen_request listen;
		struct crag_cm_param_request with;
		struct crag_cm_qp_attr_request attr;
		struct crag_cm_option_request option;
		struct crag_cm_group_request group;
	} *as = body;

	switch (op) {
	case CRAG_OP_CM_BIND:
		return crag_cm_bind(id, &as->bind.address);
	case CRAG_OP_CM_RESOLVE_ADDR:
		return crag_cm_resolve_addr(id, &as->resolve.source, &as->resolve.destination,
					    as->resolve.timeout_ms);
	case CRAG_OP_CM_RESOLVE_ROUTE:
		return crag_cm_resolve_route(id);
	case CRAG_OP_CM_LISTEN:
		return crag_cm_listen(id, as->listen.backlog);
	case CRAG_OP_CM_CONNECT:
		return crag_cm_connect(id, &as->with.param);
	case CRAG_OP_CM_ACCEPT:
		return crag_cm_accept(id, &as->with.param);
	case CRAG_OP_CM_REJECT:
		return crag_cm_reject(id, &as->with.param);
	case CRAG_OP_CM_ESTABLISH:
		return crag_cm_establish(id);
	case CRAG_OP_CM_NOTIFY:
		return crag_cm_notify(id);
	case CRAG_OP_CM_DISCONNECT:
		return crag_cm_disconnect(id);
	case CRAG_OP_CM_QP_ATTR:
		return crag_cm_qp_attr(id, as->attr.state, reply);
	case CRAG_OP_CM_SET_OPTION:
		return crag_cm_set_option(id, as->option.option, as->option.value);
	case CRAG_OP_CM_JOIN:
		return crag_cm_join(id, &as->group.address, as->group.send_only, as->group.cookie);
	case CRAG_OP_CM_LEAVE:
		return crag_cm_leave(id, &as->group.address);
	default:
		return 0;
	}
}

/*
 * A peer that is told of a QP which it is connected to ends that connection as stale. A number that
 * no QP has is allowed, as in Linux: some programs make one up.
 */
static int
check_qp(struct crag_client_request *request)
{
	const struct crag_cm_param_request *body = request->body;
	uint32_t qpn = body->param.qpn & CRAG_24_BITS;
	const struct crag_held_qp *held = crag_table_find(&request->device->shared.qps, qpn);
	const struct crag_client *client = request->client;

	if (!held || crag_qp_find_of_user(request->device, client->uid, qpn) ||
	    crag_is_administrator(client->uid))
		return 0;

	const struct crag_client *owner = LIST_FIRST(&held->openers)->object.client;

	/* A program may have opened the device before it changed its user. */
	if (client->exit.fd >= 0 && owner->exit.fd >= 0 && owner->pid == client->pid)
		return 0;
	return crag_refuse(request, -EPERM, "QP %u belongs to another user: name one of your own",
			   qpn);
}

int
crag_on_cm_call(struct crag_client_request *request)
{
	enum crag_op op = request->op;
	uint32_t handle = op == CRAG_OP_CM_JOIN || op == CRAG_OP_CM_LEAVE
				  ? ((const struct crag_cm_group_request *)request->body)->id
				  : ((const struct crag_index_request *)request->body)->index;
	struct crag_cm_id_object *id = crag_object_find(request, CRAG_KIND_CM_ID, handle);
	bool takes_address = op == CRAG_OP_CM_BIND || op == CRAG_OP_CM_RESOLVE_ADDR;

	if (!id)
		return -EINVAL;
	if ((op == CRAG_OP_CM_CONNECT || op == CRAG_OP_CM_ACCEPT) && check_qp(request))
		return -EPERM;
	if (takes_address)
		crag_link_catch_up(request->device);
	if (op == CRAG_OP_CM_JOIN) {
		if (!crag_account_take_with_descriptors(request->client->account,
							CRAG_QUOTA_CM_JOINS, 1))
			return crag_refuse_for_quota(request);
		id->joins++;
	}

	int err = call(op, id->id, request->body, request->reply);

	if (op == (err ? CRAG_OP_CM_JOIN : CRAG_OP_CM_LEAVE))
		refund_joins(id, 1);
	if (!err && (takes_address || op == CRAG_OP_CM_LISTEN || op == CRAG_OP_CM_QUERY))
		crag_cm_query(id->id, request->reply);
	return explain(request, err);
}
