/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives up the interface's queues for a restart, since each can have only one socket. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_mbuf.h>

#include "xdp/private.h"

static void *
close_socket(void *fd)
{
	close((int)(intptr_t)fd);
	return NULL;
}

static void
recover_buffer(struct rte_mempool *pool __rte_unused, void *context __rte_unused, void *object,
	       unsigned int index __rte_unused)
{
	struct rte_mbuf *buffer = object;

	if (buffer->port == XDP_IN_KERNEL) {
		buffer->port = RTE_MBUF_PORT_INVALID;
		rte_pktmbuf_free(buffer);
	}
}

/*
 * The kernel takes tens of milliseconds to close a socket, mostly waiting. So the library closes
 * them while copies keep them open, and the copies are closed side by side.
 */
void
crag_xdp_release(struct crag_kernel_port *port)
{
	struct xdp *xdp = port->own;
	struct {
		int fd;
		pthread_t thread;
	} closings[xdp->most];

	for (unsigned int i = xdp->most; i--;) {
		struct xdp_socket *socket = &xdp->sockets[i];

		closings[i].fd = socket->handle
					 ? fcntl(xsk_socket__fd(socket->handle), F_DUPFD_CLOEXEC, 0)
					 : -1;
		xsk_socket__delete(socket->handle);
		*socket = (struct xdp_socket){.depth = socket->depth};
	}
	xsk_umem__delete(xdp->umem);
	xdp->umem = NULL;
	xdp->count = 0;
	for (unsigned int i = 0; i < xdp->most; i++) {
		if (closings[i].fd >= 0 && pthread_create(&closings[i].thread, NULL, close_socket,
							  (void *)(intptr_t)closings[i].fd)) {
			close(closings[i].fd);
			closings[i].fd = -1;
		}
	}
	for (unsigned int i = 0; i < xdp->most; i++)
		if (closings[i].fd >= 0)
			pthread_join(closings[i].thread, NULL);
	rte_mempool_obj_iter(port->pool, recover_buffer, NULL);
}
