/* SPDX-License-Identifier: BSD-3-Clause */
#include "report.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "device.h"

json_t *
report_fetch(enum crag_op op, unsigned int number)
{
	struct device device;
	int err = device_open(&device, number);
	json_t *root = err ? NULL : device_report(&device, op);

	if (!root && (!number || err != -ENOENT))
		device_print_error(&device);
	device_close(&device);
	return root;
}

json_t *
report_fetch_named(enum crag_op op, const char *name)
{
	struct device device;
	json_t *root = device_open_named(&device, name) ? NULL : device_report(&device, op);

	if (!root)
		device_print_error(&device);
	device_close(&device);
	return root;
}

json_int_t
report_integer(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

const char *
report_string(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "-";
}

void
report_print_json(const json_t *root)
{
	json_dumpf(root, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	putchar('\n');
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
