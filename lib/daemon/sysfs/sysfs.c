/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/sysfs/sysfs.h"

#include "daemon/session/request.h"
#include "daemon/sysfs/private.h"

const char crag_is_daemon = 1;

struct lookup {
	const char *name;
	struct crag_sysfs_reply *reply;
};

static void
copy_if_wanted(void *context, const char *name, const char *text)
{
	struct lookup *lookup = context;

	if (!strcmp(name, lookup->name))
		snprintf(lookup->reply->text, sizeof(lookup->reply->text), "%s", text);
}

static int
on_sysfs(struct crag_client_request *request)
{
	const struct crag_sysfs_request *body = request->body;
	struct crag_device *device = request->device;
	struct crag_sysfs_reply *reply = request->reply;
	const char *slash = memchr(body->file, '/', sizeof(body->file));

	if (!memchr(body->file, '\0', sizeof(body->file)))
		return crag_refuse(request, -EINVAL, "the name of the file has no end");
	crag_link_catch_up(device);
	if (slash && slash < strchr(body->file, '\0'))
		crag_sysfs_describe(device, copy_if_wanted, &(struct lookup){slash + 1, reply});
	if (!device->sysfs)
		return 0;
	crag_sysfs_tree_mend(device->sysfs, device->name);
	crag_sysfs_tree_update(device->sysfs, device);
	if (!device->plan.number && !slash)
		crag_sysfs_tree_link_others(device->sysfs, device->sessions->socket_path);
	reply->has_tree = true;
	return 0;
}

/* The device works without its tree. A successor gets its predecessor's. */
static int
open_tree(struct crag_device *device)
{
	if (!device->heritage)
		device->sysfs = crag_sysfs_tree_open(device, device->sessions->socket_path);
	return 0;
}

static void
close_tree(struct crag_device *device)
{
	if (device->sysfs)
		crag_sysfs_tree_close(device->sysfs);
}

static void
restore_tree(struct crag_device *device)
{
	close_tree(device);
	device->sysfs = crag_sysfs_tree_open(device, device->sessions->socket_path);
	if (device->sysfs)
		crag_sysfs_tree_update(device->sysfs, device);
}

/* For a program that has entered the tree, or has resolved a path into it. */
static void
follow_link(struct crag_device *device, unsigned int changes)
{
	if (device->sysfs && changes)
		crag_sysfs_tree_update(device->sysfs, device);
}

const struct crag_module crag_sysfs_module = {
	.operations = {[CRAG_OP_SYSFS] = {on_sysfs, CRAG_REPLY(sysfs_reply),
					  .without_context = true}},
	.open = open_tree,
	.close = close_tree,
	.carry = crag_sysfs_tree_carry,
	.link_changed = follow_link,
	.socket_restored = restore_tree,
};
