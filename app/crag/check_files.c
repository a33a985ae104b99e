/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads sysfs and procfs, or a copy of them, for `crag check`. */
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

/* Declares `path`, made of the function's `format` and what follows it. */
#define FORMAT_PATH(path)                                                                          \
	char path[PATH_MAX];                                                                       \
	va_list args;                                                                              \
	va_start(args, format);                                                                    \
	format_path(check, path, format, args);                                                    \
	va_end(args)

__attribute__((format(printf, 3, 0))) static void
format_path(const struct check *check, char path[PATH_MAX], const char *format, va_list args)
{
	int length = snprintf(path, PATH_MAX, "%.2000s", check->root);

	vsnprintf(path + length, PATH_MAX - length, format, args);
}

/* Gives the first line that begins with `start`, without its end. */
static bool
find_line(const char *path, const char *start, char text[CHECK_TEXT])
{
	FILE *file = fopen(path, "re");
	bool found = false;

	while (file && !found && fgets(text, CHECK_TEXT, file))
		found = !strncmp(text, start, strlen(start));
	if (file)
		fclose(file);
	text[found ? strcspn(text, "\n") : 0] = '\0';
	return found;
}

char *
file_text(const struct check *check, char text[CHECK_TEXT], const char *format, ...)
{
	FORMAT_PATH(path);
	find_line(path, "", text);
	return text;
}

long long
file_number(const struct check *check, const char *format, ...)
{
	char text[CHECK_TEXT];

	FORMAT_PATH(path);
	return find_line(path, "", text) ? strtoll(text, NULL, 0) : -1;
}

bool
file_exists(const struct check *check, const char *format, ...)
{
	FORMAT_PATH(path);
	return !access(path, F_OK);
}

glob_t
files_like(const struct check *check, const char *format, ...)
{
	glob_t found = {0};

	FORMAT_PATH(pattern);
	glob(pattern, GLOB_BRACE, NULL, &found);
	return found;
}

const char *
file_line(const struct check *check, const char *path, const char *start, char text[CHECK_TEXT])
{
	char whole[PATH_MAX];

	snprintf(whole, sizeof(whole), "%s%s", check->root, path);
	return find_line(whole, start, text) ? text + strlen(start) : NULL;
}

cpu_set_t
parse_cpus(const char *list)
{
	cpu_set_t cpus;
	char *end;

	CPU_ZERO(&cpus);
	for (; isdigit((unsigned char)*list); list = end + strspn(end, ", ")) {
		unsigned long first = strtoul(list, &end, 10);
		unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;

		for (; first <= last && first < CPU_SETSIZE; first++)
			CPU_SET(first, &cpus);
	}
	return cpus;
}

char *
format_cpus(const cpu_set_t *cpus, char text[CHECK_TEXT])
{
	char *end = text;

	*end = '\0';
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		bool follows = cpu && CPU_ISSET(cpu - 1, cpus);

		if (CPU_ISSET(cpu, cpus) && !(follows && CPU_ISSET(cpu + 1, cpus)))
			end += sprintf(end, "%s%d", follows ? "-" : end > text ? "," : "", cpu);
	}
	return text;
}
