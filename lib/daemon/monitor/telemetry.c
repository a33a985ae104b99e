/* SPDX-License-Identifier: BSD-3-Clause */
/* The counters for DPDK's telemetry, whose threads read only what the engines publish atomically.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <rte_telemetry.h>
#include <rte_version.h>

#include "daemon/monitor/monitor.h"

#if RTE_VERSION < RTE_VERSION_NUM(23, 3, 0, 0)
#define rte_tel_data_add_dict_uint rte_tel_data_add_dict_u64
#define rte_tel_data_add_array_uint rte_tel_data_add_array_u64
#define RTE_TEL_UINT_VAL RTE_TEL_U64_VAL
#endif

/* DPDK opens its socket as it starts, before any client has a descriptor. */
#define SOCKETS_SEARCHED 256

static_assert(CRAG_COUNTER_END <= RTE_TEL_MAX_DICT_ENTRIES, "one reply holds all counters");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct crag_device *devices[CRAG_MAX_DEVICES];

static int
answer_list(const char *command, const char *parameter, struct rte_tel_data *reply)
{
	(void)command;
	(void)parameter;
	rte_tel_data_start_array(reply, RTE_TEL_STRING_VAL);
	pthread_mutex_lock(&lock);
	for (int i = 0; i < CRAG_MAX_DEVICES; i++)
		if (devices[i])
			rte_tel_data_add_array_string(reply, devices[i]->name);
	pthread_mutex_unlock(&lock);
	return 0;
}

static int
answer_about(const char *name, void (*fill)(const struct crag_device *, struct rte_tel_data *),
	     struct rte_tel_data *reply)
{
	int err = -ENODEV;

	pthread_mutex_lock(&lock);
	for (int i = 0; i < CRAG_MAX_DEVICES && err; i++) {
		if (devices[i] && (!name || !strcmp(name, devices[i]->name))) {
			fill(devices[i], reply);
			err = 0;
		}
	}
	pthread_mutex_unlock(&lock);
	return err;
}

static void
fill_counters(const struct crag_device *device, struct rte_tel_data *reply)
{
	rte_tel_data_start_dict(reply);
	for (int i = 0; i < CRAG_COUNTER_END; i++)
		rte_tel_data_add_dict_uint(reply, crag_counter_names[i],
					   crag_engines_counter(device->engines, i));
}

static void
fill_busy_times(const struct crag_device *device, struct rte_tel_data *reply)
{
	rte_tel_data_start_array(reply, RTE_TEL_UINT_VAL);
	for (unsigned int i = 0; i < device->shared.worker_count; i++)
		rte_tel_data_add_array_uint(reply, crag_engines_busy_ns(device->engines, i));
}

static int
answer_stats(const char *command, const char *device, struct rte_tel_data *reply)
{
	(void)command;
	return answer_about(device, fill_counters, reply);
}

static int
answer_busy(const char *command, const char *device, struct rte_tel_data *reply)
{
	(void)command;
	return answer_about(device, fill_busy_times, reply);
}

static void
register_commands(void)
{
	rte_telemetry_register_cmd("/crag/list", answer_list,
				   "Returns the names of the devices. Takes no parameters");
	rte_telemetry_register_cmd("/crag/stats", answer_stats,
				   "Returns the counters of a device. Parameters: device name");
	rte_telemetry_register_cmd(
		"/crag/busy_ns", answer_busy,
		"Returns how long each engine has had work. Parameters: device name");
}

static void
set_device(unsigned int number, const struct crag_device *device)
{
	pthread_mutex_lock(&lock);
	devices[number] = device;
	pthread_mutex_unlock(&lock);
}

void
crag_telemetry_add(const struct crag_device *device)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_commands);
	set_device(device->plan.number, device);
}

void
crag_telemetry_remove(const struct crag_device *device)
{
	set_device(device->plan.number, NULL);
}

static struct sockaddr_un bound, inherited;

/* DPDK tells nobody where it listens. */
static void
find_socket(void)
{
	for (int fd = 0; fd < SOCKETS_SEARCHED && !*bound.sun_path; fd++) {
		struct sockaddr_un own = {0};

		if (!getsockname(fd, &own, &(socklen_t){sizeof(own) - 1}) &&
		    own.sun_family == AF_UNIX && strstr(own.sun_path, "/dpdk_telemetry."))
			bound = own;
	}
}

static void
remove_inherited(void)
{
	unlink(inherited.sun_path);
}

/* DPDK has given the successor's socket another name, since the usual one was in use. */
static void
take_path(void *unused)
{
	(void)unused;
	if (!*inherited.sun_path)
		return;
	if (*bound.sun_path && !rename(bound.sun_path, inherited.sun_path)) {
		atexit(remove_inherited);
		bound = inherited;
	} else {
		remove_inherited();
	}
}

void
crag_telemetry_carry(struct crag_image *image)
{
	find_socket();
	crag_carry_bytes(image, crag_image_loads(image) ? &inherited : &bound, sizeof(bound));
	crag_image_at_commit(image, take_path, NULL);
}
