/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries every frame that is not RoCE between the engines and the kernel. */
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_mbuf.h>

#include "datapath/io/large.h"
#include "datapath/io/private.h"

/* How long to wait for the engine when its outbox is full or the pool is empty. */
#define CONGESTED_NS 50000

struct reader {
	/* A ring of those for the next frames, since a payload is read straight into its own. */
	struct rte_mbuf *buffers[CRAG_TAP_BATCH];
	unsigned int first;
	unsigned int count;
	struct crag_large_send send;
};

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
read_frame(struct crag_io_device *device, struct reader *reader)
{
	const ssize_t header = sizeof(reader->send.offloads);
	struct iovec vector[CRAG_TAP_BATCH + 2];
	uint8_t *frames[CRAG_TAP_BATCH];

	for (unsigned int i = 0; i < reader->count; i++)
		frames[i] = rte_pktmbuf_mtod(reader->buffers[(reader->first + i) % CRAG_TAP_BATCH],
					     uint8_t *);

	ssize_t size =
		readv(device->tap, vector,
		      (int)crag_large_send_prepare(&reader->send, frames, reader->count, vector));

	if (size <= header)
		return false;
	/* Someone may have raised the tap's MTU above the port's. */
	if (!crag_large_send_begin(&reader->send, vector, size - header,
				   device->port->mtu + CRAG_ETH_LEN + CRAG_VLAN_LEN))
		crag_counter_add(&device->tap_counters, CRAG_COUNTER_drop_kernel_queue_full, 1);
	return true;
}

static bool
get_buffers(struct reader *reader, struct rte_mempool *pool)
{
	while (reader->count < CRAG_TAP_BATCH &&
	       (reader->buffers[(reader->first + reader->count) % CRAG_TAP_BATCH] =
			rte_pktmbuf_alloc(pool)))
		reader->count++;
	return reader->count;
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
read_frames(struct crag_io_device *device, struct reader *reader)
{
	struct crag_large_send *send = &reader->send;
	struct rte_ring *outbox = device->io[0]->outbox;
	unsigned int room = RTE_MIN(rte_ring_free_count(outbox), CRAG_TAP_BATCH), count = 0;
	struct rte_mbuf *frames[CRAG_TAP_BATCH];
	bool is_congested = !room;

	for (unsigned int turns = 0; turns < room; turns++) {
		is_congested = !get_buffers(reader, device->port->pool);
		if (is_congested || (send->done == send->length && !read_frame(device, reader)))
			break;
		if (send->done == send->length)
			continue;
		frames[count] = reader->buffers[reader->first++ % CRAG_TAP_BATCH];
		reader->count--;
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
	struct reader reader = {0};

	while (!device->stopping) {
		bool wrote = write_frames(device);
		int taken = device->held ? -1 : read_frames(device, &reader);
		eventfd_t ignored;

		if (wrote || taken > 0)
			continue;
		device->tap_asleep = true;
		atomic_thread_fence(memory_order_seq_cst);
		if (rte_ring_empty(device->to_kernel))
			ppoll(fds, taken ? 1 : 2,
			      taken && !device->held ? &(struct timespec){.tv_nsec = CONGESTED_NS}
						     : NULL,
			      NULL);
		device->tap_asleep = false;
		eventfd_read(device->tap_wake, &ignored);
		/* The interface has been deleted. */
		if (fds[1].revents & POLLERR)
			fds[1] = (struct pollfd){.fd = -1};
	}
}
