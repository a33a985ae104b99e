/* SPDX-License-Identifier: BSD-3-Clause */
/* Fetching one of the daemon's JSON reports and printing from it. Main thread only. */
#pragma once

#include <jansson.h>

#include "abi/control.h"

struct report {
	enum crag_op op;
	void (*print)(json_t *root);
	int (*judge)(json_t *root); /* gives the exit status; optional */
};

/* Returns NULL, after saying why, on failure. A device beyond the last fails without a word. */
json_t *report_fetch(enum crag_op op, unsigned int device);
void report_print_json(const json_t *root);

/* The whole of a command that takes only --json and a device. Returns the exit status. */
int report_command(const struct report *report, int argc, char **argv);

/*
 * Prints `format` with each {key} replaced by that member of `object`, or by "-" if it is null or
 * absent. Only printable ASCII comes out as it is, so a client's name cannot drive the terminal.
 */
void report_print(const json_t *object, const char *format);

/* Prints a string from the report in the same safe way. Returns the number of columns. */
int report_print_text(const char *text);
