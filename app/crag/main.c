/* SPDX-License-Identifier: BSD-3-Clause */
/* crag, the operator's tool: the table of commands and their help. */
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"

static const char up_options[] =
	"  INTERFACE            by default the only one with an address, or the default route's\n"
	"  -- CRAGD-OPTION...   further settings, such as --mtu 1200\n";

static const char restart_options[] =
	"  -f, --force          restart even if that ends connections\n"
	"  -W, --timeout SECS   fail if the daemon has not finished by then (120)\n";

static const char reload_options[] =
	"  -W, --timeout SECS   fail if the daemon has not finished by then (30)\n"
	"  -p, --pid PID        the daemon that is meant; it gets SIGHUP if it has another "
	"socket\n";

static const char status_options[] =
	"      --json           as JSON\n"
	"  -W, --timeout SECS   fail if the daemon has not answered by then (30)\n";

static const char stats_options[] =
	"      --json           as JSON\n"
	"      --prometheus     as Prometheus text, with the clients, of all devices unless one\n"
	"                       is named\n"
	"  -z, --nonzero        only the counters that are not zero\n";

static const char qps_options[] = "      --json           as JSON, with bytes and engines\n"
				  "  -p, --pid PID        only those of one process\n";

static const char top_options[] =
	"  -d, --delay SECS     the time between updates (1)\n"
	"  -n, --count N        end after N updates\n"
	"  -p, --packets        sort by packets, not by bits\n"
	"  -b, --batch          print plain text, as it does without a terminal\n";

static const char capture_options[] =
	"  -w, --write FILE     to a file; otherwise to the output, as for | tshark -r -\n"
	"  -c, --count N        end after N frames; otherwise on SIGINT\n"
	"  -s, --snap BYTES     keep only that much of each frame; 128 holds all headers\n"
	"  -q, --qp NUMBER      only the packets to and from one QP; 1 is the connection manager\n";

static const char ping_options[] =
	"  -c, --count N        the number of requests (3)\n"
	"  -W, --timeout SECS   how long to wait for each answer (3)\n"
	"  -m, --mtu BYTES      the RoCE MTU that must pass (the port's)\n"
	"  -d, --device DEVICE  from this device, not the one that has the route\n"
	"  -4, -6               the version of IP, for a name that has both\n";

static const char selftest_options[] =
	"  -l, --listen         be the peer for one test, and print the command for the other "
	"host\n"
	"  -k, --key KEY        the key that the listener printed, or the one for it to expect\n"
	"  -p, --port N         the listener's rdma_cm port (18601)\n"
	"  -s, --seconds SECS   how long to run each operation at each size (0.1)\n"
	"  -W, --timeout SECS   how long to wait for a silent peer (3)\n"
	"      --memory KIND    heap, or shared for a memfd, which is faster (heap)\n"
	"  -d, --device DEVICE  on this device, not the first or the one that has the route\n";

static const char check_options[] =
	"      --config FILE    check for these settings; --port, --mtu and the like work too\n"
	"      --root FOLDER    read a copy of /sys and /proc that is kept there\n";

static const struct command {
	const char *name;
	const char *arguments;
	const char *summary;
	int (*run)(int argc, char **argv);
	const char *options; /* or NULL */
} commands[] = {
	{"up", "[INTERFACE]", "Start a daemon of your own on a UDP socket; needs no root",
	 command_up, up_options},
	{"down", "", "End the daemon that `crag up` started", command_down, NULL},
	{"reload", "", "Apply the changed configuration file to the running daemon", command_reload,
	 reload_options},
	{"restart", "", "Replace the daemon by the installed one, and keep every connection",
	 command_restart, restart_options},
	{"run", "CMD [ARG]...", "Run an unmodified verbs program on Crag", command_run, NULL},
	{"env", "", "Print the environment of `crag run` as shell commands", command_env, NULL},
	{"activate", "", "Let every program of the host see Crag, with no `crag run`",
	 command_activate, NULL},
	{"deactivate", "", "Undo `crag activate`", command_deactivate, NULL},
	{"status", "[--json] [DEVICE]", "Show the port and its clients; exit 0 if it is active",
	 command_status, status_options},
	{"stats", "[--json] [DEVICE]", "Show the counters of the device and the NIC", command_stats,
	 stats_options},
	{"qps", "[--json] [DEVICE]", "List every QP with its peer and its traffic", command_qps,
	 qps_options},
	{"top", "[DEVICE]", "Show live rates by port, engine, client and QP", command_top,
	 top_options},
	{"capture", "[-w FILE] [DEVICE]", "Record the device's frames as pcapng", command_capture,
	 capture_options},
	{"ping", "HOST", "Test whether RoCE reaches a host, and at which MTU", command_ping,
	 ping_options},
	{"selftest", "[PEER]", "Check and measure every operation, and explain a failure",
	 command_selftest, selftest_options},
	{"devices", "[--json]", "List the devices; the first is the default DEVICE",
	 command_devices, NULL},
	{"check", "[CRAGD-OPTION]...",
	 "Check what this host lacks for cragd, and show how to fix it", command_check,
	 check_options},
	{0},
};

static bool
asks_for_help(const char *arg)
{
	return strcmp(arg, "--help") == 0 || strcmp(arg, "-h") == 0;
}

static int
print_help(void)
{
	puts("Usage: crag COMMAND [ARG]...\n       crag --help | --version\n");
	for (const struct command *c = commands; c->name; c++)
		printf("  %s %-*s %s\n", c->name, 25 - (int)strlen(c->name), c->arguments,
		       c->summary);
	puts("\ncrag COMMAND --help shows a command's options.\n"
	     "crag talks to the daemon at $CRAG_SOCKET, or else your own, or else the host's.");
	return EXIT_SUCCESS;
}

static int
dispatch(int argc, char **argv)
{
	if (argc < 1)
		return usage_error("no command given");
	if (asks_for_help(argv[0]))
		return print_help();
	if (strcmp(argv[0], "--version") == 0) {
		puts("crag " CRAG_VERSION);
		return EXIT_SUCCESS;
	}
	for (const struct command *c = commands; c->name; c++) {
		if (strcmp(argv[0], c->name) != 0)
			continue;
		if (argc < 2 || !asks_for_help(argv[1]))
			return c->run(argc, argv);
		printf("Usage: crag %s %s\n\n%s.\n", c->name, c->arguments, c->summary);
		if (c->options)
			printf("\n%s", c->options);
		return EXIT_SUCCESS;
	}
	return usage_error("unknown command '%s'", argv[0]);
}

int
main(int argc, char **argv)
{
	int status = dispatch(argc - 1, argv + 1);

	if (fflush(stdout) || ferror(stdout))
		err(EXIT_FAILURE, "cannot write the output");
	return status;
}
