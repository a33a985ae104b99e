/* SPDX-License-Identifier: BSD-3-Clause */
#include "probe.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "abi/socket.h"
#include "daemon/base/log.h"

json_t *
perf_probe(enum crag_op op, const char *device)
{
	struct crag_call call = {.op = op, .expected_fds = 1};
	int sock = crag_socket_connect(strtoul(device + strcspn(device, "0123456789"), NULL, 10),
				       call.why);
	json_t *report = NULL;

	if (sock >= 0 && !crag_socket_call(sock, &call)) {
		FILE *file = fdopen(call.reply_fds.fd[0], "r");

		report = file ? json_loadf(file, 0, NULL) : NULL;
		snprintf(call.why, sizeof(call.why), "cannot read the daemon's report");
		if (file)
			fclose(file);
		else
			crag_fds_close(&call.reply_fds);
	}
	if (sock >= 0)
		close(sock);
	if (!report)
		crag_log("%s", call.why);
	return report;
}

json_t *
perf_growth(const json_t *before, json_t *after)
{
	json_t *grown = json_object(), *value;
	const char *key;

	json_object_foreach(after, key, value) {
		json_int_t change = json_integer_value(value) - perf_number(before, key);

		if (change)
			json_object_set_new(grown, key, json_integer(change));
	}
	return grown;
}

json_t *
perf_own_client(const json_t *status)
{
	json_t *clients = json_object_get(status, "clients"), *client;
	size_t i;

	json_array_foreach(clients, i, client)
		if (perf_number(client, "pid") == getpid())
			return client;
	return NULL;
}

int64_t
perf_of_process(pid_t pid, const char *file, const char *key)
{
	int64_t number = -1;
	char line[256];

	snprintf(line, sizeof(line), "/proc/%d/%s", pid, file);

	FILE *lines = fopen(line, "re");

	if (!lines)
		return -1;
	while (number < 0 && fgets(line, sizeof(line), lines))
		if (!strncmp(line, key, strlen(key)))
			number = strtoll(line + strlen(key), NULL, 10);
	fclose(lines);
	return number;
}
