/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries every frame that is not RoCE between the engines and the kernel. */
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "datapath/io/private.h"

/* How long to wait for the engine when its outbox is full or the pool is empty. */
#define CONGESTED_NS 50000

void
crag_io_to_kernel(struct crag_io *io, struct rte_mbuf *frame)
{
	struct crag_io_device *device = io->device;

	/* A shared port delivers only what looks like RoCE. */
	if (device->tap < 0) {
		CRAG_COUNT(&io->worker, drop_malformed);
		rte_pktmbuf_free(frame);
		return;
	}
	if (rte_ring_enqueue(device->to_kernel, frame)) {
		CRAG_COUNT(&io->worker, drop_kernel_queue_full);
		rte_pktmbuf_free(frame);
		return;
	}
	CRAG_COUNT(&io->worker, rx_kernel_packets);
	/*
	 * The exchange pairs with the fence between falling asleep and the last look at the ring.
	 */
	if (atomic_exchange(&device->tap_asleep, false))
		eventfd_write(device->tap_wake, 1);
}

static bool
write_frames(struct crag_io_device *device)
{
	struct rte_mbuf *frames[CRAG_BURST];
	unsigned int count =
		rte_ring_sc_dequeue_burst(device->to_kernel, (void **)frames, CRAG_BURST, NULL);

	for (unsigned int i = 0; i < count; i++) {
		/* The tap counts what it refuses, as it does while it is down. */
		ssize_t written = write(device->tap, rte_pktmbuf_mtod(frames[i], void *),
					frames[i]->data_len);

		(void)written;
	}
	rte_pktmbuf_free_bulk(frames, count);
	return count;
}

/* Returns the number of frames, or -1 if there is no room for one. */
static int
read_frames(struct crag_io_device *device)
{
	const struct crag_port *port = device->port;
	struct rte_ring *outbox = device->io[0]->outbox;
	int count;

	for (count = 0; count < CRAG_BURST; count++) {
		struct rte_mbuf *frame =
			rte_ring_full(outbox) ? NULL : rte_pktmbuf_alloc(port->pool);

		if (!frame)
			return count ? count : -1;

		uint8_t *bytes = rte_pktmbuf_mtod(frame, uint8_t *);
		ssize_t size = read(device->tap, bytes, rte_pktmbuf_tailroom(frame));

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
			crag_counter_add(&device->tap_counters, CRAG_COUNTER_drop_kernel_queue_full,
					 1);
			rte_pktmbuf_free(frame);
		} else {
			crag_counter_add(&device->tap_counters, CRAG_COUNTER_tx_kernel_packets, 1);
			crag_io_wake(device, 0);
		}
	}
	return count;
}

void
crag_io_serve_tap(struct crag_io_device *device)
{
	struct pollfd fds[] = {{device->tap_wake, POLLIN, 0}, {device->tap, POLLIN, 0}};

	while (!device->stopping) {
		bool wrote = write_frames(device);
		int taken = read_frames(device);
		eventfd_t ignored;

		if (wrote || taken > 0)
			continue;
		device->tap_asleep = true;
		atomic_thread_fence(memory_order_seq_cst);
		if (rte_ring_empty(device->to_kernel))
			ppoll(fds, taken ? 1 : 2,
			      taken ? &(struct timespec){.tv_nsec = CONGESTED_NS} : NULL, NULL);
		device->tap_asleep = false;
		eventfd_read(device->tap_wake, &ignored);
		/* The interface has been deleted. */
		if (fds[1].revents & POLLERR)
			fds[1] = (struct pollfd){.fd = -1};
	}
}
