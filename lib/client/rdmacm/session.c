/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/rdmacm/session.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "abi/cm.h"
#include "client/base/common.h"
#include "client/base/log.h"
#include "client/rdmacm/channel.h"

static struct link {
	int sock;
	struct ibv_context *verbs;
	struct ibv_pd *pd;
} links[CRAG_MAX_DEVICES];
static unsigned int count;

static bool
hung_up(const struct link *link)
{
	struct pollfd watch = {.fd = link->sock};

	return poll(&watch, 1, 0) > 0;
}

static int
open_device(struct link *link, const struct crag_device_reply *device, char *why)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	int err = -ENODEV;

	for (size_t i = 0; list && list[i] && !link->verbs; i++)
		if (!strncmp(list[i]->name, device->name, sizeof(device->name)) &&
		    !(link->verbs = ibv_open_device(list[i])))
			err = -errno;
	if (list)
		ibv_free_device_list(list);
	if (link->verbs && (link->pd = ibv_alloc_pd(link->verbs)))
		return 0;
	if (link->verbs) {
		err = -errno;
		ibv_close_device(link->verbs);
	}
	snprintf(why, CRAG_WHY_MAX,
		 "cannot open %.16s (%s): start the program with `crag run`, so that it has both "
		 "of Crag's libraries",
		 device->name, strerror(-err));
	return err;
}

static int
add_link(char *why)
{
	struct crag_device_reply device;
	struct crag_call query = {.op = CRAG_OP_QUERY_DEVICE, VB_REPLY(device)};
	struct link link = {.sock = crag_socket_connect(count, why)};

	if (link.sock < 0)
		return link.sock;

	int err = crag_socket_call(link.sock, &query);

	if (err)
		memcpy(why, query.why, CRAG_WHY_MAX);
	else
		err = open_device(&link, &device, why);
	if (err)
		close(link.sock);
	else
		links[count++] = link;
	return err;
}

int
rcm_session_open(char why[CRAG_WHY_MAX])
{
	int err = 0;

	if (count && !hung_up(&links[0]))
		return 0;
	rcm_session_end();
	while (!err && count < CRAG_MAX_DEVICES)
		err = add_link(why);
	return count ? 0 : err;
}

unsigned int
rcm_session_devices(void)
{
	return count;
}

struct ibv_context *
rcm_session_verbs(unsigned int device)
{
	return links[device].verbs;
}

struct ibv_pd *
rcm_session_pd(unsigned int device)
{
	return links[device].pd;
}

/* These are answers that the library or the program acts on, rather than faults. */
static bool
is_expected(int err)
{
	return err == -EAGAIN || err == -EISCONN || err == CRAG_CM_FOREIGN;
}

int
rcm_session_call(unsigned int device, struct crag_call *call)
{
	if (device >= count)
		return -ENODEV;

	int err = crag_socket_call(links[device].sock, call);

	if (err && hung_up(&links[device])) {
		rcm_session_end();
		return -ENODEV;
	}
	return err && !is_expected(err) ? vb_refuse(err, "%s", call->why) : err;
}

void
rcm_session_destroy(unsigned int device, enum crag_kind kind, uint32_t handle)
{
	struct crag_destroy_request request = {.kind = kind, .handle = handle};

	rcm_session_call(device, &(struct crag_call){.op = CRAG_OP_DESTROY, VB_REQUEST(request)});
}

void
rcm_session_end(void)
{
	if (!count)
		return;
	vb_log(VB_LOG_REFUSAL,
	       "the daemon has exited, which ended every connection: start cragd and make new ids");
	rcm_session_disown();
	rcm_channels_orphan();
}

void
rcm_session_disown(void)
{
	while (count) {
		close(links[--count].sock);
		links[count] = (struct link){0};
	}
}

bool
rcm_session_serves(const struct ibv_device *device)
{
	for (unsigned int i = 0; i < count; i++)
		if (links[i].verbs->device == device)
			return true;
	return false;
}

bool
rcm_other_devices_exist(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	bool found = false;

	if (!list)
		return false;
	for (size_t i = 0; list[i]; i++)
		found |= !rcm_session_serves(list[i]);
	ibv_free_device_list(list);
	return found;
}
