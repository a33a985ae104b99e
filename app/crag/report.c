/* SPDX-License-Identifier: BSD-3-Clause */
#include "report.h"

#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "abi/socket.h"
#include "commands.h"

json_t *
report_fetch(enum crag_op op, unsigned int device)
{
	struct crag_call call = {.op = op, .expected_fds = 1};
	int sock = crag_socket_connect(device, call.why);
	int err = sock < 0 ? sock : crag_socket_call(sock, &call);

	if (sock >= 0)
		close(sock);
	if (err) {
		if (!device || (err != -ENOENT && err != -ECONNREFUSED))
			warnx("%s", call.why);
		return NULL;
	}

	FILE *file = fdopen(call.reply_fds.fd[0], "r");
	json_error_t error;

	if (!file) {
		warn("cannot read the daemon's report");
		crag_fds_close(&call.reply_fds);
		return NULL;
	}
	rewind(file);

	json_t *root = json_loadf(file, 0, &error);

	fclose(file);
	if (!root)
		warnx("cannot parse the daemon's report (%s): use the crag that came with cragd",
		      error.text);
	return root;
}

static json_t *
fetch_named(enum crag_op op, const char *name)
{
	for (unsigned int device = 0; device < CRAG_MAX_DEVICES; device++) {
		json_t *root = report_fetch(op, device);
		const char *found = json_string_value(json_object_get(root, "device"));

		if (!name || (!root && !device) || (found && !strcmp(found, name)))
			return root;
		json_decref(root);
	}
	warnx("the daemon has no device %s: see crag devices", name);
	return NULL;
}

void
report_print_json(const json_t *root)
{
	json_dumpf(root, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	putchar('\n');
}

int
report_command(const struct report *report, int argc, char **argv)
{
	const char *name = NULL;
	bool as_json = false;

	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "--json"))
			as_json = true;
		else if (!name && !strncmp(argv[i], "crag", strlen("crag")))
			name = argv[i];
		else
			return usage_error("%s does not take '%s'", argv[0], argv[i]);
	}

	json_t *root = fetch_named(report->op, name);

	if (!root)
		return EXIT_FAILURE;
	if (as_json)
		report_print_json(root);
	else
		report->print(root);

	int status = report->judge ? report->judge(root) : EXIT_SUCCESS;

	json_decref(root);
	return status;
}

int
report_print_text(const char *text)
{
	int columns = 0;

	for (const unsigned char *c = (const unsigned char *)text; *c; c++)
		columns += printf(*c >= ' ' && *c <= '~' && *c != '\\' ? "%c" : "\\x%02x", *c);
	return columns;
}

static void
print_value(const json_t *value)
{
	if (json_is_string(value))
		report_print_text(json_string_value(value));
	else if (json_is_integer(value))
		printf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
	else if (json_is_boolean(value))
		fputs(json_is_true(value) ? "yes" : "no", stdout);
	else
		putchar('-');
}

void
report_print(const json_t *object, const char *format)
{
	for (; *format; format++) {
		const char *end = *format == '{' ? strchr(format, '}') : NULL;

		if (end) {
			print_value(json_object_getn(object, format + 1, end - format - 1));
			format = end;
		} else {
			putchar(*format);
		}
	}
}
