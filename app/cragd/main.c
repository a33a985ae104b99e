/* SPDX-License-Identifier: BSD-3-Clause */
/* cragd: its command line. */
#include <stdlib.h>

#include <rte_eal.h>

#include "control/log.h"
#include "node.h"
#include "settings.h"

#define EXIT_USAGE 2

static const char usage[] =
	"Usage: cragd [EAL options] -- [options]\n"
	"       cragd --check-config [--config FILE] [options]\n"
	"\n"
	"Makes each DPDK port a RoCE v2 device, crag0, crag1, ..., with a kernel interface of the\n"
	"same name.\n"
	"\n"
	"The usual EAL options:\n"
	"  -a PCI-ADDRESS      a NIC to take over; none is taken unless it is named\n"
	"  --vdev DEVICE       or a virtual device\n"
	"  -l CPUS             one engine runs on each (default: one, on the last CPU)\n"
	"\n"
	"Options:\n"
	"  --config FILE       read the settings from FILE (" DEFAULT_CONFIG_FILE
	", if it exists)\n"
	"  --check-config      only check the settings, and print them\n"
	"  --help, --version\n"
	"\n"
	"Settings, which override the file's keys of the same names:\n";

static int
help(void)
{
	fputs(usage, stdout);
	settings_help(stdout);
	puts("\nThe file's [service NAME] sections take ports, port-space, sl, dscp, vlan-priority "
	     "and weight.");
	return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* With no EAL options to tell them from, these two need no "--" before them. */
static bool
is_about_the_file(const char *word)
{
	return !strcmp(word, "--check-config") || !strcmp(word, "--config") ||
	       !strncmp(word, "--config=", strlen("--config="));
}

static int
serve(int eal_count, char **eal_options, const struct crag_config *config)
{
	struct crag_daemon *daemon;

	if (crag_eal_init(eal_count, eal_options, false))
		return EXIT_FAILURE;

	int node = node_provide();
	int err = crag_daemon_open(config, &daemon);

	if (!err) {
		err = crag_daemon_confine(daemon) ?: crag_daemon_run(daemon);
		crag_daemon_close(daemon);
	}
	node_release(node);
	rte_eal_cleanup();
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

int
main(int argc, char **argv)
{
	static struct settings settings;
	struct command command;
	int eal_count = argc, first_option = argc;

	for (int i = argc - 1; i > 0; i--) {
		if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h"))
			return help();
		if (!strcmp(argv[i], "--version"))
			return puts("cragd " CRAG_VERSION) < 0;
		if (!strcmp(argv[i], "--")) {
			eal_count = i;
			first_option = i + 1;
		} else if (is_about_the_file(argv[i])) {
			eal_count = first_option = i;
		}
	}
	if (!settings_load(&settings, argv + first_option, DEFAULT_CONFIG_FILE, &command)) {
		crag_log("%s", settings.why);
		return EXIT_USAGE;
	}
	if (!command.check_only)
		return serve(eal_count, argv, &settings.config);
	if (command.file)
		crag_log("%s is valid", command.file);
	else
		crag_log("there is no " DEFAULT_CONFIG_FILE ", so the defaults apply");
	settings_print(&settings, stdout);
	return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
