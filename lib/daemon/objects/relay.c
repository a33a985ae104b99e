/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes a client's relay: see roce/memory/relay.h. */
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/objects/region.h"
#include "roce/stall/stall.h"

static int
open_socket(struct crag_client_request *request)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return crag_refuse(request, -ENOMEM,
				   "the daemon cannot make a socket (%m): raise its limit of open "
				   "files");
	/* Whatever the client sent here would only take up memory. */
	shutdown(ends[1], SHUT_WR);
	request->reply_fds.fd[request->reply_fds.count++] = ends[1];
	return ends[0];
}

int
crag_on_open_relay(struct crag_client_request *request)
{
	struct crag_client *client = request->client;
	unsigned int engines = client->space.engines;
	struct crag_block *block = &client->relay_rings;

	if (client->space.relays)
		return crag_refuse(request, -EINVAL,
				   "a context opens its relay once: open the device again");

	int err = block->memory ? 0
				: crag_shared_alloc(
					  request, engines * sizeof(struct crag_relay_ring), block);

	if (err)
		return err;

	struct crag_relay *relays = aligned_alloc(CRAG_CACHE_LINE, engines * sizeof(*relays));
	int socket = relays ? open_socket(request) : -ENOMEM;

	if (socket < 0) {
		free(relays);
		return socket;
	}
	for (unsigned int i = 0; i < engines; i++)
		crag_relay_init(&relays[i], (struct crag_relay_ring *)block->memory + i, socket);
	client->space.relays = relays;
	((struct crag_relay_reply *)request->reply)->rings = block->place;
	return 0;
}

struct closing {
	struct crag_worker *worker;
	struct crag_relay *relay;
};

static int
close_on_engine(void *argument)
{
	const struct closing *closing = argument;

	crag_relay_close(&closing->worker->relays, closing->relay);
	return 0;
}

/* A relay goes with the doorbell of its number. */
static struct crag_worker *
worker_of(const struct crag_device *device, const struct crag_client *client, unsigned int relay)
{
	return device->shared.workers[client->bell_links[relay].engine];
}

static int
resume(void *object)
{
	struct crag_client *client = object;

	for (unsigned int i = 0; i < client->space.engines; i++)
		crag_relay_resume(&worker_of(client->device, client, i)->relays,
				  &client->space.relays[i]);
	return 0;
}

void
crag_relays_carry(struct crag_image *image, struct crag_device *device, struct crag_client *client)
{
	unsigned int count = client->space.engines;
	struct crag_relay *relays =
		CRAG_CARRY_ARRAY(image, crag_relay, client->space.relays, count, count);

	if (!relays)
		return;
	for (unsigned int i = 0; i < count; i++)
		crag_stalls_carry_orphans(image, &relays[i], worker_of(device, client, i));
	crag_image_then(image, resume, client);
}

void
crag_relays_close(struct crag_client *client)
{
	struct crag_device *device = client->device;
	struct crag_relay *relays = client->space.relays;

	if (!relays)
		return;
	for (unsigned int i = 0; i < client->space.engines; i++)
		crag_engines_call(device->engines, client->bell_links[i].engine, close_on_engine,
				  &(struct closing){worker_of(device, client, i), &relays[i]});
	close(relays->socket);
	free(relays);
}
