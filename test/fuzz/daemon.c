/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <sanitizer/asan_interface.h>
#include <stdlib.h>

#include <rte_eth_ring.h>
#include <rte_ethdev.h>

#include "abi/sysfs.h"
#include "daemon/cm/manager.h"
#include "daemon/control/control.h"
#include "datapath/engine/private.h"
#include "input.h"
#include "system.h"

/* DPDK has one too. */
#undef container_of
#include "daemon/net/private.h"

/* The size class of two relay rings. */
#define RELAY_BLOCK (1280 << 10)
#define QUEUE_SIZE 128
#define PEER_MAC "02:00:00:00:00:02"
/* Longer than the connection manager remembers anything. */
#define FORGETTING_STEPS 64
#define FORGETTING_STEP (20000 * MS)

struct crag_device *crag0;
static struct crag_control control;
struct course paths[NETWORKS];
bool port_blocked;
void (*on_frame)(const uint8_t *bytes, uint32_t length);

static struct rte_ring *to_daemon[ENGINES], *from_daemon[ENGINES];
/* Apart from the port's, because what lies behind each frame is poisoned. */
static struct rte_mempool *arrivals;
static char folder[] = "/tmp/crag-fuzz-XXXXXX", socket_path[64];

static void
drain(struct rte_ring *ring, bool show)
{
	for (struct rte_mbuf *frame; !rte_ring_dequeue(ring, (void **)&frame);) {
		/* A large send is the NIC's to cut up. */
		if (show && on_frame && frame->nb_segs == 1)
			on_frame(rte_pktmbuf_mtod(frame, uint8_t *), frame->data_len);
		rte_pktmbuf_free(frame);
	}
}

void
daemon_serve(void)
{
	for (struct epoll_event event; epoll_wait(crag0->loop, &event, 1, 0) == 1;)
		system_serve(event.data.ptr);
}

void
daemon_run(unsigned int rounds)
{
	for (; rounds; rounds--) {
		system_now += US;
		for (unsigned int i = 0; i < ENGINES; i++) {
			system_round(i);
			if (!port_blocked)
				drain(from_daemon[i], true);
		}
		drain(crag0->engines->io.to_kernel, false);
	}
}

void
daemon_wait(uint64_t ns)
{
	system_now += ns;
	crag_cm_run_timers(crag0->manager->cm);
	crag_manager_release_held(crag0->manager, false);
	daemon_run(1);
}

void
daemon_receive(unsigned int queue, const uint8_t *bytes, uint32_t length)
{
	struct rte_mbuf *frame = rte_pktmbuf_alloc(arrivals);

	if (!frame)
		return;

	uint8_t *start = rte_pktmbuf_mtod(frame, uint8_t *);

	ASAN_UNPOISON_MEMORY_REGION(start, length);
	memcpy(rte_pktmbuf_append(frame, length), bytes, length);
	ASAN_POISON_MEMORY_REGION(frame->buf_addr, RTE_PKTMBUF_HEADROOM);
	ASAN_POISON_MEMORY_REGION(start + length, rte_pktmbuf_tailroom(frame));
	if (rte_ring_enqueue(to_daemon[queue], frame))
		rte_pktmbuf_free(frame);
}

void
daemon_seed(uint64_t seed)
{
	system_random = seed;
}

static uint32_t
count_descriptors(void)
{
	static DIR *list;
	uint32_t count = 0;

	list = list ?: opendir("/proc/self/fd");
	require(list, "cannot list the descriptors: mount /proc");
	for (rewinddir(list); readdir(list);)
		count++;
	return count;
}

static uint32_t
count_buffers(void)
{
	return rte_mempool_in_use_count(crag0->port.pool) + rte_mempool_in_use_count(arrivals);
}

static uint32_t
count_charges(void)
{
	const struct crag_account *account;
	uint32_t sum = 0;

	LIST_FOREACH(account, &crag0->sessions->accounts, link)
		for (int quota = 0; quota < CRAG_QUOTA_END; quota++)
			sum += account->quota[quota].used;
	return sum;
}

struct holdings
daemon_settle(void)
{
	const struct crag_shared *shared = &crag0->shared;
	struct holdings held = {0};

	port_blocked = false;
	daemon_serve();
	/* Frames may wait in three queues, one behind the other. */
	for (int i = 0; i < 3 * QUEUE_SIZE && count_buffers() > ENGINES * CRAG_BURST; i++)
		daemon_run(1);
	daemon_serve();
	for (int i = 0; i < FORGETTING_STEPS && crag_cm_id_count(crag0->manager->cm); i++) {
		daemon_wait(FORGETTING_STEP);
		daemon_serve();
	}
	if (crag0->manager->held_count)
		daemon_wait(FORGETTING_STEP);
	for (int i = 0; i < 3 * QUEUE_SIZE && count_buffers() > ENGINES * CRAG_BURST; i++)
		daemon_run(1);
	crag_accounts_collect(&crag0->sessions->accounts);
	for (int kind = 0; kind < CRAG_KIND_END; kind++)
		held.objects += crag0->sessions->object_counts[kind];
	held.numbers =
		shared->keys.count + shared->qps.count + shared->srqs.count + shared->ahs.count;
	held.ids = crag_cm_id_count(crag0->manager->cm);
	held.hops = crag0->net->hops.count;
	held.buffers = count_buffers();
	held.descriptors = count_descriptors();
	held.charges = count_charges();
	held.mappings = system_mappings;
	return held;
}

