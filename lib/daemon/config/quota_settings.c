/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings that keep one user from harming the others. */
#include <ctype.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdlib.h>

#include "daemon/config/values.h"

#define BLANKS " \t"
#define MAX_ITEM 320

static char *
trim(char *text)
{
	size_t length = strlen(text += strspn(text, BLANKS));

	while (length && strchr(BLANKS, text[length - 1]))
		text[--length] = '\0';
	return text;
}

static bool
read_user(struct settings *settings, const char *name, uid_t *uid)
{
	const struct passwd *user = getpwnam(name);
	unsigned int number = 0;
	const char *end = user ? NULL : scan_number(name, 0, CRAG_EVERY_USER - 1, &number);

	*uid = user ? user->pw_uid : number;
	return user || (end && !*end) ||
	       refuse(settings, "there is no user %.40s; give a login name or a user id", name);
}

static bool
read_name(struct settings *settings, char *name, enum crag_quota *quota)
{
	int length = snprintf(settings->why, WHY_MAX, "there is no quota %.30s; give one of", name);

	for (char *at = name; *at; at++)
		*at = *at == '_' ? '-' : tolower((unsigned char)*at);
	for (*quota = 0; *quota < CRAG_QUOTA_END; ++*quota) {
		const char *known = crag_quota_types[*quota].name;

		if (known && !strcmp(name, known))
			return true;
		if (known && length < WHY_MAX)
			length += snprintf(settings->why + length, WHY_MAX - length, " %s", known);
	}
	return false;
}

static bool
read_limit(struct settings *settings, const char *text, struct crag_quota_rule *rule)
{
	unsigned int number;

	rule->limit = CRAG_UNLIMITED;
	if (!strcasecmp(text, "unlimited"))
		return true;
	if (crag_quota_types[rule->quota].in_bytes)
		return read_size(settings, text, 0, UINT64_MAX, &rule->limit);
	if (!read_number(settings, text, 0, INT32_MAX, &number))
		return false;
	rule->limit = number;
	return true;
}

/* [USER:]NAME=LIMIT */
static bool
parse_rule(struct settings *settings, char *item)
{
	struct crag_quota_rule rule = {.uid = CRAG_EVERY_USER};
	char *name = strsep(&item, "="), *colon = strchr(name, ':');

	if (!item)
		return refuse(settings, "give [USER:]NAME=LIMIT, as in qps=1000, ring-memory=2G");
	if (colon) {
		*colon = '\0';
		if (!read_user(settings, trim(name), &rule.uid))
			return false;
		name = colon + 1;
	}
	return read_name(settings, trim(name), &rule.quota) &&
	       read_limit(settings, trim(item), &rule) &&
	       (crag_quotas_set(&settings->config.quotas, rule) ||
		refuse(settings, "set at most %d quotas", CRAG_MAX_QUOTA_RULES));
}

static bool
parse_quota(struct settings *settings, const char *text)
{
	char item[MAX_ITEM];

	for (size_t length; (length = strcspn(text += strspn(text, SEPARATORS), ","));
	     text += length) {
		if (length >= sizeof(item) ||
		    memchr(text, '=', length) != memrchr(text, '=', length))
			return refuse(settings, "put commas between the quotas");
		snprintf(item, sizeof(item), "%.*s", (int)length, text);
		if (!parse_rule(settings, item))
			return false;
	}
	return true;
}

/* A line for each. */
static void
show_quota(SHOW)
{
	for (unsigned int i = 0; i < config->quotas.count; i++) {
		const struct crag_quota_rule *rule = &config->quotas.rules[i];
		const struct crag_quota_type *type = &crag_quota_types[rule->quota];

		fputs(i ? "\n" : "", out);
		if (rule->uid != CRAG_EVERY_USER)
			fprintf(out, "%u:", rule->uid);
		fprintf(out, "%s=", type->name);
		if (rule->limit == CRAG_UNLIMITED)
			fputs("unlimited", out);
		else if (type->in_bytes)
			write_size(rule->limit, out);
		else
			fprintf(out, "%" PRIu64, rule->limit);
	}
}

const struct setting quota_settings[] = {
	{"quota", SETTING_REPEATS, parse_quota, show_quota, "NAME=LIMIT",
	 "limits for one user, as in qps=1000,alice:ring-memory=2G", RELOADS(quotas)},
	{0},
};
