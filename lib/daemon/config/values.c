/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/config/values.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define MAX_DSCP 63
#define DSCP_EF 46
#define SIZE_TEXT 24

static const char units[] = "KMGT";

const char *
scan_number(const char *text, unsigned int least, unsigned int most, unsigned int *number)
{
	char *end;
	unsigned long value = strtoul(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);

	*number = value;
	return isdigit((unsigned char)*text) && value >= least && value <= most ? end : NULL;
}

const char *
scan_range(const char *text, unsigned int least, unsigned int most, unsigned int *first,
	   unsigned int *last)
{
	text = scan_number(text, least, most, first);
	*last = *first;
	if (text && *(text += strspn(text, " \t")) == '-')
		text = scan_number(text + 1 + strspn(text + 1, " \t"), *first, most, last);
	return text;
}

bool
read_number(struct settings *settings, const char *text, unsigned int least, unsigned int most,
	    unsigned int *number)
{
	const char *end = scan_number(text, least, most, number);

	return (end && !*end) || refuse(settings, "give a whole number from %u to %u", least, most);
}

bool
read_byte(struct settings *settings, const char *text, uint8_t least, uint8_t most, uint8_t *byte)
{
	unsigned int number;

	if (!read_number(settings, text, least, most, &number))
		return false;
	*byte = number;
	return true;
}

bool
read_switch(struct settings *settings, const char *text, bool *on)
{
	static const char *const words[] = {"off",  "on", "no", "yes",	    "false",
					    "true", "0",  "1",	"disabled", "enabled"};

	for (size_t i = 0; i < RTE_DIM(words); i++) {
		*on = i % 2;
		if (!strcasecmp(text, words[i]))
			return true;
	}
	return refuse(settings, "give on or off");
}

bool
read_dscp(struct settings *settings, const char *text, uint8_t *dscp)
{
	size_t length = strlen(text);

	if (!strcasecmp(text, "ef"))
		*dscp = DSCP_EF;
	else if (length == 3 && !strncasecmp(text, "cs", 2) && strchr("01234567", text[2]))
		*dscp = (text[2] - '0') * 8;
	else if (length == 4 && !strncasecmp(text, "af", 2) && strchr("1234", text[2]) &&
		 strchr("123", text[3]))
		*dscp = (text[2] - '0') * 8 + (text[3] - '0') * 2;
	else if (!read_byte(settings, text, 0, MAX_DSCP, dscp))
		return refuse(settings,
			      "give a DSCP from 0 to %d (a ToS byte divided by 4), or a name such "
			      "as AF31",
			      MAX_DSCP);
	return true;
}

static char *
format_size(uint64_t bytes, char text[SIZE_TEXT])
{
	int unit = 0;

	for (; bytes && !(bytes % 1024) && units[unit]; unit++)
		bytes /= 1024;
	snprintf(text, SIZE_TEXT, "%" PRIu64 "%.*s", bytes, !!unit, unit ? units + unit - 1 : "");
	return text;
}

static bool
scan_size(const char *text, uint64_t *bytes)
{
	const char *unit;
	uint64_t fraction = 0, scale = 1;
	unsigned int shift = 0;
	char *end;

	errno = 0;
	*bytes = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || errno)
		return false;
	/* "1.000M" is a thousand to some, so a third decimal is refused. */
	if (*end == '.')
		for (end++; isdigit((unsigned char)*end) && scale < 100; scale *= 10)
			fraction = fraction * 10 + (*end++ - '0');
	end += strspn(end, " \t");
	if (*end && (unit = strchr(units, toupper((unsigned char)*end)))) {
		shift = 10 * (unit - units + 1);
		end += 1 + (tolower((unsigned char)end[1]) == 'i');
	}
	end += tolower((unsigned char)*end) == 'b';
	if (*end || *bytes > UINT64_MAX >> shift || (fraction && !shift))
		return false;
	*bytes = (*bytes << shift) + (fraction << shift) / scale;
	return true;
}

bool
read_size(struct settings *settings, const char *text, uint64_t least, uint64_t most,
	  uint64_t *bytes)
{
	char from[SIZE_TEXT], to[SIZE_TEXT];

	if (scan_size(text, bytes) && *bytes >= least && *bytes <= most)
		return true;
	if (most == UINT64_MAX)
		return refuse(settings, "give a size of at least %s, written like 512M or 2GiB",
			      format_size(least, from));
	return refuse(settings, "give a size from %s to %s, written like 512M or 2GiB",
		      format_size(least, from), format_size(most, to));
}

void
write_size(uint64_t bytes, FILE *out)
{
	char text[SIZE_TEXT];

	fputs(format_size(bytes, text), out);
}

void
write_quoted(const char *text, FILE *out)
{
	char quote = strchr(text, '"') ? '\'' : '"';

	fprintf(out, "%c%s%c", quote, text, quote);
}
