/* SPDX-License-Identifier: BSD-3-Clause */
#include "options.h"

#include <ctype.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"

#define MAX_OPTIONS 12
/* What getopt_long returns for the first row, if it has no letter. */
#define FIRST_CODE 256

static int
take_number(const struct option_row *row, const char *text)
{
	char *end;
	double value = strtod(text, &end);
	bool valid = (isdigit((unsigned char)*text) || *text == '.') && !*end &&
		     value >= row->least && value <= row->most;

	if (valid && row->seconds)
		*row->seconds = value;
	else if (valid && value == (double)(unsigned long)value)
		*row->number = (unsigned long)value;
	else
		return usage_error("--%s takes %s from %.10g to %.10g, not '%s'", row->name,
				   row->seconds ? "seconds" : "a whole number", row->least,
				   row->most, text);
	return 0;
}

static int
take(const struct option_row *row, const char *value)
{
	if (row->flag)
		*row->flag = true;
	else if (row->text)
		*row->text = value;
	else
		return take_number(row, value);
	return 0;
}

int
options_parse(int argc, char **argv, const struct option_row *rows, const char **operand)
{
	struct option longs[MAX_OPTIONS + 1] = {0};
	/* Operands come in their place, so argv[at] is always the word at fault. */
	char shorts[2 * MAX_OPTIONS + 3] = "-:", *end = shorts + strlen(shorts);
	int count, code, err = 0;

	for (count = 0; count < MAX_OPTIONS && rows[count].name; count++) {
		const struct option_row *row = &rows[count];

		longs[count] = (struct option){row->name, !row->flag, NULL,
					       row->letter ?: FIRST_CODE + count};
		if (row->letter)
			*end++ = row->letter;
		if (row->letter && !row->flag)
			*end++ = ':';
	}
	for (int at = 1; !err && (code = getopt_long(argc, argv, shorts, longs, NULL)) != -1;
	     at = optind) {
		int i = 0;

		while (i < count && longs[i].val != code)
			i++;
		if (i < count)
			err = take(&rows[i], optarg);
		else if (code == ':')
			err = usage_error("%s needs a value", argv[at]);
		else if (code == 1 && operand && !*operand)
			*operand = optarg;
		else
			err = usage_error("%s does not take '%s'", argv[0], argv[at]);
	}
	if (!err && optind < argc && operand && !*operand)
		*operand = argv[optind++];
	if (!err && optind < argc)
		return usage_error("%s does not take '%s'", argv[0], argv[optind]);
	return err;
}

int
options_parse_device(int argc, char **argv, const struct option_row *rows, const char **device)
{
	int err = options_parse(argc, argv, rows, device);

	if (!err && *device && strncmp(*device, "crag", strlen("crag")) != 0)
		return usage_error("%s does not take '%s'", argv[0], *device);
	return err;
}