static uint16_t
make_port(void)
{
	char name[16];

	for (int i = 0; i < ENGINES; i++) {
		snprintf(name, sizeof(name), "to_%d", i);
		to_daemon[i] = rte_ring_create(name, QUEUE_SIZE, SOCKET_ID_ANY, 0);
		snprintf(name, sizeof(name), "from_%d", i);
		from_daemon[i] = rte_ring_create(name, QUEUE_SIZE, SOCKET_ID_ANY, 0);
	}
	arrivals = rte_pktmbuf_pool_create("arrivals", 1023, 0, 0, RTE_PKTMBUF_HEADROOM + MAX_FRAME,
					   SOCKET_ID_ANY);

	int id = rte_eth_from_rings("fuzz", to_daemon, ENGINES, from_daemon, ENGINES, 0);

	require(arrivals && id >= 0, "cannot make a port of rings");
	return id;
}

static struct crag_gid
gid_of(const char *text)
{
	struct crag_gid gid;

	require(inet_pton(AF_INET6, text, gid.raw) == 1, "%s is no address", text);
	return gid;
}

static void
lay_path(enum network network, const char *own, const char *peer, const char *group)
{
	struct course *path = &paths[network];
	struct crag_hop *hop;

	*path = (struct course){.own = gid_of(own), .peer = gid_of(peer), .group = gid_of(group)};

	int index = crag_gids_find(crag0->net, &path->own, 0, network == NETWORK_V1);

	/* Holding the hop spares each input the kernel's routing. */
	require(index >= 0 && !crag_net_hop_get(crag0->net, index, &path->peer, &hop),
		"no path leads from %s to %s", own, peer);
	path->gid_index = index;
}

static void
remove_socket(void)
{
	crag_remove_tree(folder);
}

/* Enough for a client's first steps, and little more. */
static void
set_tight_quotas(struct crag_quotas *quotas)
{
	for (int quota = 0; quota < CRAG_QUOTA_END; quota++) {
		uint64_t limit = crag_quota_types[quota].in_bytes	? 160 << 10
				 : quota == CRAG_QUOTA_DESCRIPTORS	? 14
				 : quota == CRAG_QUOTA_OF(CRAG_KIND_MR) ? 6
									: 2;

		if (quota == CRAG_QUOTA_RING_MEMORY)
			limit += RELAY_BLOCK;
		if (crag_quota_types[quota].name)
			crag_quotas_set(quotas, (struct crag_quota_rule){POOR_USER, quota, limit});
	}
}

void
daemon_open(void)
{
	struct crag_config config = CRAG_CONFIG_DEFAULTS;

	system_open();
	require(mkdtemp(folder), "cannot make a folder in /tmp");
	snprintf(socket_path, sizeof(socket_path), "%s/socket", folder);
	config.socket = socket_path;
	config.mtu = 4200;
	set_tight_quotas(&config.quotas);
	config.roce_v1 = config.quiet = true;
	config.idle = CRAG_IDLE_SPIN;

	struct crag_plan plan = {.devices = 1,
				 .ports = {make_port()},
				 .port_count = 1,
				 .lcores = {1, 2},
				 .lcore_count = ENGINES};
	int err = crag_control_open(&control, &config, &plan);

	/* Clients come by socket pairs. */
	remove_socket();
	require(!err, "the device did not open (%s): run as root", strerror(-err));
	crag0 = control.device;
	system_adopt(crag0->engines);
	/* These follow the real clock. */
	crag_source_close(crag0->loop, &control.tick);
	crag_source_close(crag0->loop, &crag0->manager->timer);
	crag_link_refresh(crag0, CRAG_NET_GIDS_CHANGED);
	system_ip("address add 192.0.2.1/24 dev crag0\n"
		  "address add 2001:db8::1/64 dev crag0 nodad\n"
		  "neighbour add 192.0.2.2 lladdr " PEER_MAC " dev crag0\n"
		  "neighbour add 2001:db8::2 lladdr " PEER_MAC " dev crag0\n");
	crag_link_catch_up(crag0);
	crag_source_close(crag0->loop, &crag0->net_events);
	lay_path(NETWORK_IPV4, "::ffff:192.0.2.1", "::ffff:192.0.2.2", "::ffff:239.1.1.1");
	lay_path(NETWORK_IPV6, "2001:db8::1", "2001:db8::2", "ff0e::1");
	lay_path(NETWORK_V1, "::ffff:192.0.2.1", "::ffff:192.0.2.2", "ff0e::2");
	daemon_run(1);
}
