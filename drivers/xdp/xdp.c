/* SPDX-License-Identifier: BSD-3-Clause */
/* Attaches the program, and gives each of the interface's receive queues a socket. */
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_mbuf.h>

#include "kernel/holder.h"
#include "kernel/interface.h"
#include "roce/wire/headers.h"
#include "xdp/private.h"

/* The receive buffers of all sockets together, within these bounds for one. */
#define FIRST_BUFFERS 16384u
#define LATE_BUFFERS 4096u
#define MAX_DEPTH 2048u
#define MIN_DEPTH 512u
#define MIN_LATE_DEPTH 32u
/* The kernel lets go of a dead daemon's program and sockets in the background. */
#define BUSY_TRIES 1000
#define BUSY_PAUSE_US 1000
/* That is a few of its grace periods. */
#define RESTART_PAUSE_MS 100

enum legacy_fd {
	LEGACY_LINK,
	LEGACY_RESERVATION
};

enum legacy_flag {
	LEGACY_CHAINS = 1 << 0,
	LEGACY_STRIPPED_VLANS = 1 << 1
};

static unsigned int
depth_of(unsigned int buffers, unsigned int sockets, unsigned int least)
{
	unsigned int share = RTE_MAX(buffers / RTE_MAX(sockets, 1u), least);

	return rte_align32prevpow2(RTE_MIN(share, MAX_DEPTH));
}

static int
attach(struct crag_kernel_port *port, struct xdp_program *program, unsigned int queues)
{
	int probe = socket(AF_XDP, SOCK_RAW | SOCK_CLOEXEC, 0);
	int err = probe < 0 ? -errno : crag_xdp_load(program, queues, port->roce_v1);
	char other[64];

	if (probe >= 0)
		close(probe);
	if (err)
		return CRAG_KERNEL_REFUSE(port, -EOPNOTSUPP,
					  "AF_XDP is refused (%s), as it is without root or before "
					  "Linux 5.18",
					  strerror(-err));
	if (port->legacy) {
		program->link = port->legacy->fds[LEGACY_LINK];
		return 0;
	}
	for (int i = 0; (err = crag_xdp_attach(program, port->ifindex)) == -EBUSY && i < BUSY_TRIES;
	     i++)
		usleep(BUSY_PAUSE_US);
	if (err == -EBUSY) {
		crag_xdp_name_attached(port->ifindex, other, sizeof(other));
		return CRAG_KERNEL_REFUSE(port, err,
					  "it has somebody else's XDP program (%s): have its owner "
					  "remove that, or use a socket with port = udp:%s",
					  other, port->name);
	}
	/* The kernel's generic XDP would do, but it copies all of the host's traffic and stops GRO.
	 */
	return err ? CRAG_KERNEL_REFUSE(
			     port, -EOPNOTSUPP,
			     "its driver has no XDP, or none with this MTU and number of "
			     "queues (%s)",
			     strerror(-err))
		   : 0;
}

static int
open_port(struct crag_kernel_port *port)
{
	struct xdp_program program = XDP_NO_PROGRAM;
	uint8_t mac[6];

	/* A socket gets only the frames that its own interface has received. */
	if (!crag_interface_mac(port->name, mac) || crag_interface_is_stacked(port->name))
		return CRAG_KERNEL_REFUSE(port, -EOPNOTSUPP, "it is not an Ethernet NIC itself");

	unsigned int most = crag_interface_queues(port->name).most;
	int err = attach(port, &program, most);
	size_t size = sizeof(struct xdp) + most * sizeof(struct xdp_socket);
	struct xdp *xdp = err ? NULL : aligned_alloc(RTE_CACHE_LINE_SIZE, size);

	if (!xdp) {
		crag_xdp_unload(&program);
		return err ?: CRAG_KERNEL_REFUSE(port, -ENOMEM, "out of memory: free some");
	}
	port->own = memset(xdp, 0, size);
	xdp->program = program;
	xdp->reservation = port->legacy ? port->legacy->fds[LEGACY_RESERVATION] : -1;
	xdp->chains = !port->legacy || (port->legacy->flags & LEGACY_CHAINS);
	xdp->stripped_vlans = port->legacy && (port->legacy->flags & LEGACY_STRIPPED_VLANS);
	xdp->most = most;
	/* Some drivers change their queues for a program. */
	xdp->first = RTE_MIN(crag_interface_queues(port->name).receive, most);
	xdp->first_depth = depth_of(FIRST_BUFFERS, xdp->first, MIN_DEPTH);
	xdp->late_buffers = most > xdp->first ? LATE_BUFFERS : 0;
	port->buffers = xdp->first * xdp->first_depth + xdp->late_buffers +
			(most - xdp->first) * MIN_LATE_DEPTH;
	for (unsigned int i = 0; i < port->queues; i++) {
		xdp->queue[i].turn = i;
		port->queue[i].fd = epoll_create1(EPOLL_CLOEXEC);
		err = crag_xdp_open_sender(&xdp->queue[i].sender, port->ifindex) ?: err;
	}
	return err ? CRAG_KERNEL_REFUSE(port, -EOPNOTSUPP, "a packet socket is refused (%s)",
					strerror(-err))
		   : 0;
}

