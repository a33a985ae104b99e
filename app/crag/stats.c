/* SPDX-License-Identifier: BSD-3-Clause */
/* crag stats: the counters of the device and of the NIC under it. */
#include <stdio.h>
#include <stdlib.h>

#include "commands.h"
#include "options.h"
#include "prometheus.h"
#include "report.h"

#define NAME_COLUMNS 36

static void
print_counters(const char *title, json_t *counters, bool nonzero)
{
	const char *name;
	json_t *value;

	if (json_object_size(counters))
		puts(title);
	json_object_foreach(counters, name, value) {
		if (nonzero && !json_integer_value(value))
			continue;
		fputs("  ", stdout);

		int used = report_print_text(name);

		printf("%*s %15" JSON_INTEGER_FORMAT "\n",
		       used < NAME_COLUMNS ? NAME_COLUMNS - used : 0, "",
		       json_integer_value(value));
	}
}

int
command_stats(int argc, char **argv)
{
	bool as_json = false, as_metrics = false, nonzero = false;
	const char *name = NULL;
	const struct option_row options[] = {
		{"json", .flag = &as_json},
		{"prometheus", .flag = &as_metrics},
		{"nonzero", 'z', .flag = &nonzero},
		{0},
	};

	if (options_parse_device(argc, argv, options, &name))
		return EXIT_USAGE;
	if (as_json + as_metrics + nonzero > 1)
		return usage_error("stats takes only one of --json, --prometheus and --nonzero");
	if (as_metrics)
		return prometheus_print(name);

	json_t *root = report_fetch_named(CRAG_OP_STATS, name);

	if (!root)
		return EXIT_FAILURE;
	if (as_json) {
		report_print_json(root);
	} else {
		print_counters(report_string(root, "device"), json_object_get(root, "counters"),
			       nonzero);
		print_counters("NIC", json_object_get(root, "nic"), nonzero);
		print_counters("The NIC's driver", json_object_get(root, "driver"), nonzero);
	}
	json_decref(root);
	return EXIT_SUCCESS;
}
