/* SPDX-License-Identifier: BSD-3-Clause */
/* A released name keeps its meaning for ever: files outlive the release that they were made for. */
#include "daemon/config/settings.h"

#include <stdlib.h>
#include <sys/param.h>

#include <rte_debug.h>

#define MAX_KEY 32

/* Each is in the file of its name, and ends with an entry that has no name. */
extern const struct setting host_settings[];
extern const struct setting link_settings[];
extern const struct setting address_settings[];
extern const struct setting access_settings[];
extern const struct setting quota_settings[];
extern const struct setting congestion_settings[];
extern const struct setting qos_settings[];

static bool
ignore(struct settings *settings, const char *text)
{
	(void)settings, (void)text;
	return true;
}

/* Files name these, but the daemon needs them no more. */
static const struct setting retired_settings[] = {
	{.name = "trust", .flags = SETTING_REPEATS, .parse = ignore, NO_EFFECT},
	{.name = "strict-memory", .flags = SETTING_SWITCH, .parse = ignore, NO_EFFECT},
	{0},
};

static const struct setting *const groups[] = {
	host_settings,	link_settings, address_settings,    access_settings,
	quota_settings, qos_settings,  congestion_settings, retired_settings,
};

struct setting setting_table[MAX_SETTINGS + 1];

RTE_INIT(join_groups)
{
	size_t count = 0;

	for (size_t i = 0; i < RTE_DIM(groups); i++) {
		for (const struct setting *setting = groups[i]; setting->name; setting++) {
			RTE_VERIFY(count < MAX_SETTINGS);
			setting_table[count++] = *setting;
		}
	}
}

void
settings_init(struct settings *settings)
{
	*settings = (struct settings){.config = CRAG_CONFIG_DEFAULTS};
	crag_qos_init(&settings->config.qos);
}

static void
print_section(const struct crag_config *config, const struct crag_qos_class *class, FILE *out)
{
	for (const struct setting *setting = setting_table; setting->name; setting++) {
		char *value = NULL;
		size_t length = 0;
		FILE *memory;

		if (!setting->show || !(setting->flags & SETTING_OF_SERVICE) != !class ||
		    !(memory = open_memstream(&value, &length)))
			continue;
		setting->show(config, class, memory);
		fclose(memory);
		for (char *rest = value; length && rest;)
			fprintf(out, "%s = %s\n", setting->name, strsep(&rest, "\n"));
		free(value);
	}
}

void
settings_print(const struct settings *settings, FILE *out)
{
	const struct crag_qos *qos = &settings->config.qos;

	print_section(&settings->config, NULL, out);
	for (unsigned int i = 0; i < qos->count; i++) {
		fprintf(out, "\n[service %s]\n", qos->classes[i].name);
		print_section(&settings->config, &qos->classes[i], out);
	}
}

void
settings_help(FILE *out)
{
	char option[2 * MAX_KEY];

	for (const struct setting *setting = setting_table; setting->name; setting++) {
		if (!setting->show || (setting->flags & SETTING_OF_SERVICE))
			continue;
		snprintf(option, sizeof(option), "--%s %s", setting->name, setting->argument);
		fprintf(out, "  %-23s %s%s\n", option, setting->help,
			setting->flags & SETTING_REPEATS ? "; repeatable" : "");
	}
}

const struct setting *
setting_named(const char *name, bool of_service)
{
	for (const struct setting *setting = setting_table; setting->name; setting++)
		if (!strcmp(name, setting->name) &&
		    !(setting->flags & SETTING_OF_SERVICE) != of_service)
			return setting;
	return NULL;
}

/* The fewest insertions, deletions, changes and swaps of neighbours that make one of the other. */
static size_t
distance(const char *a, const char *b)
{
	size_t rows = strnlen(a, MAX_KEY), columns = strnlen(b, MAX_KEY);
	size_t cost[MAX_KEY + 1][MAX_KEY + 1] = {0};

	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			size_t least = i + j;

			if (i && j)
				least = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
					    cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				least = MIN(least, cost[i - 2][j - 2] + 1);
			cost[i][j] = least;
		}
	}
	return cost[rows][columns];
}

const struct setting *
setting_like(const char *name, bool of_service)
{
	const struct setting *best = NULL;
	size_t length = strlen(name), least = length <= 4 ? 2 : 3;

	for (const struct setting *setting = setting_table; setting->name; setting++) {
		size_t cost = distance(name, setting->name);

		if (length > 2 && (strstr(setting->name, name) ||
				   (strlen(setting->name) > 2 && strstr(name, setting->name))))
			cost = MIN(cost, 1);
		if (cost < least && setting->show &&
		    !(setting->flags & SETTING_OF_SERVICE) != of_service) {
			best = setting;
			least = cost;
		}
	}
	return best;
}
