/* SPDX-License-Identifier: BSD-3-Clause */
/* crag-perf: its command line and its report. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "perf.h"

#define EXIT_USAGE 2
#define MAX_SECONDS 3600

static const char usage[] =
	"Usage: crag-perf pair [OPTION]...\n"
	"\n"
	"Runs two Crag devices joined by memif, a core each, and measures RC traffic between "
	"them.\n"
	"The load runs on the engines' own lcores, through the rings that every client uses.\n"
	"\n"
	"  --op write|read|send   the operation (write)\n"
	"  --size BYTES           of a message (65536)\n"
	"  --qps N                spread the messages over N QPs (1)\n"
	"  --latency              one message at a time\n"
	"  --memory shared|heap   memory that the engine maps (shared), or that it copies\n"
	"  --seconds S            how long to measure (2)\n"
	"  --json                 print one JSON object\n"
	"  --help, --version\n";

static const char *const op_names[PERF_OP_END] = {"write", "read", "send"};

static bool
parse_count(const char *option, const char *text, uint32_t most, uint32_t *value)
{
	char *end;
	unsigned long long number = strtoull(text, &end, 10);

	*value = number;
	if (!*end && number >= 1 && number <= most)
		return true;
	crag_log("--%s \"%s\": give a whole number from 1 to %u", option, text, most);
	return false;
}

static bool
parse_option(int letter, const char *text, struct perf_options *options)
{
	char *end;

	switch (letter) {
	case 'o':
		for (options->op = 0; options->op < PERF_OP_END; options->op++)
			if (!strcmp(text, op_names[options->op]))
				return true;
		crag_log("--op \"%s\": give write, read or send", text);
		return false;
	case 's':
		return parse_count("size", text, CRAG_MAX_MESSAGE, &options->size);
	case 'q':
		return parse_count("qps", text, CRAG_MAX_QP, &options->qps);
	case 't':
		options->seconds = strtod(text, &end);
		if (!*end && options->seconds > 0 && options->seconds <= MAX_SECONDS)
			return true;
		crag_log("--seconds \"%s\": give a number above 0, and at most %d", text,
			 MAX_SECONDS);
		return false;
	case 'm':
		options->heap = !strcmp(text, "heap");
		if (options->heap || !strcmp(text, "shared"))
			return true;
		crag_log("--memory \"%s\": give shared or heap", text);
		return false;
	default:
		options->latency |= letter == 'l';
		options->json |= letter == 'j';
		return true;
	}
}

static bool
parse_options(int argc, char **argv, struct perf_options *options)
{
	static const struct option known[] = {
		{"op", required_argument, NULL, 'o'},	  {"size", required_argument, NULL, 's'},
		{"qps", required_argument, NULL, 'q'},	  {"seconds", required_argument, NULL, 't'},
		{"memory", required_argument, NULL, 'm'}, {"latency", no_argument, NULL, 'l'},
		{"json", no_argument, NULL, 'j'},	  {0},
	};

	while (optind < argc) {
		const char *word = argv[optind];
		int letter = getopt_long(argc, argv, "+:", known, NULL);

		if (letter == ':' || letter == '?' || letter == -1) {
			crag_log("\"%s\" %s: see crag-perf --help", word,
				 letter == ':' ? "needs a value" : "is not an option");
			return false;
		}
		if (!parse_option(letter, optarg, options))
			return false;
	}
	return true;
}

static void
report(const struct perf_options *options, const struct perf_result *result)
{
	double mmsgs = (double)result->messages * 1e3 / (double)result->ns;
	double gbps = mmsgs * options->size * 8 / 1e3;

	if (options->json)
		printf("{\"op\": \"%s\", \"size\": %u, \"qps\": %u, \"messages\": %ju, "
		       "\"seconds\": %.6f, "
		       "\"gbps\": %.6g, \"mmsgs\": %.6g, \"usec\": %.6g, \"hugepages\": %s, "
		       "\"verified\": %s}\n",
		       op_names[options->op], options->size, options->qps,
		       (uintmax_t)result->messages, (double)result->ns / 1e9, gbps, mmsgs,
		       result->usec, result->hugepages ? "true" : "false",
		       result->verified ? "true" : "false");
	else
		printf("%s of %u B on %u QP(s): %.2f Gb/s, %.3f M messages/s, %.2f us one way; "
		       "%s\n",
		       op_names[options->op], options->size, options->qps, gbps, mmsgs,
		       result->usec,
		       result->verified ? "the bytes are right" : "THE BYTES ARE WRONG");
}

int
main(int argc, char **argv)
{
	struct perf_options options = {.size = 65536, .qps = 1, .seconds = 2};
	struct perf_result result;

	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h"))
			return fputs(usage, stdout) < 0;
		if (!strcmp(argv[i], "--version"))
			return puts("crag-perf " CRAG_VERSION) < 0;
	}
	if (argc < 2 || strcmp(argv[1], "pair") != 0) {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}
	if (!parse_options(argc - 1, argv + 1, &options))
		return EXIT_USAGE;
	if (!perf_pair(&options, &result))
		return EXIT_FAILURE;
	report(&options, &result);
	return result.verified ? EXIT_SUCCESS : EXIT_FAILURE;
}
