/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line of verbs-check. */
#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check/check.h"

#define EXIT_USAGE 2

struct options options = {
	.plan = {.seed = 1,
		 .mtu = 1024,
		 .psn = 0x100,
		 .lanes = 1,
		 .max_size = 1u << 30,
		 .rounds = 4},
	.tcp_port = 18600,
	.ack_timeout = 17,
	.retries = 7,
	.timeout = 120,
};

static const struct {
	const char *name;
	uint32_t *value;
	uint32_t least;
	uint32_t most;
} numbers[] = {
	{"gid", &options.gid_index, 0, 255},
	{"port", &options.tcp_port, 1, 65535},
	{"ack-timeout", &options.ack_timeout, 0, 31},
	{"retries", &options.retries, 0, 7},
	{"timeout", &options.timeout, 1, 86400},
	{"seed", &options.plan.seed, 0, UINT32_MAX},
	{"mtu", &options.plan.mtu, 256, 4096},
	{"psn", &options.plan.psn, 0, 0xffffff},
	{"qps", &options.plan.lanes, 1, MAX_LANES},
	{"max-size", &options.plan.max_size, 8, 1u << 30},
	{"rounds", &options.plan.rounds, 1, UINT32_MAX},
	{"seconds", &options.plan.seconds, 1, 86400},
};

static void
print_help(void)
{
	puts("Usage: verbs-check [OPTION]... [SERVER]\n"
	     "Moves data between two processes and checks every byte and completion.\n"
	     "Without SERVER, waits for the other side.\n\n"
	     "Options of one side:\n"
	     "  --device NAME     the verbs device (the first)\n"
	     "  --gid INDEX       its GID (0)\n"
	     "  --memory KIND     what to register (heap); `mix` draws each piece from any kind\n"
	     "  --events          sleep on a completion channel instead of polling\n"
	     "  --ack-timeout N   the QPs' timeout attribute (17)\n"
	     "  --retries N       their retry_cnt attribute (7)\n"
	     "  --timeout SEC     fail after this long (120)\n\n"
	     "Options that both sides must share:\n"
	     "  --port N          the TCP port to meet on (18600)\n"
	     "  --scenarios A,B   what to run; `rc` stands for those marked * (rc)\n"
	     "  --mtu BYTES       the path MTU (1024)\n"
	     "  --psn N           the first PSN (0x100)\n"
	     "  --seed N          decides all data and random choices (1)\n"
	     "  --qps N           QPs a side, which share one CQ (1)\n"
	     "  --max-size BYTES  shorten longer messages, for a slow peer\n"
	     "  --no-fences       leave them out of `mix`, for a peer that cannot resend them\n"
	     "  --rounds N        the length of `mix`, in rounds of 512 operations (4)\n"
	     "  --seconds SEC     or its length in time; SIGUSR1 ends it early, with success\n\n"
	     "Scenarios:");
	for (const struct scenario *s = scenarios; s->name; s++)
		printf("  %c %-12s %s\n", s->by_default ? '*' : ' ', s->name, s->summary);
	printf("\nKinds of memory:\n ");
	for (int kind = 0; kind < MEMORY_KINDS; kind++)
		printf(" %s", memory_names[kind]);
	puts("\n\nExit status: 0 if all is right, 1 if not, 2 for bad usage, 77 without "
	     "hugepages.");
}

static uint32_t
parse_memory(const char *name)
{
	for (uint32_t kind = 0; kind < MEMORY_KINDS; kind++)
		if (!strcmp(name, memory_names[kind]))
			return kind;
	if (strcmp(name, "mix") != 0)
		errx(EXIT_USAGE, "no kind of memory is called %s (see --help)", name);
	return MEMORY_MIX;
}

static uint32_t
scenarios_named(const char *name)
{
	uint32_t chosen = 0;

	for (unsigned i = 0; scenarios[i].name; i++)
		if (!strcmp(name, scenarios[i].name) ||
		    (!strcmp(name, "rc") && scenarios[i].by_default))
			chosen |= 1u << i;
	if (!chosen)
		errx(EXIT_USAGE, "no scenario is called %s (see --help)", name);
	return chosen;
}

static void
parse_number(size_t index, const char *text)
{
	char *end;
	unsigned long value = strtoul(text, &end, 0);

	if (end == text || *end || value < numbers[index].least || value > numbers[index].most)
		errx(EXIT_USAGE, "--%s takes a number from %u to %u, not %s", numbers[index].name,
		     numbers[index].least, numbers[index].most, text);
	*numbers[index].value = value;
}

static void
parse_option(int letter)
{
	switch (letter) {
	case 'd':
		options.device = optarg;
		break;
	case 'e':
		options.events = true;
		break;
	case 'f':
		options.plan.unfenced = true;
		break;
	case 'm':
		options.memory = parse_memory(optarg);
		break;
	case 's':
		for (const char *name; (name = strsep(&optarg, ","));)
			options.plan.scenarios |= scenarios_named(name);
		break;
	case 'h':
		print_help();
		exit(EXIT_SUCCESS);
	case '?':
		exit(EXIT_USAGE);
	default:
		parse_number(letter, optarg);
	}
}

static void
parse_arguments(int argc, char **argv)
{
	struct option table[COUNT(numbers) + 7] = {
		[COUNT(numbers)] = {"device", required_argument, NULL, 'd'},
		{"events", no_argument, NULL, 'e'},
		{"no-fences", no_argument, NULL, 'f'},
		{"memory", required_argument, NULL, 'm'},
		{"scenarios", required_argument, NULL, 's'},
		{"help", no_argument, NULL, 'h'},
	};

	for (size_t i = 0; i < COUNT(numbers); i++)
		table[i] = (struct option){numbers[i].name, required_argument, NULL, (int)i};
	for (int letter; (letter = getopt_long(argc, argv, "", table, NULL)) != -1;)
		parse_option(letter);
	if (argc > optind + 1)
		errx(EXIT_USAGE, "more than one server given (see --help)");
	if (options.plan.mtu & (options.plan.mtu - 1))
		errx(EXIT_USAGE, "--mtu takes 256, 512, 1024, 2048 or 4096");
	if (!options.plan.scenarios)
		options.plan.scenarios = scenarios_named("rc");
	options.server = argv[optind];
}

static void
run(const struct scenario *scenario)
{
	static struct link link;
	uint64_t before = batch_operations_checked();

	report_scenario(scenario->name);
	link_open(&link, scenario->transport, options.plan.psn);
	batch_begin(&link, BATCH_PLAIN);
	scenario->run(&link);
	batch_run();
	link_close(&link);
	printf("%s: %lu operations are right\n", scenario->name,
	       batch_operations_checked() - before);
}

int
main(int argc, char **argv)
{
	uint8_t stack[MEMORY_STATIC_SIZE];

	parse_arguments(argc, argv);
	setlinebuf(stdout);
	report_deadline(options.timeout + options.plan.seconds);
	memory_lend_stack(stack);
	device_start();
	peer_meet();
	for (unsigned i = 0; scenarios[i].name; i++)
		if (options.plan.scenarios & 1u << i)
			run(&scenarios[i]);
	report_scenario("clean-up");
	peer_barrier();
	device_stop();
	memory_lend_stack(NULL);
	return EXIT_SUCCESS;
}
