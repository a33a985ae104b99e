/* SPDX-License-Identifier: BSD-3-Clause */
/* An engine's side of the sockets' rings. */
#include <rte_mbuf.h>

#include "xdp/private.h"

#define BATCH 64u
/* From a buffer to its first byte of data. */
#define DATA_OFFSET (sizeof(struct rte_mbuf) + RTE_PKTMBUF_HEADROOM)

static uint64_t
address_of(const struct xdp *xdp, const struct rte_mbuf *buffer)
{
	return (const uint8_t *)buffer - xdp->base + DATA_OFFSET;
}

static struct rte_mbuf *
buffer_at(const struct xdp *xdp, uint64_t address)
{
	return (struct rte_mbuf *)(xdp->base + xsk_umem__add_offset_to_addr(address) - DATA_OFFSET);
}

bool
crag_xdp_refill(struct crag_kernel_port *port, struct xdp_socket *socket)
{
	struct rte_mbuf *buffers[BATCH];
	uint32_t place = 0;

	while (socket->lacking) {
		unsigned int count = RTE_MIN(socket->lacking, BATCH);

		if (xsk_prod_nb_free(&socket->fill, count) < count ||
		    rte_pktmbuf_alloc_bulk(port->pool, buffers, count))
			return false;
		xsk_ring_prod__reserve(&socket->fill, count, &place);
		for (unsigned int i = 0; i < count; i++) {
			buffers[i]->port = XDP_IN_KERNEL;
			*xsk_ring_prod__fill_addr(&socket->fill, place + i) =
				address_of(port->own, buffers[i]) - XDP_HEADROOM;
		}
		xsk_ring_prod__submit(&socket->fill, count);
		socket->lacking -= count;
	}
	return true;
}

/* Joins a frame's chunks in the buffer of the first. Returns NULL if they do not fit that. */
static struct rte_mbuf *
take_frame(const struct xdp *xdp, struct xdp_socket *socket)
{
	struct rte_mbuf *frame = NULL;
	const struct xdp_desc *chunk;
	bool fits = true;

	/* The kernel publishes a frame's chunks together. */
	do {
		chunk = xsk_ring_cons__rx_desc(&socket->rx, socket->rx.cached_cons++);

		struct rte_mbuf *buffer = buffer_at(xdp, chunk->addr);
		char *tail = rte_pktmbuf_append(frame ?: buffer, chunk->len);

		buffer->port = RTE_MBUF_PORT_INVALID;
		socket->lacking++;
		fits &= !!tail;
		if (frame && tail)
			memcpy(tail, rte_pktmbuf_mtod(buffer, void *), chunk->len);
		if (frame)
			rte_pktmbuf_free(buffer);
		frame = frame ?: buffer;
	} while ((chunk->options & XDP_PKT_CONTD) && xsk_cons_nb_avail(&socket->rx, 1));
	if (fits)
		return frame;
	rte_pktmbuf_free(frame);
	return NULL;
}

static unsigned int
receive_from(const struct xdp *xdp, struct xdp_socket *socket, struct crag_nic_counters *counters,
	     struct rte_mbuf **frames, unsigned int room)
{
	uint32_t first = socket->rx.cached_cons;
	unsigned int count = 0, bytes = 0;

	while (room-- && xsk_cons_nb_avail(&socket->rx, 1)) {
		if ((frames[count] = take_frame(xdp, socket)))
			bytes += frames[count++]->pkt_len;
		else
			crag_nic_count(&counters->rx_errors, 1);
	}
	if (socket->rx.cached_cons != first) {
		xsk_ring_cons__release(&socket->rx, socket->rx.cached_cons - first);
		crag_nic_count(&counters->rx_packets, count);
		crag_nic_count(&counters->rx_bytes, bytes);
	}
	return count;
}

unsigned int
crag_xdp_receive(struct crag_kernel_port *port, unsigned int index, struct rte_mbuf **frames,
		 unsigned int room)
{
	struct crag_kernel_queue *queue = &port->queue[index];
	struct xdp *xdp = port->own;
	unsigned int sockets = atomic_load_explicit(&xdp->count, memory_order_acquire);
	unsigned int *turn = &xdp->queue[index].turn, first = *turn, count = 0;

	queue->unfinished = false;
	/* An engine may have none. */
	if (index >= sockets)
		return 0;
	do {
		struct xdp_socket *socket = &xdp->sockets[*turn];

		count += receive_from(xdp, socket, &queue->counters, frames + count, room - count);
		if (socket->lacking && !crag_xdp_refill(port, socket)) {
			crag_nic_count(&queue->counters.rx_no_buffer, 1);
			queue->unfinished = true;
		}
		*turn = *turn + port->queues < sockets ? *turn + port->queues : index;
	} while (count < room && *turn != first);
	return count;
}

bool
crag_xdp_is_backed_up(const struct crag_kernel_port *port, unsigned int queue)
{
	const struct xdp *xdp = port->own;

	for (unsigned int i = queue; i < xdp->count; i += port->queues) {
		const struct xdp_socket *socket = &xdp->sockets[i];

		if (__atomic_load_n(socket->rx.producer, __ATOMIC_RELAXED) -
			    socket->rx.cached_cons >
		    socket->depth / 2)
			return true;
	}
	return false;
}
