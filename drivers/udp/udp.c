/* SPDX-License-Identifier: BSD-3-Clause */
/* The sockets: one that receives and one that sends for each queue. */
#include <errno.h>
#include <linux/sock_diag.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <unistd.h>

#include "kernel/holder.h"
#include "udp/private.h"

#define RECEIVE_BUFFER (4 << 20)
#define FIRST_SOURCE_PORT 0xc000
#define SOURCE_PORT_TRIES 1000

static bool
set(int sock, int level, int option, int value)
{
	return !setsockopt(sock, level, option, &value, sizeof(value));
}

/* For both versions of IP, where the kernel has both. */
static int
make_socket(void)
{
	int sock = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (sock < 0)
		return socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	set(sock, IPPROTO_IPV6, IPV6_V6ONLY, 0);
	return sock;
}

static int
bind_to(int sock, uint16_t port)
{
	union udp_address any = {0};
	socklen_t size = sizeof(any);

	if (getsockname(sock, &any.any, &size))
		return -errno;
	any.v4.sin_port = htons(port);
	return bind(sock, &any.any, size) ? -errno : 0;
}

static int
refuse_sockets(struct crag_kernel_port *port, int err)
{
	return CRAG_KERNEL_REFUSE(port, err,
				  "cannot make its UDP sockets (%s): allow those, and check the "
				  "limits on memory and descriptors",
				  strerror(-err));
}

