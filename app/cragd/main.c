/* SPDX-License-Identifier: BSD-3-Clause */
/* cragd: its command line. */
#include <getopt.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_eal.h>
#include <rte_ether.h>

#include "control/daemon.h"
#include "control/log.h"

#define EXIT_USAGE 2
#define MIN_MTU (256 + CRAG_MAX_OVERHEAD)
#define MAX_MTU 9600

static const char usage[] =
	"Usage: cragd [EAL options] -- [options]\n"
	"\n"
	"Makes one DPDK port the RoCE v2 device crag0, with a kernel interface of the same name.\n"
	"\n"
	"The usual EAL options:\n"
	"  -a PCI-ADDRESS      the NIC to take over; none is taken unless it is named\n"
	"  --vdev DEVICE       or a virtual device\n"
	"  -l CPUS             one engine runs on each (default: one, on the last CPU)\n"
	"\n"
	"Options:\n"
	"  --mtu BYTES         the link's MTU (1500); 4200 allows RoCE's largest, 4096\n"
	"  --mac ADDRESS       the MAC address (default: the port's own)\n"
	"  --allow all|GROUP   who else may use the device (default: only the daemon's user)\n"
	"  --trust USER        reach this user's memory by process id, which is faster; "
	"repeatable\n"
	"  --idle MODE         what an idle engine does: auto (default), spin, yield or nap\n"
	"  --socket PATH       where to listen; clients then need CRAG_SOCKET=PATH\n"
	"  --help, --version\n";

static bool
parse_mtu(const char *text, struct crag_config *config)
{
	char *end;
	unsigned long mtu = strtoul(text, &end, 10);

	config->mtu = mtu;
	if (!*end && mtu >= MIN_MTU && mtu <= MAX_MTU)
		return true;
	crag_log("--mtu \"%s\": give a number from %d to %d", text, MIN_MTU, MAX_MTU);
	return false;
}

static bool
parse_mac(const char *text, struct crag_config *config)
{
	struct rte_ether_addr mac;

	if (rte_ether_unformat_addr(text, &mac) || !rte_is_valid_assigned_ether_addr(&mac)) {
		crag_log("--mac \"%s\": give a unicast address such as 02:00:00:00:00:01", text);
		return false;
	}
	memcpy(config->mac, mac.addr_bytes, sizeof(config->mac));
	config->has_mac = true;
	return true;
}

static bool
parse_allow(const char *text, struct crag_config *config)
{
	if (!strcmp(text, "all")) {
		config->socket_mode = 0666;
		return true;
	}

	const struct group *group = getgrnam(text);

	if (!group) {
		crag_log("--allow \"%s\": there is no such group; give \"all\", or make it with "
			 "groupadd",
			 text);
		return false;
	}
	config->socket_mode = 0660;
	config->socket_group = group->gr_gid;
	return true;
}

static bool
parse_trust(const char *text, struct crag_config *config)
{
	const struct passwd *user = getpwnam(text);

	if (!user) {
		crag_log("--trust \"%s\": there is no such user; give a login name", text);
		return false;
	}
	if (config->trusted_count == CRAG_MAX_TRUSTED) {
		crag_log("--trust: name at most %d users", CRAG_MAX_TRUSTED);
		return false;
	}
	config->trusted[config->trusted_count++] = user->pw_uid;
	return true;
}

static bool
parse_idle(const char *text, struct crag_config *config)
{
	for (config->idle = 0; config->idle < CRAG_IDLE_END; config->idle++)
		if (!strcmp(text, crag_idle_names[config->idle]))
			return true;
	crag_log("--idle \"%s\": give auto, spin, yield or nap", text);
	return false;
}

static bool
parse_socket(const char *text, struct crag_config *config)
{
	config->socket = text;
	return true;
}

static const struct {
	const char *name;
	bool (*parse)(const char *text, struct crag_config *config);
} settings[] = {
	{"mtu", parse_mtu},	{"mac", parse_mac},   {"allow", parse_allow},
	{"trust", parse_trust}, {"idle", parse_idle}, {"socket", parse_socket},
};

/* argv[0] is the "--". */
static bool
parse_options(int argc, char **argv, struct crag_config *config)
{
	struct option options[RTE_DIM(settings) + 1] = {0};
	int index, found;

	for (size_t i = 0; i < RTE_DIM(settings); i++)
		options[i] =
			(struct option){.name = settings[i].name, .has_arg = required_argument};
	opterr = 0;
	while ((found = getopt_long(argc, argv, "+:", options, &index)) == 0)
		if (!settings[index].parse(optarg, config))
			return false;
	if (found == ':')
		crag_log("%s needs a value: see cragd --help", argv[optind - 1]);
	else if (found != -1 || optind < argc)
		crag_log("\"%s\" is not an option of cragd: see cragd --help",
			 argv[optind - (found != -1 && !optopt)]);
	else
		return true;
	return false;
}

int
main(int argc, char **argv)
{
	struct crag_config config = CRAG_CONFIG_DEFAULTS;
	struct crag_daemon *daemon;
	int eal_count = argc;

	for (int i = argc - 1; i > 0; i--) {
		if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h"))
			return fputs(usage, stdout) < 0;
		if (!strcmp(argv[i], "--version"))
			return puts("cragd " CRAG_VERSION) < 0;
		if (!strcmp(argv[i], "--"))
			eal_count = i;
	}
	if (eal_count < argc && !parse_options(argc - eal_count, argv + eal_count, &config))
		return EXIT_USAGE;
	opterr = 1;
	if (crag_eal_init(eal_count, argv, false))
		return EXIT_FAILURE;

	int err = crag_daemon_open(&config, &daemon);

	if (!err) {
		err = crag_daemon_run(daemon);
		crag_daemon_close(daemon);
	}
	rte_eal_cleanup();
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}
