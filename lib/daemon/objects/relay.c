/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes a client's relay: see roce/memory/relay.h. */
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/objects/region.h"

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
	unsigned int engines = request->device->shared.worker_count;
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

void
crag_relays_close(struct crag_client *client)
{
	struct crag_device *device = client->device;
	struct crag_relay *relays = client->space.relays;

	if (!relays)
		return;
	for (unsigned int i = 0; i < device->shared.worker_count; i++)
		crag_engines_call(device->engines, i, close_on_engine,
				  &(struct closing){device->shared.workers[i], &relays[i]});
	close(relays->socket);
	free(relays);
}
