/* SPDX-License-Identifier: BSD-3-Clause */
/* The kinds of value that settings share. A read_ function that fails leaves the cure in `why`. */
#pragma once

#include <rte_common.h>

#include "daemon/config/settings.h"

/* Between the items of a list. */
#define SEPARATORS ", \t"

/* The parameters of every `show`. */
#define SHOW                                                                                       \
	const struct crag_config *config __rte_unused,                                             \
		const struct crag_qos_class *class __rte_unused, FILE *out

/* Decimal, with leading zeros too, or hexadecimal after "0x". Returns where it ends, or NULL. */
const char *scan_number(const char *text, unsigned int least, unsigned int most,
			unsigned int *number);
/* "7", or "7-9" with blanks or without. */
const char *scan_range(const char *text, unsigned int least, unsigned int most, unsigned int *first,
		       unsigned int *last);

bool read_number(struct settings *settings, const char *text, unsigned int least, unsigned int most,
		 unsigned int *number);
bool read_byte(struct settings *settings, const char *text, uint8_t least, uint8_t most,
	       uint8_t *byte);
bool read_switch(struct settings *settings, const char *text, bool *on);
bool read_dscp(struct settings *settings, const char *text, uint8_t *dscp);

/* Bytes, or "2G", "2 GiB", "2gb", "1.5G". K, M, G and T are powers of 1024 however they are spelt.
 */
bool read_size(struct settings *settings, const char *text, uint64_t least, uint64_t most,
	       uint64_t *bytes);
/* In the largest unit that holds it exactly. */
void write_size(uint64_t bytes, FILE *out);
/* In quotes of a kind that it does not hold. */
void write_quoted(const char *text, FILE *out);
