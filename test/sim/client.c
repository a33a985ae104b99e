/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The client's part in the ways to its memory: it pins pages, and serves its relay when it likes.
 */
#include <liburing.h>
#include <sys/uio.h>
#include <unistd.h>

#include "roce/stall/stall.h"
#include "sim.h"

#define SLOTS 256

/* Rings take long to make, so all simulations share these. Hosts never run at the same time. */
static struct crag_bank_caches *caches;
static struct crag_bank bank;
static uint32_t slots_used;

static bool
can_pin(void)
{
	if (!caches) {
		caches = crag_bank_caches_open(SIM_MAX_WORKERS);
		sim_check(caches);
		if (caches->count) {
			sim_equal(crag_bank_open(caches, &bank, SLOTS), 0);
		}
	}
	return caches->count;
}

bool
sim_pin(struct sim_buffer *buffer)
{
	struct crag_shared *shared = &buffer->host->shared;
	struct crag_region *region = &buffer->region;

	if (!can_pin())
		return false;
	region->bank = &bank;
	region->slot = slots_used;
	for (uint64_t addr = region->addr, end = addr + region->length; addr != end;) {
		struct iovec range = {(void *)addr, crag_slot_part(addr, end - addr)};
		struct io_uring_rsrc_update2 update = {
			.offset = slots_used++, .data = (uintptr_t)&range, .nr = 1};

		sim_equal(io_uring_register(bank.lent, IORING_REGISTER_BUFFERS_UPDATE, &update,
					    sizeof(update)),
			  1);
		addr += range.iov_len;
	}
	sim_equal(crag_bank_refresh(&bank), 0);
	for (unsigned int i = 0; i < shared->worker_count; i++)
		shared->workers[i]->copier.cache = caches->cache[i];
	return true;
}

void
sim_open_relay(struct sim_host *host)
{
	if (host->space.relays)
		return;

	struct crag_relay *relays = sim_alloc(SIM_MAX_WORKERS * sizeof(*relays), NULL);

	for (unsigned int i = 0; i < host->shared.worker_count; i++)
		crag_relay_init(&relays[i], sim_alloc(sizeof(struct crag_relay_ring), NULL), -1);
	host->space.relays = relays;
	host->space.engines = host->shared.worker_count;
}

static void
serve_ring(struct crag_relay_ring *ring, uint32_t most)
{
	for (uint32_t at = ring->consumed; at != ring->produced && most--; ring->consumed = ++at) {
		const struct crag_relay_copy *before = &ring->copies[(at - 1) % CRAG_RELAY_COPIES];
		struct crag_relay_copy *copy = &ring->copies[at % CRAG_RELAY_COPIES];
		struct iovec staged = {ring->bytes + copy->offset, copy->length};
		struct iovec range = {(void *)copy->addr, copy->length};

		if ((copy->flags & CRAG_RELAY_CHAINED) && before->done != before->length)
			continue;

		ssize_t done = (copy->flags & CRAG_RELAY_STORE
					? process_vm_writev
					: process_vm_readv)(getpid(), &staged, 1, &range, 1, 0);

		copy->done = done < 0 ? 0 : done;
	}
}

void
sim_serve_relay(struct sim_host *host, uint32_t most)
{
	for (unsigned int i = 0; host->space.relays && i < host->shared.worker_count; i++)
		serve_ring(host->space.relays[i].ring, most);
}

void
sim_clients_end(void)
{
	for (unsigned int i = 0; i < sim.host_count; i++) {
		struct sim_host *host = sim.hosts[i];

		for (struct sim_qp *end = host->newest_qp; end; end = end->older)
			if (end->qp.stall)
				crag_stall_abandon(&end->qp);
		for (unsigned int w = 0; w < host->shared.worker_count; w++) {
			struct crag_worker *worker = host->shared.workers[w];

			if (host->space.relays)
				crag_relay_close(&worker->relays, &host->space.relays[w]);
			crag_stalls_poll(worker);
			sim_equal(worker->stall_count, 0);
			for (unsigned int user = 0; user < SIM_USERS; user++)
				sim_equal(host->tenants[user][w].stalled_bytes, 0);
		}
	}
	if (slots_used)
		crag_bank_clear(&bank, 0, slots_used);
	slots_used = sim.host_count = 0;
}
