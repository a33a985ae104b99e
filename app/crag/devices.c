/* SPDX-License-Identifier: BSD-3-Clause */
/* crag devices: a line for each device of the daemon. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "report.h"

int
command_devices(int argc, char **argv)
{
	bool as_json = argc > 1 && !strcmp(argv[1], "--json");

	if (argc > 1 + as_json)
		return usage_error("devices does not take '%s'", argv[1 + as_json]);

	json_t *list = json_array(), *status;
	unsigned int count = 0;

	for (; count < CRAG_MAX_DEVICES && (status = report_fetch(CRAG_OP_STATUS, count));
	     count++) {
		json_t *port = json_object_get(status, "port");

		json_object_set(port, "device", json_object_get(status, "device"));
		json_array_append(list, port);
		if (!as_json)
			report_print(port, "{device}: {state}, {name} ({driver}), {mac}\n");
		json_decref(status);
	}
	if (as_json && count)
		report_print_json(list);
	json_decref(list);
	return count ? EXIT_SUCCESS : EXIT_FAILURE;
}
