/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries every frame that is not RoCE between the engines and the kernel. */
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "datapath/engine/private.h"

/* How long to wait for the engine when its outbox is full or the pool is empty. */
#define CONGESTED_NS 50000

void
crag_engine_to_kernel(struct crag_engine *engine, struct rte_mbuf *frame)
{
	struct crag_engines *all = engine->all;

	if (rte_ring_enqueue(all->to_kernel, frame)) {
		CRAG_COUNT(&engine->worker, drop_kernel_queue_full);
		rte_pktmbuf_free(frame);
		return;
	}
	CRAG_COUNT(&engine->worker, rx_kernel_packets);
	/* The exchange pairs with the fence between falling asleep and the last look at the ring.
	 */
	if (atomic_exchange(&all->tap_asleep, false))
		eventfd_write(all->tap_wake, 1);
}

static bool
write_frames(struct crag_engines *all)
{
	struct rte_mbuf *frames[CRAG_BURST];
	unsigned int count =
		rte_ring_sc_dequeue_burst(all->to_kernel, (void **)frames, CRAG_BURST, NULL);

	for (unsigned int i = 0; i < count; i++) {
		/* The tap counts what it refuses, as it does while it is down. */
		ssize_t written = write(all->config.tap, rte_pktmbuf_mtod(frames[i], void *),
					frames[i]->data_len);

		(void)written;
	}
	rte_pktmbuf_free_bulk(frames, count);
	return count;
}

/* Returns the number of frames, or -1 if there is no room for one. */
static int
read_frames(struct crag_engines *all)
{
	const struct crag_port *port = all->config.port;
	struct rte_ring *outbox = all->engine[0]->outbox;
	int count;

	for (count = 0; count < CRAG_BURST; count++) {
		struct rte_mbuf *frame =
			rte_ring_full(outbox) ? NULL : rte_pktmbuf_alloc(port->pool);

		if (!frame)
			return count ? count : -1;

		uint8_t *bytes = rte_pktmbuf_mtod(frame, uint8_t *);
		ssize_t size = read(all->config.tap, bytes, rte_pktmbuf_tailroom(frame));

		if (size <= 0) {
			rte_pktmbuf_free(frame);
			break;
		}
		if (size < CRAG_MIN_FRAME) {
			memset(bytes + size, 0, CRAG_MIN_FRAME - size);
			size = CRAG_MIN_FRAME;
		}
		/* Someone may have raised the tap's MTU above the port's. */
		if (size > port->mtu + CRAG_ETH_LEN + CRAG_VLAN_LEN ||
		    !rte_pktmbuf_append(frame, size) || rte_ring_enqueue(outbox, frame)) {
			crag_counter_add(&all->tap_counters, CRAG_COUNTER_drop_kernel_queue_full,
					 1);
			rte_pktmbuf_free(frame);
		} else {
			crag_counter_add(&all->tap_counters, CRAG_COUNTER_tx_kernel_packets, 1);
			crag_engine_wake(all, 0);
		}
	}
	return count;
}

void
crag_engines_serve_tap(struct crag_engines *all)
{
	struct pollfd fds[] = {{all->tap_wake, POLLIN, 0}, {all->config.tap, POLLIN, 0}};

	while (!all->stopping) {
		bool wrote = write_frames(all);
		int taken = read_frames(all);
		eventfd_t ignored;

		if (wrote || taken > 0)
			continue;
		all->tap_asleep = true;
		atomic_thread_fence(memory_order_seq_cst);
		if (rte_ring_empty(all->to_kernel))
			ppoll(fds, taken ? 1 : 2,
			      taken ? &(struct timespec){.tv_nsec = CONGESTED_NS} : NULL, NULL);
		all->tap_asleep = false;
		eventfd_read(all->tap_wake, &ignored);
		/* The interface has been deleted. */
		if (fds[1].revents & POLLERR)
			fds[1] = (struct pollfd){.fd = -1};
	}
}
