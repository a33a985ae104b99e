/* SPDX-License-Identifier: BSD-3-Clause */
#include "fixture.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <unistd.h>

struct crag_net *net;
const struct crag_net_config device_config = {
	.name = "crag0", .mac = {0x02, 0, 0, 0, 0, 0x01}, .mtu = 4200, .roce_v1 = false};
unsigned int changes;

static void
open_with(const struct crag_net_config *config)
{
	char why[256] = "";

	cr_assert_eq(crag_net_open(config, &net, why, sizeof(why)), 0, "%s", why);
}

void
open_device(void)
{
	enter_namespace();
	if (access("/dev/net/tun", R_OK | W_OK))
		cr_skip_test("cannot use /dev/net/tun: %s", strerror(errno));
	/* So that the link-local address is there at once. */
	set_sysctl("ipv6/conf/default/accept_dad", "0");
	open_with(&device_config);
	await(index_of("fe80::ff:fe00:1", false) >= 0);
	changes = 0;
}

void
reopen_with_roce_v1(void)
{
	struct crag_net_config config = device_config;

	config.roce_v1 = true;
	close_device();
	open_with(&config);
	await(index_of("fe80::ff:fe00:1", true) >= 0);
}

void
close_device(void)
{
	crag_net_close(net);
	net = NULL;
}

void
step(void)
{
	struct pollfd fds[] = {{crag_net_event_fd(net), POLLIN, 0},
			       {crag_net_tap_fd(net), POLLIN, 0}};
	const size_t offloads = sizeof(struct virtio_net_hdr);
	uint8_t frame[2048];
	ssize_t length;

	poll(fds, 2, -1);
	if (fds[0].revents)
		changes |= crag_net_process(net);
	while ((length = read(fds[1].fd, frame, sizeof(frame))) > 0)
		peer_receive(frame + offloads, length - offloads);
}

const struct crag_gid *
gid(const char *text)
{
	static struct crag_gid results[8];
	static unsigned int next;
	struct crag_gid *result = &results[next++ % 8];
	struct in_addr ipv4;

	if (inet_pton(AF_INET, text, &ipv4) == 1)
		*result = crag_gid_from_ipv4(&ipv4);
	else if (inet_pton(AF_INET6, text, result->raw) != 1)
		cr_assert_fail("%s is not an address", text);
	return result;
}

int
index_of(const char *address, bool roce_v1)
{
	const struct crag_gid *wanted = gid(address);

	for (int i = 0; i < CRAG_NET_GIDS; i++) {
		const struct crag_net_gid *entry = crag_net_gid(net, i);

		if (entry && entry->roce_v1 == roce_v1 && crag_gid_equal(&entry->gid, wanted))
			return i;
	}
	return -1;
}

int
add_address(const char *address, unsigned int prefix_length)
{
	cr_assert_eq(crag_net_add_address(net, gid(address), prefix_length), 0);
	cr_assert_geq(index_of(address, false), 0);
	return index_of(address, false);
}
