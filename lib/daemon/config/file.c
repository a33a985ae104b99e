/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reads the configuration file. A line is blank, a [heading], or a key and a value that the first
 * "=" or ":" divides. Outside quotes, "#" and ";" begin a comment. No value spans two lines.
 */
#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <net/if.h>
#include <stdlib.h>

#include "daemon/config/settings.h"

#define MAX_FILE (256 << 10)
#define BLANKS " \t"
#define SPACES BLANKS "\f\v"

struct reader {
	struct settings *settings;
	const char *name;
	unsigned int line;
	/* The line of each section's heading and of each of its keys. Section 0 is [global]. */
	unsigned int opened[CRAG_QOS_CLASSES + 1];
	unsigned int set[CRAG_QOS_CLASSES + 1][MAX_SETTINGS];
};

struct comment {
	char sign; /* 0 if the line has none */
	bool follows_blank;
	char *text;
};

/* Replaces UTF-16, which is what Windows calls Unicode, by UTF-8. `text` has room for MAX_FILE. */
static bool
convert_utf16(char *text, size_t *length)
{
	char *copy = malloc(*length), *from = copy, *to = text;
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	bool opened = (intptr_t)converter != -1, done = false;
	size_t room = MAX_FILE;

	if (copy && opened) {
		memcpy(copy, text, *length);
		done = iconv(converter, &from, length, &to, &room) != (size_t)-1;
	}
	if (opened)
		iconv_close(converter);
	free(copy);
	*length = to - text;
	return done;
}

/* Undoes what editors and web pages do to line ends, spaces, dashes and quotes. */
static void
normalise(char *text)
{
	static const char *const swaps[][2] = {
		{"\r\n", "\n"},	  {"\r", "\n"},	    {"\ufeff", ""},  {"\u200b", ""},
		{"\u00a0", " "},  {"\u202f", " "},  {"\u2013", "-"}, {"\u2011", "-"},
		{"\u201c", "\""}, {"\u201d", "\""}, {"\u2018", "'"}, {"\u2019", "'"},
		{"\x1a", ""},
	};
	const size_t count = sizeof(swaps) / sizeof(*swaps);
	char *to = text;

	while (*text) {
		size_t i = 0;

		while (i < count && strncmp(text, swaps[i][0], strlen(swaps[i][0])) != 0)
			i++;
		if (i == count) {
			*to++ = *text++;
		} else {
			to = mempcpy(to, swaps[i][1], strlen(swaps[i][1]));
			text += strlen(swaps[i][0]);
		}
	}
	*to = '\0';
}

static bool
read_text(struct settings *settings, FILE *file, char *text)
{
	size_t length = fread(text, 1, MAX_FILE, file);

	if (ferror(file))
		return refuse(settings, "cannot read it (%s): name a configuration file",
			      strerror(errno));
	if (length == MAX_FILE)
		return refuse(settings, "the file is too large: name a configuration file");

	bool is_utf16 =
		length >= 2 && (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2));

	if ((is_utf16 && !convert_utf16(text, &length)) || memchr(text, '\0', length))
		return refuse(settings, "it is not plain text: save it as UTF-8");
	text[length] = '\0';
	normalise(text);
	return true;
}

static char *
trim(char *text, const char *padding)
{
	size_t length = strlen(text += strspn(text, padding));

	while (length && strchr(padding, text[length - 1]))
		text[--length] = '\0';
	return text;
}

static char *
unquote(char *text)
{
	size_t length = strlen(text = trim(text, BLANKS));

	if (length < 2 || !strchr("\"'", text[0]) || text[length - 1] != text[0])
		return text;
	text[length - 1] = '\0';
	return trim(text + 1, BLANKS);
}

/* Quotes may be around a whole value, or around its parts. */
static char *
drop_quotes(char *text)
{
	char quote = 0, *to = text;

	for (const char *from = text; *from; from++) {
		if (quote ? *from != quote : !strchr("\"'", *from))
			*to++ = *from;
		else
			quote = quote ? '\0' : *from;
	}
	*to = '\0';
	return trim(text, BLANKS);
}

/* Names ignore letter case, and take "_" and " " for "-". */
static char *
fold(char *name)
{
	for (char *at = name = unquote(name); *at; at++)
		*at = strchr("_ ", *at) ? '-' : tolower((unsigned char)*at);
	return name;
}