static int
make_umem(struct crag_kernel_port *port)
{
	const struct rte_mempool_memhdr *memory = STAILQ_FIRST(&port->pool->mem_list);
	/* The kernel is slow to show what it has taken from a fill ring. */
	const struct xsk_umem_config config = {.fill_size = 2 * MAX_DEPTH,
					       .comp_size = 1,
					       .frame_size = XDP_CHUNK,
					       .flags = XDP_UMEM_UNALIGNED_CHUNK_FLAG};
	struct xdp *xdp = port->own;

	xdp->base = memory->addr;
	return xsk_umem__create(&xdp->umem, memory->addr, memory->len, &xdp->sockets->fill,
				&xdp->sockets->completions, &config);
}

static int
bind_socket(struct crag_kernel_port *port, unsigned int queue)
{
	struct xdp *xdp = port->own;
	struct xdp_socket *socket = &xdp->sockets[queue];
	const struct xsk_socket_config config = {
		.rx_size = MAX_DEPTH,
		.libbpf_flags = XSK_LIBBPF_FLAGS__INHIBIT_PROG_LOAD,
		.bind_flags = XDP_COPY | (xdp->chains ? XDP_USE_SG : 0)};
	int err = xdp->umem ? 0 : make_umem(port);

	err = err
		      ?: xsk_socket__create_shared(&socket->handle, port->name, queue, xdp->umem,
						   &socket->rx, NULL, &socket->fill,
						   &socket->completions, &config);
	/* The first socket is the memory's own, and a bind that fails takes its rings away. */
	if (err && !queue) {
		xsk_umem__delete(xdp->umem);
		xdp->umem = NULL;
	}
	return err;
}

/* Only before the engines run may it wait. */
static int
add_socket(struct crag_kernel_port *port, unsigned int depth, int tries)
{
	struct xdp *xdp = port->own;
	unsigned int queue = xdp->count;
	struct xdp_socket *socket = &xdp->sockets[queue];
	int err = socket->handle ? 0 : bind_socket(port, queue);

	if (err == -EINVAL && !queue) {
		xdp->chains = false;
		err = bind_socket(port, queue);
	}
	for (; err == -EBUSY && tries; tries--) {
		usleep(BUSY_PAUSE_US);
		err = bind_socket(port, queue);
	}

	int sock = err ? -1 : xsk_socket__fd(socket->handle);

	if (!err &&
	    epoll_ctl(port->queue[queue % port->queues].fd, EPOLL_CTL_ADD, sock,
		      &(struct epoll_event){.events = EPOLLIN}) &&
	    errno != EEXIST)
		err = -errno;
	if (err || (err = crag_xdp_set_socket(&xdp->program, queue, sock)))
		return CRAG_KERNEL_REFUSE(
			port, err, "cannot receive from its queue %u (%s): %s", queue,
			strerror(-err),
			err == -EBUSY ? "end the program that has an AF_XDP socket there"
				      : "run as root, and with enough memory");
	socket->depth = socket->lacking = depth;
	crag_xdp_refill(port, socket);
	xdp->count++;
	return 0;
}

/* A socket that has been given up keeps its depth. */
static int
add_sockets(struct crag_kernel_port *port)
{
	struct xdp *xdp = port->own;
	int err = 0;

	while (!err && xdp->count < xdp->most &&
	       (xdp->count < xdp->first || xdp->sockets[xdp->count].depth))
		err = add_socket(port, xdp->sockets[xdp->count].depth ?: xdp->first_depth,
				 BUSY_TRIES);
	return err;
}

static void
bequeath(const struct crag_kernel_port *port, struct crag_kernel_legacy *legacy)
{
	const struct xdp *xdp = port->own;

	legacy->fds[LEGACY_LINK] = xdp->program.link;
	legacy->fds[LEGACY_RESERVATION] = xdp->reservation;
	legacy->flags = (xdp->chains ? LEGACY_CHAINS : 0) |
			(xdp->stripped_vlans ? LEGACY_STRIPPED_VLANS : 0);
}

static int
take(struct crag_kernel_port *port)
{
	const struct xdp *xdp = port->own;
	int err = crag_xdp_replace(&xdp->program);

	if (err)
		return CRAG_KERNEL_REFUSE(
			port, err,
			"cannot replace its XDP program (%s): check that the interface exists",
			strerror(-err));
	return add_sockets(port);
}

static int
start(struct crag_kernel_port *port)
{
	struct xdp *xdp = port->own;
	int err = port->legacy ? 0 : add_sockets(port);

	if (!xdp->chains)
		port->mtu =
			RTE_MIN(port->mtu, XDP_CHUNK - XDP_HEADROOM - CRAG_ETH_LEN - CRAG_VLAN_LEN);
	return err;
}

