/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/wakeup.h"

#include <dirent.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_epoll.h>
#include <rte_ethdev.h>
#include <rte_interrupts.h>

#include "impair/impair.h"
#include "kernel/driver.h"
#include "port/private.h"

static bool
is_packet_socket(int fd, unsigned int ifindex)
{
	struct sockaddr_ll address = {0};

	return !getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) &&
	       address.sll_family == AF_PACKET && address.sll_ifindex == (int)ifindex;
}

/*
 * No call gives away the driver's sockets. It opens one for each queue in turn, while the process
 * has nothing else to do, so their numbers rise with the queues'; and /proc lists them in order.
 */
static int
find_packet_socket(const struct crag_port *port, unsigned int queue)
{
	unsigned int ifindex = if_nametoindex(port->kernel_interface), count = 0;
	DIR *folder = opendir("/proc/self/fd");
	int found = -1;

	if (!folder)
		return -1;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (entry->d_name[0] != '.' && is_packet_socket(fd, ifindex) && count++ == queue)
			found = fd;
	}
	closedir(folder);
	return count == port->queues ? found : -1;
}

static int
open_interrupt(uint16_t port, uint16_t queue)
{
	int set = epoll_create1(EPOLL_CLOEXEC);

	if (set < 0)
		return -1;
	if (!rte_eth_dev_rx_intr_ctl_q(port, queue, set, RTE_INTR_EVENT_ADD, NULL)) {
		if (!rte_eth_dev_rx_intr_enable(port, queue)) {
			rte_eth_dev_rx_intr_disable(port, queue);
			return set;
		}
		rte_eth_dev_rx_intr_ctl_q(port, queue, set, RTE_INTR_EVENT_DEL, NULL);
	}
	close(set);
	return -1;
}

void
crag_wakeup_open(const struct crag_port *port, unsigned int queue, struct crag_wakeup *wakeup)
{
	*wakeup = (struct crag_wakeup){.fd = -1, .port = port->id, .queue = queue};
	/* The frames that net_impair holds back move on only while the port is polled. */
	if (crag_impair_names(port->id))
		return;
	if (port->shared) {
		wakeup->fd = port->shared->queue[queue].fd;
		wakeup->unfinished = &port->shared->queue[queue].unfinished;
	} else if (port->rx_interrupts) {
		wakeup->fd = open_interrupt(port->id, queue);
		wakeup->interrupt = wakeup->fd >= 0;
	} else if (port->quirks->packet_sockets && !port->members) {
		wakeup->fd = find_packet_socket(port, queue);
	}
}

void
crag_wakeup_close(struct crag_wakeup *wakeup)
{
	if (!wakeup->interrupt)
		return;
	crag_wakeup_disarm(wakeup);
	rte_eth_dev_rx_intr_ctl_q(wakeup->port, wakeup->queue, wakeup->fd, RTE_INTR_EVENT_DEL,
				  NULL);
	close(wakeup->fd);
}

bool
crag_wakeup_arm(struct crag_wakeup *wakeup)
{
	if (!wakeup->interrupt || wakeup->armed)
		return false;
	rte_eth_dev_rx_intr_enable(wakeup->port, wakeup->queue);
	wakeup->armed = true;
	return true;
}

void
crag_wakeup_disarm(struct crag_wakeup *wakeup)
{
	if (wakeup->armed)
		rte_eth_dev_rx_intr_disable(wakeup->port, wakeup->queue);
	wakeup->armed = false;
}

void
crag_wakeup_clear(struct crag_wakeup *wakeup, short events)
{
	if (wakeup->interrupt && events) {
		rte_epoll_wait(wakeup->fd, &(struct rte_epoll_event){0}, 1, 0);
		crag_wakeup_disarm(wakeup);
	} else if (events & POLLERR) {
		/* The interface has gone down, which the socket reports until it is asked. */
		getsockopt(wakeup->fd, SOL_SOCKET, SO_ERROR, &(int){0}, &(socklen_t){sizeof(int)});
	}
}
