/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/sysfs.h"
#include "client/base/log.h"
#include "client/base/stock.h"
#include "client/verbs/context.h"
#include "client/verbs/lock.h"

/* Static, because programs keep using a device after they have freed its list. */
static struct device {
	struct ibv_device ibv;
	void *provider[8]; /* vendors' libraries look here to recognise their own: it stays zero */
	_Atomic uint64_t guid;
} own[CRAG_MAX_DEVICES];

/* Set while the stock library may ask for a list, whose every entry it takes for its own. */
static _Thread_local bool stock_is_asking;

/* Set while the stock library makes its list, under a lock that a second call would wait for. */
static _Thread_local bool stock_is_listing;

struct list {
	struct ibv_device **stock;
	struct ibv_device *devices[];
};

bool
vb_device_is_ours(const struct ibv_device *candidate)
{
	return (uintptr_t)candidate - (uintptr_t)own < sizeof(own);
}

unsigned int
vb_device_number(const struct ibv_device *device)
{
	return (const struct device *)device - own;
}

uint64_t
vb_device_guid(const struct ibv_device *device)
{
	return own[vb_device_number(device)].guid;
}

static void
describe(struct device *device, const struct crag_device_reply *reply)
{
	static struct vb_lock lock;
	struct ibv_device *ibv = &device->ibv;
	char name[sizeof(reply->name) + 1] = "";

	device->guid = reply->guid;
	memcpy(name, reply->name, sizeof(reply->name));
	vb_lock(&lock);
	if (strcmp(ibv->name, name) != 0) {
		ibv->node_type = IBV_NODE_CA;
		ibv->transport_type = IBV_TRANSPORT_IB;
		snprintf(ibv->name, sizeof(ibv->name), "%s", name);
		snprintf(ibv->dev_name, sizeof(ibv->dev_name), "%s", CRAG_NODE_NAME);
		snprintf(ibv->dev_path, sizeof(ibv->dev_path), "/sys/class/infiniband_verbs/%s",
			 name);
		snprintf(ibv->ibdev_path, sizeof(ibv->ibdev_path), "/sys/class/infiniband/%s",
			 name);
	}
	vb_unlock(&lock);
}

static bool
find_device(unsigned int number)
{
	static atomic_bool explained;
	struct crag_device_reply reply;
	struct crag_call call = {.op = CRAG_OP_QUERY_DEVICE, VB_REPLY(reply)};
	int sock = crag_socket_connect(number, call.why);
	bool found = sock >= 0 && !crag_socket_call(sock, &call);

	if (sock >= 0)
		close(sock);
	if (found)
		describe(&own[number], &reply);
	/* Middleware lists the devices many times over. */
	if (!number && !atomic_exchange(&explained, !found) && !found)
		vb_log(sock < 0 ? vb_log_level_of_absence() : VB_LOG_REFUSAL, "%s", call.why);
	return found;
}

/* Returns NULL, and no devices, on a kernel without RDMA. */
static struct ibv_device **
stock_list(int *count)
{
	__auto_type get = VB_STOCK(ibv_get_device_list);

	stock_is_listing = true;

	struct ibv_device **list = get ? get(count) : NULL;

	stock_is_listing = false;
	if (!list)
		*count = 0;
	return list;
}

static void
free_stock_list(struct ibv_device **list)
{
	if (list)
		VB_STOCK(ibv_free_device_list)(list);
}

bool
vb_device_others_may_exist(void)
{
	int count;

	/* With RDMAV_FORK_SAFE, the stock library calls ibv_fork_init while it makes its list. */
	if (stock_is_listing)
		return true;
	free_stock_list(stock_list(&count));
	return count;
}

int
vb_device_list(int *count, struct ibv_device ***devices)
{
	int others;
	int n = 0;
	struct ibv_device **stock = stock_list(&others);
	struct list *list = calloc(1, sizeof(*list) + (others + CRAG_MAX_DEVICES + 1) *
							      sizeof(struct ibv_device *));

	if (!list) {
		free_stock_list(stock);
		return -ENOMEM;
	}
	list->stock = stock;
	/* First, because programs default to the first device. */
	for (; !stock_is_asking && n < CRAG_MAX_DEVICES && find_device(n); n++)
		list->devices[n] = &own[n].ibv;
	for (int i = 0; i < others; i++)
		list->devices[n++] = stock[i];
	if (count)
		*count = n;
	*devices = list->devices;
	return 0;
}

void
vb_device_list_free(struct ibv_device **devices)
{
	if (!devices)
		return;

	struct list *list = vb_container(devices, struct list, devices);

	free_stock_list(list->stock);
	free(list);
}

int
vb_device_import(int cmd_fd, struct ibv_context **context)
{
	__auto_type import = VB_STOCK(ibv_import_device);
	struct stat file;

	if (!import || (!fstat(cmd_fd, &file) && S_ISSOCK(file.st_mode)))
		return -EOPNOTSUPP;
	stock_is_asking = true;
	*context = import(cmd_fd);
	stock_is_asking = false;
	return *context ? 0 : -errno;
}
