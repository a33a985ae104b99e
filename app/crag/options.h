/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads a command's options from a table. Main thread only. */
#pragma once

#include <stdbool.h>

/* One of the four pointers is set. A table ends with an entry that has no name. */
struct option_row {
	const char *name;
	char letter; /* or 0 */
	bool *flag;
	const char **text;
	unsigned long *number; /* decimal, or hexadecimal after 0x */
	double *seconds;
	double least, most; /* of those two */
};

/* Takes at most one operand, and none if `operand` is NULL. Returns 0, or explains EXIT_USAGE. */
int options_parse(int argc, char **argv, const struct option_row *rows, const char **operand);

/* The same, where the operand can only be the name of a device. */
int options_parse_device(int argc, char **argv, const struct option_row *rows, const char **device);
