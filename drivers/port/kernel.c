/* SPDX-License-Identifier: BSD-3-Clause */
/* Asks the kernel about the interface beneath a virtual port. */
#include <errno.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "port/private.h"

static int
ask(const char *interface, unsigned long question, struct ifreq *answer)
{
	int sock = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (sock < 0)
		return -errno;
	snprintf(answer->ifr_name, sizeof(answer->ifr_name), "%s", interface);

	int err = ioctl(sock, question, answer) ? -errno : 0;

	close(sock);
	return err;
}

int
crag_port_kernel_mtu(const char *interface)
{
	struct ifreq answer = {0};
	int err = ask(interface, SIOCGIFMTU, &answer);

	return err ? err : answer.ifr_mtu;
}

int
crag_port_kernel_set_mtu(const char *interface, int mtu)
{
	return ask(interface, SIOCSIFMTU, &(struct ifreq){.ifr_mtu = mtu});
}

bool
crag_port_kernel_running(const char *interface)
{
	struct ifreq answer = {0};

	return !ask(interface, SIOCGIFFLAGS, &answer) && (answer.ifr_flags & IFF_RUNNING);
}
