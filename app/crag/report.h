/* SPDX-License-Identifier: BSD-3-Clause */
/* Fetching one of the daemon's JSON reports and printing from it. Main thread only. */
#pragma once

#include <jansson.h>

#include "abi/control.h"

/* Returns NULL, after saying why, on failure. A device beyond the last fails without a word. */
json_t *report_fetch(enum crag_op op, unsigned int number);
/* The same by name; NULL names the first. */
json_t *report_fetch_named(enum crag_op op, const char *name);
void report_print_json(const json_t *root);

/* A member of an object; 0 or "-" if a daemon of another release lacks it. */
json_int_t report_integer(const json_t *object, const char *key);
const char *report_string(const json_t *object, const char *key);

/*
 * Prints `format` with each {key} replaced by that member of `object`, or by "-" if it is null or
 * absent. Only printable ASCII comes out as it is, so a client's name cannot drive the terminal.
 */
void report_print(const json_t *object, const char *format);

/* Prints a string from the report in the same safe way. Returns the number of columns. */
int report_print_text(const char *text);
