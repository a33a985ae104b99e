/* SPDX-License-Identifier: BSD-3-Clause */
/* A client's connection, from accepting it to destroying all that it left. */
#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/session/private.h"
#include "daemon/session/process.h"
#include "roce/memory/carry.h"

/* The socket, the pidfd and the folder in /proc; and once it is open, doorbells, events, alarm and
 * relay. */
#define DESCRIPTORS 7

struct crag_deferral {
	struct crag_job job;
	struct crag_client *client; /* NULL once that is ending */
	struct crag_closer *closer;
	struct crag_msg msg;
	bool is_reply; /* the request has been served */
};

static void
discard_all(struct crag_closer *closer, struct crag_fds *fds)
{
	while (fds->count)
		crag_closer_add(closer, fds->fd[--fds->count]);
}

static void
begin_ending(struct crag_client *client)
{
	client->arenas.closing = true;
	if (!client->deferral)
		return;
	discard_all(client->account->closer, &client->deferral->msg.fds);
	client->deferral->client = NULL;
	client->deferral = NULL;
}

static void
trace(const struct crag_client *client, const char *what)
{
	if (crag_log_shows(CRAG_LOG_DEBUG))
		crag_log_within(&client->account->log, "%s (pid %d, user %u) has %s %s",
				client->name, client->pid, client->uid, what, client->device->name);
}

void
crag_client_end(struct crag_client *client)
{
	struct crag_device *device = client->device;

	trace(client, "left");
	begin_ending(client);
	crag_objects_destroy_all(client);
	CRAG_NOTIFY(device, client_ends, client);
	crag_context_close(client);
	if (client->socket.fd >= 0)
		epoll_ctl(device->loop, EPOLL_CTL_DEL, client->socket.fd, NULL);
	crag_source_close(device->loop, &client->exit);
	if (client->process >= 0)
		close(client->process);
	LIST_REMOVE(client, link);
	crag_client_tear_down(client, crag_context_bells_size(client), DESCRIPTORS);
}

static void
sweep(struct crag_source *source)
{
	struct crag_client *client = CRAG_CONTAINER(source, struct crag_client, socket);

	if (!crag_objects_destroy_some(client))
		crag_client_end(client);
}

/*
 * Ends a client in slices, between which the others are served. A socket that is shut down is
 * always readable, so the loop keeps coming back; the client sees its end only after the last.
 */
static void
disconnect(struct crag_client *client)
{
	begin_ending(client);
	crag_source_close(client->device->loop, &client->exit);
	shutdown(client->socket.fd, SHUT_RD);
	client->socket.ready = sweep;
	crag_source_want(client->device->loop, &client->socket, EPOLLIN);
	sweep(&client->socket);
}

static void
discard(void *closer, int fd)
{
	crag_closer_add(closer, fd);
}

/* Descriptors in flight count against the daemon's limit, and a report takes up its memory. */
static bool
hoards_descriptors(const struct crag_client *client)
{
	int unread;

	return client->was_sent_descriptors && !ioctl(client->socket.fd, SIOCOUTQ, &unread) &&
	       unread;
}

static void
cut_off(struct crag_client *client, const char *why)
{
	crag_log_within(&client->account->log, "cut off %s (pid %d): %s", client->name, client->pid,
			why);
	disconnect(client);
}

/* A client that does not read its replies, or sends what is no message, is cut off. */
static void
end_on_error(struct crag_client *client, int err)
{
	if (err == -EPIPE || err == -ECONNRESET)
		disconnect(client);
	else if (err)
		cut_off(client, err == -EAGAIN ? "it does not read its replies" : strerror(-err));
}

static void resume(struct crag_job *job);

/* Takes the message's descriptors. Until it is resumed, only a hang-up is heard of. */
static int
defer(struct crag_client *client, struct crag_msg *msg, bool is_reply)
{
	struct crag_deferral *deferral = client->deferral = malloc(sizeof(*deferral));

	if (!deferral)
		return -ENOMEM;
	*deferral = (struct crag_deferral){
		{.done = resume, .awaited = true}, client, client->account->closer, *msg, is_reply};
	msg->fds.count = 0;
	crag_source_want(client->device->loop, &client->socket, 0);
	crag_helper_post(client->account->helper, &deferral->job);
	return 0;
}

static int
send_reply(struct crag_client *client, struct crag_msg *reply)
{
	client->was_sent_descriptors = reply->fds.count;

	int err = crag_msg_send(client->socket.fd, reply, MSG_DONTWAIT);

	crag_fds_close(&reply->fds);
	return err;
}

static bool
must_wait(struct crag_client *client)
{
	bool waits = false;

	CRAG_MODULE_FOREACH(module, client->device)
		waits |= module->delays_reply && module->delays_reply(client);
	return waits;
}

static int
serve(struct crag_client *client, struct crag_msg *msg, bool resumed)
{
	struct crag_msg reply;

	crag_dispatch(client, msg, resumed, &reply);
	if (reply.header.status == CRAG_DEFER)
		return defer(client, msg, false);
	return must_wait(client) ? defer(client, &reply, true) : send_reply(client, &reply);
}

