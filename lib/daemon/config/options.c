/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the options that follow "--", on top of the configuration file. */
#include <errno.h>

#include "daemon/base/log.h"
#include "daemon/config/settings.h"

struct option {
	const char *word;
	char name[32];
	const struct setting *setting; /* NULL for the options that no file can hold */
	const char *value;
};

static bool
refuse_option(struct settings *settings, const struct option *option)
{
	const struct setting *like = setting_like(option->name, false);

	if (like)
		return refuse(settings, "\"%.60s\" is not an option of cragd: did you mean --%s?",
			      option->word, like->name);
	return refuse(settings, "\"%.60s\" is not an option of cragd: see cragd --help",
		      option->word);
}

/* Takes "--name=value" or "--name value" from the front of `*words`. */
static bool
take_option(struct settings *settings, char *const **words, struct option *option)
{
	const char *word = *(*words)++, *next = **words, *equals = strchr(word, '=');
	size_t dashes = strspn(word, "-");

	*option = (struct option){.word = word, .value = equals ? equals + 1 : NULL};
	snprintf(option->name, sizeof(option->name), "%.*s", (int)strcspn(word + dashes, "="),
		 word + dashes);
	for (const struct setting *setting = setting_table; setting->name; setting++)
		if (!(setting->flags & SETTING_OF_SERVICE) && !strcmp(option->name, setting->name))
			option->setting = setting;
	if (!strcmp(word, "--check-config"))
		return true;
	if (dashes != 2 || (!option->setting && strcmp(option->name, "config") != 0))
		return refuse_option(settings, option);
	if (!equals && next && *next != '-')
		option->value = *(*words)++;
	else if (!equals && option->setting && (option->setting->flags & SETTING_SWITCH))
		option->value = "on";
	return (option->value && *option->value) ||
	       refuse(settings, "--%s needs a value: see cragd --help", option->name);
}

static bool
read_file(struct settings *settings, const char *usual, struct command *command)
{
	const char *path = command->file ?: usual;
	FILE *file = fopen(path, "re");

	if (!file)
		return (errno == ENOENT && !command->file) ||
		       refuse(settings,
			      "cannot open %.200s (%s): name a readable file with --config", path,
			      strerror(errno));

	bool done = settings_read(settings, file, path);

	fclose(file);
	command->file = path;
	return done;
}

bool
settings_load(struct settings *settings, char *const *options, const char *usual,
	      struct command *command)
{
	return settings_load_with(settings, options, usual, command, crag_log);
}

bool
settings_load_with(struct settings *settings, char *const *options, const char *usual,
		   struct command *command, settings_warning *warn)
{
	struct option option;
	bool seen[MAX_SETTINGS] = {0};
	char cure[WHY_MAX];

	settings_init(settings);
	settings->warn = warn;
	*command = (struct command){0};
	for (char *const *words = options; *words;) {
		if (!take_option(settings, &words, &option))
			return false;
		if (option.setting)
			continue;
		if (option.value)
			command->file = option.value;
		else
			command->check_only = true;
	}
	if (!read_file(settings, usual, command))
		return false;
	while (*options && take_option(settings, &options, &option)) {
		if (!option.setting)
			continue;
		settings->replaces = !seen[option.setting - setting_table];
		seen[option.setting - setting_table] = true;
		settings->lines[option.setting - setting_table] = 0;
		if (option.setting->parse(settings, option.value))
			continue;
		memcpy(cure, settings->why, sizeof(cure));
		return refuse(settings, "--%s \"%.60s\": %.290s", option.name, option.value, cure);
	}
	return true;
}
