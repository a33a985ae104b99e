/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>
#include <sys/eventfd.h>

#include "daemon/session/private.h"

static void
on_helper_event(struct crag_source *source)
{
	eventfd_t count;

	eventfd_read(source->fd, &count);
	crag_accounts_collect(
		&CRAG_CONTAINER(source, struct crag_sessions, helper_events)->accounts);
}

int
crag_sessions_open(struct crag_device *device)
{
	device->sessions = calloc(1, sizeof(*device->sessions));
	if (!device->sessions)
		return -ENOMEM;
	device->sessions->device = device;
	if (device->heritage)
		return 0;

	int err = crag_listener_open(device);

	if (!err)
		crag_lock_adopt(device->sessions);
	return err;
}

static int
watch_helpers(struct crag_device *device)
{
	return crag_source_open(device->loop, &device->sessions->helper_events,
				eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), on_helper_event);
}

static void
tick(struct crag_device *device)
{
	crag_accounts_collect(&device->sessions->accounts);
	crag_accounts_tidy(&device->sessions->accounts, false);
	crag_lock_check(device);
	crag_listener_check(device);
	crag_source_want(device->loop, &device->sessions->listener, EPOLLIN);
}

void
crag_sessions_end(struct crag_device *device)
{
	device->sessions->closing = true;
	crag_listener_close(device);
	while (!LIST_EMPTY(&device->sessions->clients))
		crag_client_end(LIST_FIRST(&device->sessions->clients));
}

static void
close_sessions(struct crag_device *device)
{
	if (!device->sessions)
		return;
	crag_listener_close(device);
	crag_accounts_tidy(&device->sessions->accounts, true);
	crag_source_close(device->loop, &device->sessions->helper_events);
	free(device->sessions);
}

static CRAG_LAYOUT_IN_PARTS(crag_sessions, "device helper_events closing",
			    CRAG_PART(crag_sessions, listener, crag_source),
			    CRAG_VALUE(crag_sessions, socket_path),
			    CRAG_VALUE(crag_sessions, socket_device),
			    CRAG_VALUE(crag_sessions, socket_inode), CRAG_FILE(crag_sessions, lock),
			    CRAG_VALUE(crag_sessions, lock_path), CRAG_LINK(crag_sessions, clients),
			    CRAG_VALUE(crag_sessions, last_client_id),
			    CRAG_LINK(crag_sessions, accounts),
			    CRAG_VALUE(crag_sessions, object_counts));

static void
carry(struct crag_image *image, struct crag_device *device)
{
	struct crag_sessions *sessions = device->sessions;

	crag_carry_at(image, &crag_sessions_layout, sessions);
	crag_listener_carry(image, sessions);
	crag_accounts_carry(image, &sessions->accounts, sessions->helper_events.fd);
	crag_clients_carry(image, device);
}

static void
inherit(struct crag_device *device)
{
	crag_lock_share(device->sessions->lock);
	crag_listener_inherit(device);
}

const struct crag_module crag_session_module = {
	.operations =
		{
			[CRAG_OP_OPEN] = {crag_on_open, CRAG_REPLY(open_reply),
					  .without_context = true},
			[CRAG_OP_OPEN_ALARM] = {.handler = crag_on_open_alarm},
			[CRAG_OP_MAP_ARENA] = {crag_on_map_arena, CRAG_REPLY(arena_reply)},
			[CRAG_OP_DESTROY] = {crag_on_destroy, .without_context = true},
		},
	.open = watch_helpers,
	.close = close_sessions,
	.carry = carry,
	.inherit = inherit,
	.tick = tick,
};
