/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DPDK's libraries are not instrumented, so ThreadSanitizer would not see that a buffer which one
 * thread frees and another takes has passed through the pool. This is a pool that it can see.
 */
#include <rte_errno.h>
#include <rte_mbuf_pool_ops.h>
#include <rte_mempool.h>
#include <rte_ring.h>

static int
make(struct rte_mempool *pool)
{
	pool->pool_data = rte_ring_create(pool->name, pool->size, pool->socket_id, RING_F_EXACT_SZ);
	return pool->pool_data ? 0 : -rte_errno;
}

static void
unmake(struct rte_mempool *pool)
{
	rte_ring_free(pool->pool_data);
}

static int
put(struct rte_mempool *pool, void *const *buffers, unsigned int count)
{
	return rte_ring_enqueue_bulk(pool->pool_data, buffers, count, NULL) ? 0 : -ENOBUFS;
}

static int
get(struct rte_mempool *pool, void **buffers, unsigned int count)
{
	return rte_ring_dequeue_bulk(pool->pool_data, buffers, count, NULL) ? 0 : -ENOBUFS;
}

static unsigned int
available(const struct rte_mempool *pool)
{
	return rte_ring_count(pool->pool_data);
}

static const struct rte_mempool_ops visible = {.name = "visible",
					       .alloc = make,
					       .free = unmake,
					       .enqueue = put,
					       .dequeue = get,
					       .get_count = available};

RTE_MEMPOOL_REGISTER_OPS(visible)

/* Takes the place of DPDK's. */
const char *
rte_mbuf_best_mempool_ops(void)
{
	return visible.name;
}
