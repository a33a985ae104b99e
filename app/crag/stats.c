/* SPDX-License-Identifier: BSD-3-Clause */
/* crag stats: the counters of the device and of the NIC under it. */
#include <stdio.h>

#include "commands.h"
#include "report.h"

#define NAME_COLUMNS 36

static void
print_counters(json_t *counters)
{
	const char *name;
	json_t *value;

	json_object_foreach(counters, name, value) {
		fputs("  ", stdout);

		int used = report_print_text(name);

		printf("%*s %15" JSON_INTEGER_FORMAT "\n",
		       used < NAME_COLUMNS ? NAME_COLUMNS - used : 0, "",
		       json_integer_value(value));
	}
}

static void
print_stats(json_t *root)
{
	report_print(root, "{device}\n");
	print_counters(json_object_get(root, "counters"));
	puts("NIC");
	print_counters(json_object_get(root, "nic"));
}

int
command_stats(int argc, char **argv)
{
	static const struct report stats = {.op = CRAG_OP_STATS, .print = print_stats};

	return report_command(&stats, argc, argv);
}
