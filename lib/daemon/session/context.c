/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens the device for a client: its doorbells, its events and its ring memory. */
#include <fcntl.h>

#include "daemon/session/private.h"
#include "roce/core/carry.h"

size_t
crag_context_bells_size(const struct crag_client *client)
{
	return client->space.engines * sizeof(*client->bells);
}

static int
add_descriptors(struct crag_client_request *request)
{
	struct crag_client *client = request->client;
	struct crag_fds *fds = &request->reply_fds;
	int fd = crag_reply_share(request, request->device->page_reader);

	client->space.engines = client->usable_engines = request->device->shared.worker_count;
	if (!fd)
		fd = crag_memfd_create("crag-doorbells", crag_context_bells_size(client),
				       (void **)&client->bells);
	if (fd < 0)
		return fd;
	fcntl(fd, F_ADD_SEALS, F_SEAL_SEAL);
	client->bells_file = fd;
	if ((fd = crag_reply_share(request, fd)))
		return fd;
	fd = crag_outbox_open(&client->events, request->device->loop,
			      sizeof(struct crag_async_event));
	if (fd < 0)
		return fd;
	client->events.account = client->account;
	fds->fd[fds->count++] = fd;
	return 0;
}

int
crag_on_open(struct crag_client_request *request)
{
	struct crag_client *client = request->client;
	struct crag_device *device = request->device;

	if (client->bells)
		return crag_refuse(request, -EINVAL,
				   "a connection opens the device once: make another");

	int err = add_descriptors(request);

	if (err)
		return crag_refuse(
			request, err,
			"the daemon cannot take another client (%s): raise its limit of open files",
			strerror(-err));
	for (unsigned int i = 0; i < device->shared.worker_count; i++) {
		client->bell_links[i].bell = &client->bells[i];
		client->bell_links[i].engine = i;
		crag_engines_add_bell(device->engines, &client->bell_links[i]);
	}
	client->opened = true;
	*(struct crag_open_reply *)request->reply = (struct crag_open_reply){
		.engines = device->shared.worker_count,
		.sleeps = device->config.idle == CRAG_IDLE_SLEEP,
		.pinning = device->bank_caches->pinning,
		.raw_packets = !device->port.shared,
		.read_depth = device->config.read_depth,
	};
	return 0;
}

int
crag_on_open_alarm(struct crag_client_request *request)
{
	struct crag_client *client = request->client;

	if (request->device->config.idle != CRAG_IDLE_SLEEP || client->bell_links->has_alarm)
		return crag_refuse(request, -EINVAL,
				   "ask for an alarm once, and only if the engines sleep");
	client->alarm = crag_engines_add_alarm(request->device->engines, client->bell_links,
					       client->space.engines);
	if (client->alarm < 0)
		return crag_refuse(
			request, client->alarm,
			"the daemon cannot make an alarm (%s): raise its limit of open files",
			strerror(-client->alarm));
	return crag_reply_share(request, client->alarm);
}

int
crag_on_map_arena(struct crag_client_request *request)
{
	const struct crag_index_request *body = request->body;
	const struct crag_arenas *arenas = &request->client->arenas;

	if (body->index >= arenas->count)
		return crag_refuse(request, -EINVAL, "there is no arena %u", body->index);
	((struct crag_arena_reply *)request->reply)->size = arenas->arena[body->index].size;
	return crag_reply_share(request, arenas->arena[body->index].fd);
}

void
crag_context_close(struct crag_client *client)
{
	struct crag_device *device = client->device;

	for (unsigned int i = 0; client->opened && i < client->space.engines; i++)
		crag_engines_remove_bell(device->engines, &client->bell_links[i]);
	if (client->bell_links->has_alarm)
		crag_engines_remove_alarm(device->engines, client->alarm);
	crag_outbox_close(&client->events);
}

static int
resume(void *object)
{
	struct crag_client *client = object;
	const struct crag_device *device = client->device;

	return crag_engines_adopt_bells(device->engines, client->bell_links, client->space.engines,
					client->alarm);
}

void
crag_context_carry(struct crag_image *image, struct crag_device *device, struct crag_client *client)
{
	crag_memfd_carry(image, client->bells_file, crag_context_bells_size(client), client->bells);
	crag_outbox_carry(image, &client->events, device->loop);
	crag_arenas_carry(image, &client->arenas);
	client->usable_engines = RTE_MIN(client->usable_engines, device->shared.worker_count);
	for (unsigned int i = 0; i < client->space.engines; i++)
		client->bell_links[i].engine =
			crag_heir_of(&device->shared, client->bell_links[i].engine);
	if (client->opened)
		crag_image_then(image, resume, client);
}
