/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries every frame that is not RoCE between the engines and the kernel. */
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "datapath/io/large.h"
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
	struct rte_mbuf *buffers[CRAG_TAP_BATCH];
	struct iovec frames[CRAG_TAP_BATCH], vector[CRAG_TAP_BATCH + 1];
	struct crag_large_receive joined;
	unsigned int count = rte_ring_sc_dequeue_burst(device->to_kernel, (void **)buffers,
						       CRAG_TAP_BATCH, NULL);

	for (unsigned int i = 0; i < count; i++)
		frames[i] =
			(struct iovec){rte_pktmbuf_mtod(buffers[i], void *), buffers[i]->data_len};
	for (unsigned int done = 0, taken; done < count; done += taken) {
		taken = crag_large_receive(frames + done, count - done, &joined, vector);

		/* The tap counts what it refuses, as it does while it is down. */
		ssize_t written = writev(device->tap, vector, (int)taken + 1);

		(void)written;
	}
	rte_pktmbuf_free_bulk(buffers, count);
	return count;
}

static bool
read_frame(struct crag_io_device *device, struct crag_large_send *send)
{
	const ssize_t header = sizeof(send->offloads);
	ssize_t size =
		read(device->tap, (uint8_t *)send + offsetof(struct crag_large_send, offloads),
		     header + sizeof(send->bytes));

	if (size <= header)
		return false;
	/* Someone may have raised the tap's MTU above the port's. */
	if (!crag_large_send_begin(send, size - header,
				   device->port->mtu + CRAG_ETH_LEN + CRAG_VLAN_LEN))
		crag_counter_add(&device->tap_counters, CRAG_COUNTER_drop_kernel_queue_full, 1);
	return true;
}

static void
fill(struct rte_mbuf *frame, struct crag_large_send *send)
{
	uint8_t *bytes = rte_pktmbuf_mtod(frame, uint8_t *);
	uint32_t size = crag_large_send_next(send, bytes);

	if (size < CRAG_MIN_FRAME)
		memset(bytes + size, 0, CRAG_MIN_FRAME - size);
	frame->pkt_len = frame->data_len = RTE_MAX(size, (uint32_t)CRAG_MIN_FRAME);
}

/* Returns the number of frames, or -1 if there is no room for one. */
static int
read_frames(struct crag_io_device *device, struct crag_large_send *send)
{
	struct rte_ring *outbox = device->io[0]->outbox;
	unsigned int room = RTE_MIN(rte_ring_free_count(outbox), CRAG_TAP_BATCH), count = 0;
	struct rte_mbuf *frames[CRAG_TAP_BATCH];
	bool is_congested = !room;

	for (unsigned int turns = 0; turns < room; turns++) {
		if (send->done == send->length && !read_frame(device, send))
			break;
		if (send->done == send->length)
			continue;
		if ((is_congested = !(frames[count] = rte_pktmbuf_alloc(device->port->pool))))
			break;
		fill(frames[count++], send);
	}
	if (!count)
		return is_congested ? -1 : 0;

	unsigned int queued = rte_ring_enqueue_burst(outbox, (void **)frames, count, NULL);

	rte_pktmbuf_free_bulk(frames + queued, count - queued);
	crag_counter_add(&device->tap_counters, CRAG_COUNTER_drop_kernel_queue_full,
			 count - queued);
	crag_counter_add(&device->tap_counters, CRAG_COUNTER_tx_kernel_packets, queued);
	crag_io_wake(device, 0);
	return (int)count;
}

void
crag_io_serve_tap(struct crag_io_device *device)
{
	struct pollfd fds[] = {{device->tap_wake, POLLIN, 0}, {device->tap, POLLIN, 0}};
	struct crag_large_send send = {0};

	while (!device->stopping) {
		bool wrote = write_frames(device);
		int taken = read_frames(device, &send);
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
