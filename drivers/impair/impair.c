/* SPDX-License-Identifier: BSD-3-Clause */
/* The net_impair devices of this process, and their hold on their ports' receive queues. */
#include <errno.h>
#include <rte_ethdev.h>
#include <rte_malloc.h>
#include <stdlib.h>
#include <time.h>

#include "impair/link.h"

#define NAME "net_impair"
#define OPTION "--vdev"

struct queue {
	struct crag_impair_link *link;
	const struct rte_eth_rxtx_callback *callback;
};

static struct device {
	struct crag_impair_config config;
	char port_name[RTE_ETH_NAME_MAX_LEN]; /* or its number */
	uint16_t port;
	unsigned int queue_count;
	struct queue *queues;
} devices[RTE_MAX_ETHPORTS];

static unsigned int device_count;

int
crag_impair_add(const char *device, char *why, size_t why_size)
{
	const char *comma = strchr(device, ',');

	if (device_count == RTE_DIM(devices)) {
		snprintf(why, why_size, NAME ": there are more than ports: give one for each");
		return -EINVAL;
	}

	struct device *new = &devices[device_count];

	*new = (struct device){.port_name = "0", .port = UINT16_MAX};

	int err = crag_impair_parse(comma ? comma + 1 : "", &new->config, new->port_name,
				    sizeof(new->port_name), why, why_size);

	device_count += !err;
	return err;
}

int
crag_impair_take_options(int argc, char **argv, char *why, size_t why_size)
{
	int kept = 0;

	for (int i = 0; i < argc; i++) {
		bool apart = !strcmp(argv[i], OPTION) && i + 1 < argc;
		bool joined = !strncmp(argv[i], OPTION "=", strlen(OPTION "="));
		const char *device = apart ? argv[i + 1] : joined ? strchr(argv[i], '=') + 1 : "";

		if (strncmp(device, NAME, strlen(NAME)) != 0) {
			argv[kept++] = argv[i];
			continue;
		}

		int err = crag_impair_add(device, why, why_size);

		if (err)
			return err;
		i += apart;
	}
	return kept;
}

static struct device *
device_of(uint16_t port)
{
	for (unsigned int i = 0; i < device_count; i++)
		if (devices[i].port == port)
			return &devices[i];
	return NULL;
}

static bool
find_port(const char *name, const struct crag_impair_other *others, unsigned int count,
	  uint16_t *port)
{
	char *end;
	unsigned long number = strtoul(name, &end, 10);
	bool is_name = *end || end == name;

	for (unsigned int i = 0; i < count; i++) {
		*port = others[i].id;
		if (is_name ? !strcmp(name, others[i].name)
			    : number == rte_eth_dev_count_avail() + i)
			return true;
	}
	if (is_name)
		return !rte_eth_dev_get_port_by_name(name, port);
	*port = RTE_MIN(number, (unsigned long)RTE_MAX_ETHPORTS);
	return rte_eth_dev_is_valid_port(*port);
}

int
crag_impair_find_ports(const struct crag_impair_other *others, unsigned int count, char *why,
		       size_t why_size)
{
	for (struct device *device = devices; device < devices + device_count; device++) {
		uint16_t port;

		if (!find_port(device->port_name, others, count, &port)) {
			snprintf(why, why_size,
				 NAME ": DPDK has no port %s: give port= the name or the number "
				      "of one that -a or --vdev adds",
				 device->port_name);
			return -ENODEV;
		}
		if (device_of(port) && device_of(port) != device) {
			snprintf(why, why_size,
				 NAME ": two name port %s: give one all the arguments",
				 device->port_name);
			return -EEXIST;
		}
		device->port = port;
	}
	return 0;
}

bool
crag_impair_names(uint16_t port)
{
	return device_of(port);
}

unsigned int
crag_impair_buffers(uint16_t port)
{
	const struct device *device = device_of(port);

	/* One may be set aside, and a duplicate is made before it finds the queue full. */
	return device && crag_impair_holds(&device->config) ? device->config.limit + 2 : 0;
}

static uint16_t
pass_untimed(uint16_t port __rte_unused, uint16_t queue __rte_unused, struct rte_mbuf **frames,
	     uint16_t count, uint16_t room, void *link)
{
	return count ? crag_impair_link_pass(link, frames, count, room, 0) : 0;
}

static uint16_t
pass_timed(uint16_t port __rte_unused, uint16_t queue __rte_unused, struct rte_mbuf **frames,
	   uint16_t count, uint16_t room, void *link)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return crag_impair_link_pass(link, frames, count, room,
				     now.tv_sec * 1000000000ull + now.tv_nsec);
}

unsigned int
crag_impair_pass(uint16_t port, unsigned int queue, struct rte_mbuf **frames, unsigned int count,
		 unsigned int room)
{
	return pass_timed(port, queue, frames, count, room, device_of(port)->queues[queue].link);
}

int
crag_impair_attach(uint16_t port, unsigned int queues)
{
	struct device *device = device_of(port);

	if (!device)
		return 0;
	device->queues = calloc(queues, sizeof(*device->queues));
	if (!device->queues)
		return -ENOMEM;
	for (unsigned int i = 0; i < queues; i++) {
		struct queue *queue = &device->queues[i];

		queue->link = crag_impair_link_new(&device->config, i);
		if (!queue->link)
			return -ENOMEM;
		device->queue_count++;
		if (port >= RTE_MAX_ETHPORTS)
			continue;
		queue->callback = rte_eth_add_rx_callback(
			port, i, crag_impair_holds(&device->config) ? pass_timed : pass_untimed,
			queue->link);
		if (!queue->callback)
			return -rte_errno;
	}
	return 0;
}

void
crag_impair_detach(uint16_t port)
{
	struct device *device = device_of(port);

	if (!device)
		return;
	for (unsigned int i = 0; i < device->queue_count; i++) {
		struct queue *queue = &device->queues[i];

		/* DPDK leaves the record to the caller, who knows when no engine is using it. */
		if (queue->callback && !rte_eth_remove_rx_callback(port, i, queue->callback))
			rte_free((void *)queue->callback);
		crag_impair_link_free(queue->link);
	}
	free(device->queues);
	device->queues = NULL;
	device->queue_count = 0;
}

struct crag_impair_counters
crag_impair_counters(uint16_t port)
{
	const struct device *device = device_of(port);
	struct crag_impair_counters sum = {0};

	for (unsigned int i = 0; device && i < device->queue_count; i++)
		crag_impair_link_count(device->queues[i].link, &sum);
	return sum;
}
