/* SPDX-License-Identifier: BSD-3-Clause */
/* The pools of a port's packet buffers. */
#include <rte_errno.h>
#include <rte_mbuf.h>
#include <rte_mbuf_pool_ops.h>
#include <sys/mman.h>

#include "port/private.h"

#define CACHE_SIZE 128u
/* A cache grows past its size before it is flushed. */
#define CACHE_PEAK (2 * CACHE_SIZE)
/* Drivers allocate for a whole burst before they know how many frames wait. */
#define BURST_SLACK 128u

struct pool_plan {
	const char *role;
	uint64_t count;
	unsigned int buffer_size;
	unsigned int flags;
	/* Outside EAL's memory, which only a driver that copies can do without. */
	bool anonymous;
};

static void
unmap_chunk(struct rte_mempool_memhdr *chunk, void *mapping)
{
	munmap(mapping, chunk->len + RTE_PGSIZE_2M);
}

/*
 * On small pages every buffer costs two TLB entries. EAL's own memory under --no-huge is shared
 * and unaligned, and so never gets transparent hugepages.
 */
static int
populate_anonymous(struct rte_mempool *pool)
{
	size_t object = (size_t)pool->header_size + pool->elt_size + pool->trailer_size;
	size_t size = RTE_ALIGN_CEIL(object * (pool->size + 1), RTE_PGSIZE_2M);
	char *mapping = mmap(NULL, size + RTE_PGSIZE_2M, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (mapping == MAP_FAILED)
		return -errno;

	char *start = RTE_PTR_ALIGN_CEIL(mapping, RTE_PGSIZE_2M);

	/* A kernel that declines only costs speed. */
	madvise(start, size, MADV_HUGEPAGE);

	int added =
		rte_mempool_populate_iova(pool, start, RTE_BAD_IOVA, size, unmap_chunk, mapping);

	if (added > 0)
		return added;
	munmap(mapping, size + RTE_PGSIZE_2M);
	return added ? added : -ENOMEM;
}

/*
 * A ring, which is DPDK's default, goes through all its buffers in turn once more are in use than
 * a cache holds. A stack gives out those that were used last, and are still in the CPU's cache.
 */
static const char *
pool_driver(void)
{
	const char *best = rte_mbuf_best_mempool_ops();

	return strcmp(best, RTE_MBUF_DEFAULT_MEMPOOL_OPS) ? best : "stack";
}

static int
create(const struct crag_port *port, const struct pool_plan *plan, struct rte_mempool **made)
{
	unsigned int room = RTE_PKTMBUF_HEADROOM + plan->buffer_size;
	struct rte_pktmbuf_pool_private layout = {.mbuf_data_room_size = room};
	char name[RTE_MEMPOOL_NAMESIZE];

	if (plan->count >= UINT32_MAX)
		return -ENOMEM;
	snprintf(name, sizeof(name), "crag_%s%u", plan->role, port->id);

	struct rte_mempool *pool =
		rte_mempool_create_empty(name, plan->count, sizeof(struct rte_mbuf) + room,
					 CACHE_SIZE, sizeof(layout), port->socket, plan->flags);

	if (!pool)
		return -rte_errno;

	int err = rte_mempool_set_ops_byname(pool, pool_driver(), NULL);

	rte_pktmbuf_pool_init(pool, &layout);
	if (!err)
		err = plan->anonymous ? populate_anonymous(pool)
				      : rte_mempool_populate_default(pool);
	if (err < 0) {
		rte_mempool_free(pool);
		return err;
	}
	rte_mempool_obj_iter(pool, rte_pktmbuf_init, NULL);
	*made = pool;
	return 0;
}

static int
make_pool(struct port_setup *setup, const struct pool_plan *plan, struct rte_mempool **pool)
{
	if (plan->buffer_size > UINT16_MAX - RTE_PKTMBUF_HEADROOM)
		return crag_port_refuse(setup, -EMSGSIZE,
					"a buffer cannot hold %u bytes: use a smaller MTU or frame",
					plan->buffer_size);

	int err = create(setup->port, plan, pool);

	if (!err)
		return 0;
	return crag_port_refuse(
		setup, -ENOMEM, "cannot make %" PRIu64 " buffers, %" PRIu64 " MiB in all (%s): %s",
		plan->count, (plan->count * plan->buffer_size >> 20) + 1, rte_strerror(-err),
		rte_eal_has_hugepages() ? "reserve more hugepages on the port's NUMA node"
					: "free some memory, or give EAL more with -m");
}

int
crag_port_make_pools(struct port_setup *setup, unsigned int spare_buffers)
{
	struct crag_port *port = setup->port;
	/* The control thread may have a cache too. */
	uint64_t caches = RTE_MAX(rte_lcore_count(), port->queues) + 1;
	uint64_t outside = spare_buffers + caches * (uint64_t)CACHE_PEAK;
	uint64_t in_rings = (uint64_t)port->queues * (setup->ring_buffers + BURST_SLACK);
	struct pool_plan plan = {"port", outside + in_rings, setup->buffer_size, 0,
				 port->shared ||
					 (!rte_eal_has_hugepages() && !setup->ring_buffers)};

	if (setup->driver_buffer_size) {
		/* Spreading would pad the objects beyond the size that the driver can take. */
		struct pool_plan own = {"driver", plan.count, setup->driver_buffer_size,
					RTE_MEMPOOL_F_NO_SPREAD, !rte_eal_has_hugepages()};
		int err = make_pool(setup, &own, &port->driver_pool);

		if (err)
			return err;
		plan.count = outside;
		plan.anonymous = own.anonymous;
	}
	return make_pool(setup, &plan, &port->pool);
}
