/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The input is a configuration file. A refusal names the file and gives a reason. What is accepted
 * prints as a file that is accepted too, and means the same.
 */
#include <stdlib.h>
#include <string.h>

#include "daemon/config/settings.h"
#include "input.h"

#define NAME "input"

static bool
read_settings(struct settings *settings, const void *bytes, size_t size)
{
	FILE *file = fmemopen((void *)bytes, size, "r");

	require(file, "cannot open the input");
	settings_init(settings);

	bool accepted = settings_read(settings, file, NAME);

	fclose(file);
	return accepted;
}

static char *
print(const struct settings *settings)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	require(out, "out of memory");
	settings_print(settings, out);
	fclose(out);
	return text;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct settings first, second;

	if (!read_settings(&first, data, size)) {
		const char *reason = strchr(first.why, ' ');

		require(!strncmp(first.why, NAME ":", strlen(NAME ":")) && reason && reason[1],
			"a refusal lacks its place or its reason: %s", first.why);
		return 0;
	}

	char *once = print(&first);

	require(read_settings(&second, once, strlen(once)), "the printed file is refused: %s\n%s",
		second.why, once);

	char *twice = print(&second);

	require(!strcmp(once, twice), "the printed file means something else:\n%s\n%s", once,
		twice);
	free(once);
	free(twice);
	return 0;
}