static void
resume(struct crag_job *job)
{
	struct crag_deferral *deferral = CRAG_CONTAINER(job, struct crag_deferral, job);
	struct crag_client *client = deferral->client;

	if (client) {
		client->deferral = NULL;
		crag_source_want(client->device->loop, &client->socket, EPOLLIN);
		end_on_error(client, deferral->is_reply ? send_reply(client, &deferral->msg)
							: serve(client, &deferral->msg, true));
	}
	discard_all(deferral->closer, &deferral->msg.fds);
	free(deferral);
}

static void
on_message(struct crag_source *source)
{
	struct crag_client *client = CRAG_CONTAINER(source, struct crag_client, socket);
	struct crag_closer *closer = client->account->closer;
	struct crag_msg msg;

	if (client->deferral) {
		disconnect(client);
		return;
	}
	if (crag_closer_is_jammed(closer)) {
		cut_off(client, "its user has passed too many descriptors that do not close");
		return;
	}

	int err = crag_msg_receive_with(source->fd, &msg, MSG_DONTWAIT, discard, closer);

	if (err == -EAGAIN)
		return;
	if (!err)
		err = hoards_descriptors(client) ? -EAGAIN : serve(client, &msg, false);
	discard_all(closer, &msg.fds);
	end_on_error(client, err);
}

static void
on_exit_of_process(struct crag_source *source)
{
	disconnect(CRAG_CONTAINER(source, struct crag_client, exit));
}

static void
turn_away(struct crag_account *account, int fd)
{
	struct crag_msg refusal = {.header = {.version = CRAG_ABI_VERSION, .status = -ENOMEM}};

	crag_account_explain(account, (char *)refusal.body);
	refusal.header.size = strlen((char *)refusal.body);
	crag_msg_send(fd, &refusal, MSG_DONTWAIT);
	crag_closer_hang_up(account->closer, fd);
}

void
crag_client_accept(struct crag_device *device, int fd)
{
	struct crag_client *client = calloc(1, sizeof(*client));
	struct crag_account *account = NULL;
	struct ucred peer;

	if (client && !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}))
		account = crag_account_of(&device->sessions->accounts, peer.uid,
					  &device->config.quotas, device->plan.devices,
					  device->sessions->helper_events.fd);
	if (!account ||
	    !crag_account_take_with_descriptors(account, CRAG_QUOTA_CONNECTIONS, DESCRIPTORS)) {
		if (account)
			turn_away(account, fd);
		else
			crag_closer_hang_up(NULL, fd);
		free(client);
		return;
	}
	LIST_INSERT_HEAD(&device->sessions->clients, client, link);
	client->device = device;
	client->id = ++device->sessions->last_client_id;
	client->uid = peer.uid;
	client->account = client->arenas.account = account;
	client->pid = peer.pid;
	client->space.claims = &account->claims;
	/* A client in a PID namespace that the daemon cannot see has only its socket watched. */
	crag_source_open(device->loop, &client->exit, crag_process_find(client, fd),
			 on_exit_of_process);
	trace(client, "connected to");
	if (crag_source_open(device->loop, &client->socket, fd, on_message))
		crag_client_end(client);
}

/* A restart waits for the helpers, so no request is deferred and no client is being torn down. */
static CRAG_LAYOUT(crag_client, CRAG_LINK(crag_client, link), CRAG_LINK(crag_client, device),
		   CRAG_PART(crag_client, socket, crag_source),
		   CRAG_PART(crag_client, exit, crag_source), CRAG_LINK(crag_client, account),
		   CRAG_FILE(crag_client, process), CRAG_LINK(crag_client, deferral),
		   CRAG_PART(crag_client, space, crag_space),
		   CRAG_PART(crag_client, events, crag_outbox), CRAG_LINK(crag_client, bells),
		   CRAG_FILE(crag_client, bells_file), CRAG_FILE(crag_client, alarm),
		   CRAG_PART(crag_client, bell_links, crag_bell_link),
		   CRAG_PART(crag_client, handles, crag_handles),
		   CRAG_PART(crag_client, arenas, crag_arenas), CRAG_LINK(crag_client, draft),
		   CRAG_LINK(crag_client, pins), CRAG_PART(crag_client, relay_rings, crag_block),
		   CRAG_LINK(crag_client, emptied), CRAG_LINK(crag_client, report),
		   CRAG_ZERO(crag_client, teardown));

static int
listen_again(void *object)
{
	struct crag_client *client = object;

	return crag_source_resume(client->device->loop, &client->socket, EPOLLIN)
		       ?: crag_source_resume(client->device->loop, &client->exit, EPOLLIN);
}

void
crag_clients_carry(struct crag_image *image, struct crag_device *device)
{
	CRAG_CARRY_FUNCTION(image, on_message);
	CRAG_CARRY_FUNCTION(image, sweep);
	CRAG_CARRY_FUNCTION(image, on_exit_of_process);
	CRAG_CARRY_FOREACH(client, image, crag_client, LIST_FIRST(&device->sessions->clients),
			   link.le_next) {
		crag_context_carry(image, device, client);
		crag_report_carry(image, client);
		crag_objects_carry(image, device, client);
		CRAG_NOTIFY(device, carry_client, image, device, client);
		crag_image_then(image, listen_again, client);
	}
}