static int
open_receiver(struct crag_kernel_queue *queue, bool is_first)
{
	int sock = queue->fd = make_socket();

	if (sock < 0)
		return -errno;
	set(sock, IPPROTO_IP, IP_PKTINFO, 1);
	set(sock, IPPROTO_IP, IP_RECVTOS, 1);
	set(sock, IPPROTO_IP, IP_RECVTTL, 1);
	set(sock, IPPROTO_IP, IP_MULTICAST_ALL, is_first);
	set(sock, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
	set(sock, IPPROTO_IPV6, IPV6_RECVTCLASS, 1);
	set(sock, IPPROTO_IPV6, IPV6_RECVHOPLIMIT, 1);
	set(sock, IPPROTO_IPV6, IPV6_MULTICAST_ALL, is_first);
	/* RoCE has no UDP checksum, not even over IPv6. */
	set(sock, IPPROTO_UDP, UDP_NO_CHECK6_RX, 1);
	set(sock, IPPROTO_UDP, UDP_GRO, 1);
	crag_socket_set_buffer(sock, SO_RCVBUF, RECEIVE_BUFFER);
	return 0;
}

static bool
is_bound(int sock)
{
	union udp_address own = {0};

	return !getsockname(sock, &own.any, &(socklen_t){sizeof(own)}) && own.v4.sin_port;
}

/* The first socket shares the port only once it has it, so that no other daemon can join in. */
static int
take(struct crag_kernel_port *port)
{
	char holder[CRAG_KERNEL_WHY_MAX - 32];
	int err = 0;

	for (unsigned int i = 0; i < port->queues && !err; i++) {
		int sock = port->queue[i].fd;

		if (i)
			set(sock, SOL_SOCKET, SO_REUSEPORT, true);
		err = is_bound(sock) ? 0 : bind_to(sock, CRAG_UDP_PORT);
		if (!i && port->queues > 1)
			set(sock, SOL_SOCKET, SO_REUSEPORT, true);
	}
	if (err != -EADDRINUSE)
		return err ? refuse_sockets(port, err) : 0;
	crag_name_port_holder(holder, sizeof(holder));
	return CRAG_KERNEL_REFUSE(port, err, "UDP port %d is taken by %s", CRAG_UDP_PORT, holder);
}

/* The receivers themselves, so no datagram is lost. */
static void
bequeath(const struct crag_kernel_port *port, struct crag_kernel_legacy *legacy)
{
	for (unsigned int i = 0; i < port->queues; i++)
		legacy->fds[i] = port->queue[i].fd;
}

/* It stays unconnected and sets DF, and Linux then numbers the packets of each send from 0. */
static int
open_sender(struct crag_sender *sender)
{
	int sock = sender->sock = make_socket(), err = -EADDRINUSE;

	if (sock < 0 || !set(sock, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE))
		return -errno;
	set(sock, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE);
	set(sock, IPPROTO_IPV6, IPV6_DONTFRAG, 1);
	/* The engine gives its own QPs their copy. */
	set(sock, IPPROTO_IP, IP_MULTICAST_LOOP, 0);
	set(sock, IPPROTO_IPV6, IPV6_MULTICAST_LOOP, 0);
	set(sock, SOL_SOCKET, SO_RCVBUF, 0);
	crag_socket_set_buffer(sock, SO_SNDBUF, CRAG_SEND_BUFFER);
	sender->address = crag_udp_address;
	/* For IPsec, and before Linux 6.11 for a NIC that sums no checksums. */
	sender->refusal = EIO;
	/* A kernel that lacks the option would ignore it in a message. */
	sender->singles = set(sock, IPPROTO_UDP, UDP_SEGMENT, 0) ? 0 : UINT64_MAX;
	for (int i = 0; i < SOURCE_PORT_TRIES && err == -EADDRINUSE; i++) {
		sender->source_port = FIRST_SOURCE_PORT | arc4random();
		err = bind_to(sock, sender->source_port);
	}
	return err;
}

static int
open_port(struct crag_kernel_port *port)
{
	struct udp *udp = calloc(1, sizeof(*udp) + port->queues * sizeof(*udp->queue));
	int err = udp ? 0 : -ENOMEM;

	port->own = udp;
	port->roce_v1 = false;
	for (unsigned int i = 0; udp && i < port->queues; i++)
		port->queue[i].fd = udp->queue[i].sender.sock = -1;
	for (unsigned int i = 0; i < port->queues && !err; i++) {
		udp->addresses = udp->tables;
		if (port->legacy && port->legacy->fds[i] > 0)
			port->queue[i].fd = port->legacy->fds[i];
		else
			err = open_receiver(&port->queue[i], !i);
		err = err ?: open_sender(&udp->queue[i].sender);
	}
	for (unsigned int i = port->queues; port->legacy && i < CRAG_MAX_ENGINES; i++)
		if (port->legacy->fds[i] > 0)
			close(port->legacy->fds[i]);
	return err ? refuse_sockets(port, err) : port->legacy ? 0 : take(port);
}

static int
start(struct crag_kernel_port *port)
{
	(void)port;
	return 0;
}

static void
close_port(struct crag_kernel_port *port)
{
	struct udp *udp = port->own;

	for (unsigned int i = 0; udp && i < port->queues; i++) {
		if (port->queue[i].fd >= 0)
			close(port->queue[i].fd);
		if (udp->queue[i].sender.sock >= 0)
			close(udp->queue[i].sender.sock);
	}
	free(udp);
}

static int
set_addresses(struct crag_kernel_port *port, const struct crag_net_gid *list, unsigned int count)
{
	struct udp *udp = port->own;
	struct udp_addresses *next = &udp->tables[udp->addresses == udp->tables];

	memcpy(next->list, list, count * sizeof(*list));
	next->count = count;
	udp->addresses = next;
	return 0;
}

static void
read_memory(int sock, uint32_t figures[SK_MEMINFO_VARS])
{
	socklen_t size = SK_MEMINFO_VARS * sizeof(*figures);

	memset(figures, 0, size);
	getsockopt(sock, SOL_SOCKET, SO_MEMINFO, figures, &size);
}

static uint64_t
count_missed(const struct crag_kernel_port *port)
{
	uint32_t figures[SK_MEMINFO_VARS];
	uint64_t sum = 0;

	for (unsigned int i = 0; i < port->queues; i++) {
		read_memory(port->queue[i].fd, figures);
		sum += figures[SK_MEMINFO_DROPS];
	}
	return sum;
}

static bool
is_backed_up(const struct crag_kernel_port *port, unsigned int queue)
{
	uint32_t figures[SK_MEMINFO_VARS];

	read_memory(port->queue[queue].fd, figures);
	return figures[SK_MEMINFO_RMEM_ALLOC] > figures[SK_MEMINFO_RCVBUF] / 2;
}

const struct crag_kernel_driver crag_udp_driver = {
	.name = "udp",
	.uses_ip_stack = true,
	.open = open_port,
	.start = start,
	.close = close_port,
	.bequeath = bequeath,
	.take = take,
	.set_addresses = set_addresses,
	.count_missed = count_missed,
	.receive = crag_udp_receive,
	.transmit = crag_udp_transmit,
	.is_backed_up = is_backed_up,
};
