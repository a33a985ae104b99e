/* SPDX-License-Identifier: BSD-3-Clause */
/* The pool of a port's packet buffers. */
#include <rte_errno.h>
#include <rte_mbuf.h>
#include <sys/mman.h>

#include "port/private.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

#define CACHE_SIZE 128u
/* A cache grows past its size before it is flushed. */
#define CACHE_PEAK (2 * CACHE_SIZE)
/* Drivers allocate for a whole burst before they know how many frames wait. */
#define BURST_SLACK 128u

/* Without hugepages every buffer costs two TLB entries. A kernel that declines only costs speed. */
static void
ask_for_hugepages(struct rte_mempool *pool __rte_unused, void *unused __rte_unused,
		  struct rte_mempool_memhdr *chunk, unsigned int index __rte_unused)
{
	const struct rte_memseg_list *heap = rte_mem_virt2memseg_list(chunk->addr);

	if (!heap)
		return;

	char *start = RTE_PTR_ALIGN_FLOOR((char *)chunk->addr, RTE_PGSIZE_2M);
	char *end = RTE_PTR_ALIGN_CEIL((char *)chunk->addr + chunk->len, RTE_PGSIZE_2M);

	start = RTE_MAX(start, (char *)heap->base_va);
	end = RTE_MIN(end, (char *)heap->base_va + heap->len);
	madvise(start, end - start, MADV_HUGEPAGE);
	/* The pages are already touched, and are shared memory, for which advice is often off. */
	madvise(start, end - start, MADV_COLLAPSE);
}

int
crag_port_make_pool(struct port_setup *setup, unsigned int spare_buffers)
{
	struct crag_port *port = setup->port;
	unsigned int room = RTE_PKTMBUF_HEADROOM + setup->buffer_size;
	/* The control thread may have a cache too. */
	unsigned int caches = RTE_MAX(rte_lcore_count(), port->queues) + 1;
	uint64_t count = (uint64_t)spare_buffers + (uint64_t)caches * CACHE_PEAK +
			 (uint64_t)port->queues * (setup->ring_buffers + BURST_SLACK);
	char name[RTE_MEMPOOL_NAMESIZE];

	if (room > UINT16_MAX)
		return crag_port_refuse(setup, -EMSGSIZE,
					"a buffer cannot hold %u bytes: use a smaller MTU or frame",
					setup->buffer_size);
	snprintf(name, sizeof(name), "crag_port%u", port->id);
	port->pool = rte_pktmbuf_pool_create(name, RTE_MIN(count, (uint64_t)UINT32_MAX), CACHE_SIZE,
					     0, room, port->socket);
	if (!port->pool)
		return crag_port_refuse(
			setup, -ENOMEM,
			"cannot make %" PRIu64 " buffers, %" PRIu64 " MiB in all (%s): %s", count,
			(count * room >> 20) + 1, rte_strerror(rte_errno),
			rte_eal_has_hugepages() ? "reserve more hugepages on the port's NUMA node"
						: "give EAL more memory with -m");
	if (!rte_eal_has_hugepages())
		rte_mempool_mem_iter(port->pool, ask_for_hugepages, NULL);
	return 0;
}
