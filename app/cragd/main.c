/* SPDX-License-Identifier: BSD-3-Clause */
/* cragd: its command line. */
#include <stdlib.h>

#include <rte_eal.h>

#include "boot.h"
#include "daemon/base/log.h"
#include "daemon/base/log_queue.h"
#include "daemon/config/eal_options.h"
#include "daemon/config/settings.h"
#include "daemon/control/daemon.h"
#include "daemon/reload/reload.h"
#include "daemon/restart/restart.h"
#include "notify.h"

#define EXIT_USAGE 2

static const char usage[] =
	"Usage: cragd [options]\n"
	"       cragd [EAL options] -- [options]\n"
	"\n"
	"Makes each port a RoCE v2 device, crag0, crag1, ... It shares an interface with the "
	"kernel,\n"
	"or takes a DPDK port over and gives that a kernel interface of the device's name. It "
	"takes\n"
	"no NIC that is not named. DPDK's EAL options for ports (-a, --vdev), cores (-l) and "
	"memory\n"
	"(-m, --no-huge) replace the settings port, cores and hugepages.\n"
	"\n"
	"Options:\n"
	"  --config FILE           read FILE (" DEFAULT_CONFIG_FILE ", if it exists)\n"
	"  --check-config          only check the settings, and print them\n"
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

/* DPDK has an --allow too. It takes a device's address, whose colon no group's name has. */
static bool
allows_users(char **words)
{
	const char *value = strchr(*words, '=') ?: words[1];

	for (; *words; words++)
		if (!strcmp(*words, "--"))
			return false;
	return !value || !strchr(value, ':');
}

/* The first of these needs no "--" before it. */
static bool
is_own_option(char **words)
{
	char name[32];

	/* DPDK's --log-level takes the same words, so only its place tells which is meant. */
	if (sscanf(*words, "--%31[^=]", name) != 1 || !strcmp(name, "log-level"))
		return false;
	for (const struct setting *setting = setting_table; setting->name; setting++)
		if (!strcmp(name, setting->name))
			return strcmp(name, "allow") != 0 || allows_users(words);
	return !strcmp(name, "check-config") || !strcmp(name, "config");
}

static int
run(struct crag_daemon *daemon)
{
	int err = crag_daemon_confine(daemon) ?: crag_restart_start();

	if (err) {
		crag_successor_fail();
		return err;
	}
	crag_successor_take_over();
	if ((err = crag_reload_start()))
		return err;
	notify("READY=1");
	err = crag_daemon_run(daemon);
	if (!crag_restart_has_heir())
		notify("STOPPING=1");
	return err;
}

static int
serve(int eal_count, char **eal_options, struct settings *settings)
{
	struct crag_daemon *daemon;

	crag_successor_prepare();
	if (crag_log_queue_start()) {
		crag_log("cannot start the log's thread: raise the limit with ulimit -u");
		return EXIT_FAILURE;
	}
	boot_await_interfaces(&settings->config);
	if (eal_start(settings, eal_count, eal_options))
		return EXIT_FAILURE;
	crag_successor_take_nics();

	int err = crag_daemon_open(&settings->config, &daemon);

	if (!err) {
		err = run(daemon);
		crag_daemon_close(daemon);
	}
	crag_successor_fail();
	rte_eal_cleanup();
	if (crag_restart_has_heir())
		crag_restart_leave();
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int
obey(int argc, char **argv)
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
		} else if (is_own_option(argv + i)) {
			eal_count = first_option = i;
		}
	}
	if (!settings_load(&settings, argv + first_option, DEFAULT_CONFIG_FILE, &command)) {
		crag_log("%s", settings.why);
		return EXIT_USAGE;
	}

	unsigned int devices = settings.config.bond
				       ? 1
				       : settings.host.port_count + settings.config.interface_count;

	/* EAL options may name other ports, which only the start can count. */
	if (eal_count == 1 && devices && !crag_config_fits(&settings.config, devices))
		return EXIT_USAGE;
	if (!command.check_only) {
		crag_reload_enable(&settings, argv + first_option, command.file,
				   eal_choices_of(eal_count, argv));
		return crag_restart_enable(argv, command.file) ? EXIT_FAILURE
							       : serve(eal_count, argv, &settings);
	}
	if (command.file)
		crag_log("%s is valid", command.file);
	else
		crag_log("there is no " DEFAULT_CONFIG_FILE ", so the defaults apply");
	if (eal_count > 1)
		crag_log("the arguments from \"%.60s\" on are EAL options, and were not checked",
			 argv[1]);
	settings_print(&settings, stdout);
	return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int
main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], CRAG_STAND_IN_OPTION))
		return crag_stand_in(argv + 2);
	crag_successor_begin();

	int status = obey(argc, argv);

	crag_successor_fail();
	crag_restart_disable();
	return status;
}