static bool
cut_comment(struct settings *settings, char *line, struct comment *comment)
{
	const char *start = line;
	char quote = 0;

	for (; *line && (quote || !strchr("#;", *line)); line++) {
		if (*line == quote)
			quote = 0;
		else if (!quote && strchr("\"'", *line))
			quote = *line;
	}
	*comment =
		(struct comment){*line, line > start && strchr(SPACES, line[-1]), line + !!*line};
	*line = '\0';
	return !quote || refuse(settings, "a quote is not closed: add the second %c", quote);
}

static bool
open_service(struct reader *reader, const char *name)
{
	struct settings *settings = reader->settings;

	if (!*name || strlen(name) >= CRAG_QOS_NAME_MAX ||
	    name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-.")])
		return refuse(
			settings,
			"give the service a name of at most %d letters, digits and dashes, as "
			"in [service nvme-of]",
			CRAG_QOS_NAME_MAX - 1);
	settings->class = crag_qos_define(&settings->config.qos, name);
	if (!settings->class)
		return refuse(settings,
			      "there is room for %d services, the built-in ones included: give one "
			      "service several ports",
			      CRAG_QOS_CLASSES);
	reader->opened[settings->class->number] = reader->line;
	return true;
}

static bool
open_section(struct reader *reader, char *line)
{
	struct settings *settings = reader->settings;
	char *end = strchr(line, ']');

	if (!end || end[1])
		return refuse(settings, "a heading is a line of its own that ends with ]");
	*end = '\0';

	char *name = trim(line + 1, BLANKS), *kind = fold(strsep(&name, BLANKS ":."));

	settings->class = NULL;
	if (!strcmp(kind, "service"))
		return open_service(reader, name ? fold(name) : "");
	return (!strcmp(kind, "global") && !name) ||
	       refuse(settings,
		      "there is no section [%.40s%s%.40s]: write [global] or [service NAME]", kind,
		      name ? " " : "", name ? name : "");
}

static bool
refuse_key(struct settings *settings, const char *key)
{
	bool of_service = settings->class;
	const struct setting *like = setting_like(key, of_service);
	const struct setting *elsewhere = setting_like(key, !of_service);

	/* "port" is a global key, and in a service a slip for "ports". */
	if (like &&
	    (!of_service || !setting_named(key, false) || strstr(like->name, key) == like->name))
		return refuse(settings, "there is no key \"%.40s\" here: did you mean \"%s\"?", key,
			      like->name);
	if (elsewhere)
		return refuse(settings, "there is no key \"%.40s\" here: put \"%s\" %s", key,
			      elsewhere->name,
			      of_service ? "above the first section, or under [global]"
					 : "under a heading [service NAME]");
	return refuse(settings, "there is no key \"%.40s\": remove it, or see crag.conf(5)", key);
}

static bool
apply(struct reader *reader, const char *key, const char *value)
{
	struct settings *settings = reader->settings;
	const struct setting *setting = setting_named(key, settings->class);
	char cure[WHY_MAX];

	if (!setting)
		return refuse_key(settings, key);

	unsigned int *set = &reader->set[settings->class ? settings->class->number : 0]
					[setting - setting_table];

	if (*set && !(setting->flags & SETTING_REPEATS))
		return refuse(settings, "%s is already set on line %u: keep one of the two", key,
			      *set);
	*set = reader->line;
	if (!*value)
		return refuse(settings, "%s has no value: give one, or remove the line", key);
	if (strchr(value, '"') && strchr(value, '\''))
		return refuse(settings, "%s has both kinds of quote inside it: keep one kind", key);
	if (setting->parse(settings, value))
		return true;
	memcpy(cure, settings->why, sizeof(cure));
	return refuse(settings, "%s \"%.60s\": %.300s", key, value, cure);
}

/* Whether the setting would take `more` as further items of its list. It changes nothing. */
static bool
takes_more(const struct settings *settings, const struct setting *setting, const char *value,
	   const char *more)
{
	struct settings *trial = malloc(sizeof(*trial));
	char *list;
	bool takes = false;

	if (trial && asprintf(&list, "%s,%s", value, more) >= 0) {
		*trial = *settings;
		trial->replaces = true;
		if (settings->class)
			trial->class =
				&trial->config.qos
					 .classes[settings->class - settings->config.qos.classes];
		takes = setting->parse(trial, list);
		/* Almost any word could be the name of an interface. */
		if (!strcmp(setting->name, "port") && trial->config.interface_count)
			takes &= !!if_nametoindex(
				trial->config.interfaces[trial->config.interface_count - 1].name);
		free(list);
	}
	free(trial);
	return takes;
}

/*
 * Warns of a comment that looks like a part of the line. It cannot be refused or read, because a
 * file keeps its meaning in every release. `setting` is NULL for a heading.
 */
static void
check_comment(const struct reader *reader, const struct comment *comment,
	      const struct setting *setting, const char *value)
{
	const struct settings *settings = reader->settings;
	bool splits_word = setting && !comment->follows_blank && !strchr(SPACES, *comment->text);
	char *text = comment->text;

	text[strcspn(text, "#")] = '\0';
	if (!settings->warn || !*(text = trim(text, SPACES ";")))
		return;

	char *first = strndup(text, strcspn(text, ";"));
	/* A setting that takes any text, such as a path, has no list. */
	bool continues =
		comment->sign == ';' &&
		(strchr(text, '=') ||
		 (setting && first && takes_more(settings, setting, value, drop_quotes(first)) &&
		  !takes_more(settings, setting, value, "?")));

	free(first);
	if (splits_word || continues)
		settings->warn(
			"%.150s:%u: \"%.60s\" is ignored, because %c begins a comment: put "
			"commas in a list, each setting on its own line, and quotes around a "
			"value with %c; or write \" # \" before a comment",
			reader->name, reader->line, text, comment->sign, comment->sign);
}

static bool
parse_line(struct reader *reader, char *line)
{
	struct comment comment;

	if (!cut_comment(reader->settings, line, &comment))
		return false;

	char *value = trim(line, SPACES);

	if (!*value)
		return true;
	if (*value == '[') {
		check_comment(reader, &comment, NULL, NULL);
		return open_section(reader, value);
	}

	char *key = strsep(&value, "=:");

	if (!value)
		return refuse(
			reader->settings,
			"\"%.60s\" is not a setting: write KEY = VALUE, or # before a comment",
			key);
	key = fold(trim(key, SPACES));
	value = drop_quotes(trim(value, SPACES));
	if (!apply(reader, key, value))
		return false;
	check_comment(reader, &comment, setting_named(key, reader->settings->class), value);
	return true;
}

/* A class that can never match is most likely a built-in one whose name was misspelt. */
static bool
check_services(struct reader *reader)
{
	const struct crag_qos *qos = &reader->settings->config.qos;
	size_t ports = setting_named("ports", true) - setting_table;

	for (const struct crag_qos_class *class = qos->classes; class < qos->classes + qos->count;
	     class ++) {
		reader->line = reader->opened[class->number];
		if (!class->range_count && !reader->set[class->number][ports])
			return refuse(
				reader->settings,
				"service %.32s has no ports: add \"ports = NUMBER\", or name a "
				"built-in one, %.32s or %.32s",
				class->name, qos->classes[0].name, qos->classes[1].name);
	}
	return true;
}

static bool
parse(struct reader *reader, char *text)
{
	while (text) {
		reader->settings->line = ++reader->line;
		if (!parse_line(reader, strsep(&text, "\n")))
			return false;
	}
	return check_services(reader);
}

bool
settings_read(struct settings *settings, FILE *file, const char *name)
{
	char *text = malloc(MAX_FILE + 1), place[16] = "", why[WHY_MAX];
	struct reader reader = {.settings = settings, .name = name};
	bool done = text ? read_text(settings, file, text) && parse(&reader, text)
			 : refuse(settings, "out of memory");

	free(text);
	settings->class = NULL;
	settings->line = 0;
	memcpy(settings->lines, reader.set[0], sizeof(settings->lines));
	if (done)
		return true;
	if (reader.line)
		snprintf(place, sizeof(place), ":%u", reader.line);
	memcpy(why, settings->why, sizeof(why));
	return refuse(settings, "%.150s%s: %.380s", name, place, why);
}