/* The kernel says nothing when `ethtool -L` adds queues, and refuses to take away those in use. */
static int
follow(struct crag_kernel_port *port)
{
	struct xdp *xdp = port->own;
	uint64_t now = rte_get_timer_cycles();
	int err = 0;

	if (xdp->count == xdp->most || now < xdp->next_look)
		return 0;
	xdp->next_look = now + rte_get_timer_hz();

	unsigned int queues = RTE_MIN(crag_interface_queues(port->name).receive, xdp->most);

	while (!err && xdp->count < queues) {
		unsigned int depth =
			depth_of(xdp->late_buffers, queues - xdp->count, MIN_LATE_DEPTH);

		err = add_socket(port, depth, 0);
		xdp->late_buffers -= err ? 0 : RTE_MIN(depth, xdp->late_buffers);
	}
	return err;
}

static void
close_port(struct crag_kernel_port *port)
{
	struct xdp *xdp = port->own;

	if (!xdp)
		return;
	crag_xdp_unload(&xdp->program);
	for (unsigned int i = xdp->most; i--;)
		xsk_socket__delete(xdp->sockets[i].handle);
	xsk_umem__delete(xdp->umem);
	for (unsigned int i = 0; i < port->queues; i++) {
		if (port->queue[i].fd >= 0)
			close(port->queue[i].fd);
		if (xdp->queue[i].sender.sock >= 0)
			close(xdp->queue[i].sender.sock);
	}
	if (xdp->reservation >= 0)
		close(xdp->reservation);
	if (xdp->stripped_vlans)
		crag_interface_strip_vlans(port->name, true);
	free(xdp);
}

/*
 * Whoever has the port on this interface waits in vain, so later ones are refused. This comes after
 * all ports have opened, since one of them may be a UDP socket on another interface.
 */
static int
reserve_udp_port(struct crag_kernel_port *port)
{
	const struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons(CRAG_UDP_PORT)};
	struct xdp *xdp = port->own;
	int sock = xdp->reservation = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	char holder[CRAG_KERNEL_WHY_MAX - 80];

	setsockopt(sock, SOL_SOCKET, SO_RCVBUF, &(int){0}, sizeof(int));
	if (setsockopt(sock, SOL_SOCKET, SO_BINDTOIFINDEX, &port->ifindex, sizeof(port->ifindex)) ||
	    !bind(sock, (const struct sockaddr *)&any, sizeof(any)) ||
	    !crag_name_port_holder(holder, sizeof(holder)))
		return 0;
	return CRAG_KERNEL_REFUSE(port, -EADDRINUSE,
				  "Crag now gets its RoCE, although UDP port %d is taken by %s",
				  CRAG_UDP_PORT, holder);
}

static int
set_addresses(struct crag_kernel_port *port, const struct crag_net_gid *list, unsigned int count)
{
	struct xdp *xdp = port->own;
	int err = crag_xdp_set_addresses(&xdp->program, list, count);

	if (err)
		return CRAG_KERNEL_REFUSE(
			port, err,
			"cannot give the XDP program its addresses (%s): use Linux "
			"5.19 or later, or port = udp:%s",
			strerror(-err), port->name);
	while (count && list[count - 1].vlan == CRAG_NO_VLAN)
		count--;
	/* XDP does not see a tag that the NIC has taken off. */
	err = count ? crag_interface_strip_vlans(port->name, false) : 0;
	xdp->stripped_vlans |= err > 0;
	if (err < 0)
		return CRAG_KERNEL_REFUSE(port, err,
					  "the NIC goes on stripping VLAN tags (%s), so VLANs do "
					  "not work: use port = udp:%s",
					  strerror(-err), port->name);
	return xdp->reservation < 0 ? reserve_udp_port(port) : 0;
}

static uint64_t
count_missed(const struct crag_kernel_port *port)
{
	const struct xdp *xdp = port->own;
	uint64_t sum = 0;

	for (unsigned int i = 0; i < xdp->count; i++) {
		struct xdp_statistics figures = {0};

		getsockopt(xsk_socket__fd(xdp->sockets[i].handle), SOL_XDP, XDP_STATISTICS,
			   &figures, &(socklen_t){sizeof(figures)});
		sum += figures.rx_dropped + figures.rx_ring_full;
	}
	return sum;
}

const struct crag_kernel_driver crag_xdp_driver = {
	.name = "af_xdp",
	.open = open_port,
	.start = start,
	.close = close_port,
	.bequeath = bequeath,
	.give = crag_xdp_release,
	.take = take,
	.pause_ms = RESTART_PAUSE_MS,
	.set_addresses = set_addresses,
	.follow = follow,
	.count_missed = count_missed,
	.receive = crag_xdp_receive,
	.transmit = crag_xdp_transmit,
	.is_backed_up = crag_xdp_is_backed_up,
};
