/* SPDX-License-Identifier: BSD-3-Clause */
#include "rdmacm/session.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "abi/cm.h"
#include "client/common.h"
#include "client/log.h"
#include "rdmacm/channel.h"

static int sock = -1;
static struct ibv_context *verbs;
static struct ibv_pd *pd;

static bool
hung_up(void)
{
	struct pollfd watch = {.fd = sock};

	return poll(&watch, 1, 0) > 0;
}

static int
open_device(const struct crag_device_reply *device, char *why)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	int err = -ENODEV;

	for (size_t i = 0; list && list[i] && !verbs; i++)
		if (!strncmp(list[i]->name, device->name, sizeof(device->name)) &&
		    !(verbs = ibv_open_device(list[i])))
			err = -errno;
	if (list)
		ibv_free_device_list(list);
	if (verbs && (pd = ibv_alloc_pd(verbs)))
		return 0;
	if (verbs) {
		err = -errno;
		ibv_close_device(verbs);
	}
	snprintf(why, CRAG_WHY_MAX,
		 "cannot open %.16s (%s): start the program with `crag run`, so that it has both "
		 "of Crag's libraries",
		 device->name, strerror(-err));
	return err;
}

int
rcm_session_open(char why[CRAG_WHY_MAX])
{
	struct crag_device_reply device;
	struct crag_call query = {.op = CRAG_OP_QUERY_DEVICE, VB_REPLY(device)};

	if (sock >= 0 && !hung_up())
		return 0;
	rcm_session_end();

	int fd = crag_socket_connect(why);

	if (fd < 0)
		return fd;
	sock = fd;

	int err = crag_socket_call(sock, &query);

	if (err)
		memcpy(why, query.why, CRAG_WHY_MAX);
	else
		err = open_device(&device, why);
	if (err)
		rcm_session_disown();
	return err;
}

struct ibv_context *
rcm_session_verbs(void)
{
	return verbs;
}

struct ibv_pd *
rcm_session_pd(void)
{
	return pd;
}

/* These are answers that the library or the program acts on, rather than faults. */
static bool
is_expected(int err)
{
	return err == -EAGAIN || err == -EISCONN || err == CRAG_CM_FOREIGN;
}

int
rcm_session_call(struct crag_call *call)
{
	int err = crag_socket_call(sock, call);

	if (err && hung_up()) {
		rcm_session_end();
		return -ENODEV;
	}
	return err && !is_expected(err) ? vb_refuse(err, "%s", call->why) : err;
}

void
rcm_session_destroy(enum crag_kind kind, uint32_t handle)
{
	struct crag_destroy_request request = {.kind = kind, .handle = handle};

	rcm_session_call(&(struct crag_call){.op = CRAG_OP_DESTROY, VB_REQUEST(request)});
}

void
rcm_session_end(void)
{
	if (sock < 0)
		return;
	vb_log(VB_LOG_REFUSAL,
	       "the daemon has gone, and every connection with it: start cragd and make new ids");
	rcm_session_disown();
	rcm_channels_orphan();
}

void
rcm_session_disown(void)
{
	if (sock >= 0)
		close(sock);
	sock = -1;
	verbs = NULL;
	pd = NULL;
}

bool
rcm_session_serves(const struct ibv_device *device)
{
	return verbs && verbs->device == device;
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
