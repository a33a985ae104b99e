/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/device/device.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "abi/socket.h"
#include "daemon/base/memfd.h"

static int
open_port(struct crag_device *device)
{
	const struct crag_config *config = &device->config;
	const struct crag_plan *plan = &device->plan;
	unsigned int engines = plan->lcore_count;
	char why[CRAG_WHY_MAX];
	struct crag_port_config wanted = {
		.id = plan->ports[0],
		.legacy = device->heritage ? &device->heritage->port : NULL,
		.interface = *plan->interface.name ? &plan->interface : NULL,
		.roce_v1 = config->roce_v1,
		.members = plan->ports,
		.member_count = config->bond ? plan->port_count : 0,
		.mtu = config->mtu,
		.queues = engines,
		.spare_buffers = crag_engines_buffers(engines),
		.mac = config->has_mac && !plan->number ? config->mac : NULL,
		.short_tx_ring = config->qos.enabled,
		.rx_interrupts = config->idle == CRAG_IDLE_SLEEP,
	};
	int err = crag_port_open(&wanted, &device->port, why, sizeof(why));

	if (*why)
		crag_log("%s", why);
	if (!err &&
	    !crag_port_set_flow_control(&device->port, &config->flow_control, why, sizeof(why)))
		crag_log("%s", why);
	if (!err && wanted.interface &&
	    crag_port_doubt_interface(wanted.interface->name, why, sizeof(why)))
		crag_log("%s", why);
	device->has_port = !err;
	/* A host that shares its NIC has other work for its cores too. */
	if (wanted.interface && config->idle == CRAG_IDLE_AUTO)
		device->config.idle = CRAG_IDLE_SLEEP;
	return err;
}

static int
open_net(struct crag_device *device)
{
	const struct crag_config *config = &device->config;
	const struct crag_port *port = &device->port;
	struct crag_net_config wanted = {
		.name = port->shared ? port->kernel_interface : device->name,
		.is_shared = port->shared,
		.mtu = port->mtu,
		.tap = device->heritage ? device->heritage->tap : -1,
		.uses_ip_stack = port->uses_ip_stack,
		.roce_v1 = port->roce_v1,
		.hairpin = config->hairpin,
	};
	char why[CRAG_WHY_MAX];

	memcpy(wanted.mac, device->port.mac, sizeof(wanted.mac));

	int err = crag_net_open(&wanted, &device->net, why, sizeof(why));

	if (err) {
		crag_log("%s", why);
		return err;
	}
	/* A successor changes the addresses as a reload does. */
	for (unsigned int i = 0; !device->heritage && i < config->address_count && !err; i++) {
		const struct crag_address *address = &config->addresses[i];

		if (address->device == device->plan.number &&
		    (err = crag_net_add_address(device->net, &address->gid,
						address->prefix_length)))
			crag_log("cannot give %s the address %s (%s): remove that setting%s",
				 device->name, crag_gid_format(&address->gid, why), strerror(-err),
				 crag_gid_is_ipv4(&address->gid) ? "" : ", or switch IPv6 on");
	}
	return err;
}

static void
on_net_event(struct crag_source *source)
{
	crag_link_catch_up(CRAG_CONTAINER(source, struct crag_device, net_events));
}

static int
follow_net(struct crag_device *device)
{
	return crag_source_open(device->loop, &device->net_events,
				fcntl(crag_net_event_fd(device->net), F_DUPFD_CLOEXEC, 0),
				on_net_event);
}

static int
make_page(struct crag_device *device)
{
	device->page_fd =
		crag_memfd_create("crag-device", sizeof(*device->page), (void **)&device->page);
	if (device->page_fd < 0)
		return device->page_fd;
	return fcntl(device->page_fd, F_ADD_SEALS, F_SEAL_SEAL) ? -errno : 0;
}

static int
inherit_page(struct crag_device *device)
{
	void *page = mmap(NULL, sizeof(*device->page), PROT_READ | PROT_WRITE, MAP_SHARED,
			  device->heritage->page, 0);

	if (page == MAP_FAILED)
		return -errno;
	device->page = page;
	device->page_fd = device->heritage->page;
	return 0;
}

static int
open_engines(struct crag_device *device)
{
	device->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	int err =
		device->event_fd < 0 ? -errno : crag_shared_init(&device->shared, device->event_fd);

	if (err)
		return err;
	device->shared.congestion = device->config.congestion;
	err = device->heritage ? inherit_page(device) : make_page(device);
	if (err)
		return err;
	if ((device->page_reader = crag_memfd_read_only(device->page_fd)) < 0)
		return device->page_reader;
	return crag_engines_create(
		&(struct crag_engines_config){
			.port = &device->port,
			.shared = &device->shared,
			.page = device->page,
			.idle = device->config.idle,
			.lcores = device->plan.lcores,
			.lcore_count = device->plan.lcore_count,
			.tap = crag_net_tap_fd(device->net),
		},
		&device->engines);
}

static int
open_memory(struct crag_device *device)
{
	struct crag_bank_caches *caches = crag_bank_caches_open(device->shared.worker_count);

	if (!caches)
		return -ENOMEM;
	device->bank_caches = caches;
	for (unsigned int i = 0; i < caches->count; i++)
		device->shared.workers[i]->copier.cache = caches->cache[i];
	crag_mappings_prepare();
	if (caches->pinning != CRAG_PINNING_CLONED && !device->config.quiet)
		crag_log("programs will copy their private memory themselves, which is slower: %s",
			 caches->pinning == CRAG_PINNING_NONE ? "allow cragd to use io_uring"
							      : "use Linux 6.12 or later");
	return 0;
}

int
crag_device_open(struct crag_device *device)
{
	int err = open_port(device) ?: open_net(device);

	if (err)
		return err;
	err = follow_net(device) ?: open_engines(device) ?: open_memory(device);
	if (err)
		crag_log("cannot start the engines (%s): give DPDK more memory with -m, or more "
			 "hugepages",
			 strerror(-err));
	return err;
}

struct crag_device *
crag_device_create(const struct crag_config *config, const struct crag_plan *plan,
		   const struct crag_heritage *heritage, const struct crag_module *const *modules)
{
	struct crag_device *device = aligned_alloc(_Alignof(struct crag_device), sizeof(*device));

	if (!device)
		return NULL;
	*device = (struct crag_device){.plan = *plan,
				       .config = *config,
				       .modules = modules,
				       .loop = epoll_create1(EPOLL_CLOEXEC),
				       .heritage = heritage,
				       .opened_at = crag_clock_ns(CLOCK_MONOTONIC),
				       .page_reader = -1,
				       .event_fd = -1};
	snprintf(device->name, sizeof(device->name), "crag%u", plan->number);
	return device;
}

void
crag_device_destroy(struct crag_device *device)
{
	crag_source_close(device->loop, &device->net_events);
	if (device->engines)
		crag_engines_destroy(device->engines);
	crag_bank_caches_release(device->bank_caches);
	if (device->net)
		crag_net_close(device->net);
	if (device->has_port)
		crag_port_close(&device->port);
	if (device->page) {
		munmap(device->page, sizeof(*device->page));
		close(device->page_fd);
	}
	if (device->page_reader >= 0)
		close(device->page_reader);
	crag_shared_free(&device->shared);
	if (device->event_fd >= 0)
		close(device->event_fd);
	close(device->loop);
	free(device);
}
