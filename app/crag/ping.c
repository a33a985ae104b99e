/* SPDX-License-Identifier: BSD-3-Clause */
/* crag ping: whether RoCE reaches a host and at which MTU, and if not, why. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <infiniband/verbs.h>

#include "cm_probe.h"
#include "commands.h"
#include "host.h"
#include "options.h"
#include "path_mtu.h"

#define FAIL(...) (fflush(stdout), warnx(__VA_ARGS__), EXIT_FAILURE)

struct ping {
	union crag_cm_address host;
	char text[INET6_ADDRSTRLEN];
	struct device *device;
	struct cm_probe_result last;
	unsigned long count;
	unsigned long mtu;
	double seconds;
};

static struct crag_port_reply
query_port(struct device *device)
{
	struct crag_port_reply port = {0};

	if (device_call(device, &(struct crag_call){.op = CRAG_OP_QUERY_PORT,
						    .reply = &port,
						    .reply_size = sizeof(port)}))
		exit(device_print_error(device));
	return port;
}

static int
explain_timeout(const struct ping *ping)
{
	if (path_mtu_find(&ping->last.path, 0, ping->seconds).replies)
		return FAIL(
			"no RoCE answer from %s, though it answers IP packets: start cragd or a "
			"RoCE v2 device on that address, and let UDP port 4791 through both ways",
			ping->text);
	return FAIL("no RoCE answer from %s, and no answer to IP packets: check that the host is "
		    "up and has a route back, and that no firewall blocks it",
		    ping->text);
}

static int
explain(const struct ping *ping, enum cm_probe_outcome outcome)
{
	return cm_probe_explain(ping->device, outcome, ping->text) ? FAIL("%s", ping->device->why)
								   : explain_timeout(ping);
}

static int
explain_obstacle(const struct ping *ping, const struct path_mtu *found)
{
	const struct echo_result *obstacle = &found->obstacle;
	char cause[128], other_cure[64] = "";

	if (obstacle->outcome == ECHO_TOO_BIG)
		snprintf(cause, sizeof(cause), "%s has a link MTU of %u", obstacle->router,
			 obstacle->mtu);
	else if (obstacle->outcome == ECHO_FRAGMENTED)
		snprintf(cause, sizeof(cause),
			 "larger replies arrive in fragments, so the return path has a link MTU of "
			 "about %u",
			 obstacle->mtu);
	else
		snprintf(cause, sizeof(cause), "a switch or the host drops larger packets");
	if (found->mtu)
		snprintf(other_cure, sizeof(other_cure), ", or have programs use MTU %u",
			 found->mtu);
	return FAIL("the path to %s has a smaller MTU: %s. Raise every link's MTU to at least %u%s",
		    ping->text, cause, path_mtu_link(ping->mtu), other_cure);
}

static int
report_mtu(struct ping *ping)
{
	const struct crag_cm_info *path = &ping->last.path;
	unsigned int own = 128u << query_port(ping->device).active_mtu;

	if (ping->mtu > own)
		return FAIL(
			"%s has RoCE MTU %u: for RoCE MTU %lu, give it a link MTU of at least %u",
			ping->device->name, own, ping->mtu, path_mtu_link(ping->mtu));
	ping->mtu = ping->mtu ?: own;
	if (!memcmp(path->sgid, path->dgid, sizeof(path->sgid))) {
		printf("MTU %u: the address is this device's own, so no link was tested.\n", own);
		return EXIT_SUCCESS;
	}

	struct path_mtu found = path_mtu_find(path, ping->mtu, ping->seconds);

	if (!found.replies) {
		printf("MTU not established: 256 passes, but the host does not answer the %s that "
		       "test larger sizes.\n",
		       found.both_ways ? "ICMP echoes" : "UDP probes");
		return EXIT_SUCCESS;
	}
	if (found.mtu)
		printf("MTU %u: IP packets of %u bytes pass %s.\n"
		       "Not tested: RoCE packets of that size, and the MTU of the host's RoCE "
		       "device.\n",
		       found.mtu, path_mtu_link(found.mtu),
		       found.both_ways ? "both ways"
				       : "to the host; run as root to test the return path");
	return found.mtu == ping->mtu ? EXIT_SUCCESS : explain_obstacle(ping, &found);
}

static int
run(struct ping *ping, struct device *devices, unsigned int count)
{
	enum cm_probe_outcome outcome = CM_PROBE_NO_ROUTE;
	char source[INET6_ADDRSTRLEN];
	unsigned long replies = 0;

	for (unsigned int i = 0; i < count && outcome == CM_PROBE_NO_ROUTE; i++)
		outcome = cm_probe(ping->device = &devices[i], &ping->host, ping->seconds,
				   &ping->last);
	if (outcome == CM_PROBE_NO_ROUTE)
		ping->device = devices;
	if (outcome != CM_PROBE_REPLIED)
		return explain(ping, outcome);
	printf("RoCE %s reaches %s from %s on %s.\n",
	       ping->last.path.flags & CRAG_CM_ROCE_V1 ? "v1" : "v2", ping->text,
	       address_format(&ping->last.path.source, source), ping->device->name);
	for (unsigned long i = 0; i < ping->count; i++) {
		struct cm_probe_result each = ping->last;

		if (i)
			outcome = cm_probe(ping->device, &ping->host, ping->seconds, &each);
		if (outcome == CM_PROBE_REPLIED)
			printf("  answer in %.2f ms\n", each.round_trip * 1000);
		else if (outcome == CM_PROBE_TIMEOUT)
			printf("  no answer in %g s\n", ping->seconds);
		else
			return explain(ping, outcome);
		replies += outcome == CM_PROBE_REPLIED;
		fflush(stdout);
	}

	int status = report_mtu(ping);

	if (replies < ping->count)
		return FAIL("the host answered only %lu of %lu requests: look for drops in crag "
			    "stats on both hosts, and on the switches",
			    replies, ping->count);
	return status;
}

int
command_ping(int argc, char **argv)
{
	struct ping ping = {.count = 3, .seconds = 3};
	const char *host = NULL, *name = NULL;
	bool ipv4 = false, ipv6 = false;
	const struct option_row options[] = {
		{"count", 'c', .number = &ping.count, .least = 1, .most = 1000},
		{"timeout", 'W', .seconds = &ping.seconds, .least = 0.01, .most = 60},
		{"mtu", 'm', .number = &ping.mtu, .least = 256, .most = 4096},
		{"device", 'd', .text = &name},
		{"ipv4", '4', .flag = &ipv4},
		{"ipv6", '6', .flag = &ipv6},
		{0},
	};
	struct device devices[CRAG_MAX_DEVICES];

	if (options_parse(argc, argv, options, &host))
		return EXIT_USAGE;
	if (!host)
		return usage_error("ping needs a host");
	if (ping.mtu & (ping.mtu - 1))
		return usage_error("--mtu takes 256, 512, 1024, 2048 or 4096, not %lu", ping.mtu);

	int status = host_look_up(host,
				  ipv4 == ipv6 ? AF_UNSPEC
				  : ipv4       ? AF_INET
					       : AF_INET6,
				  &ping.host);

	if (status)
		return status;
	address_format(&ping.host, ping.text);

	unsigned int count = devices_open(devices, name);

	return count ? run(&ping, devices, count) : EXIT_FAILURE;
}
