/* SPDX-License-Identifier: BSD-3-Clause */
/* What crag top shows: the rates between two snapshots, as rows of four tables. Main thread only.
 */
#pragma once

#include "snapshot.h"

/* More rows than this are left out of a table, the least busy first. */
#define RATES_MAX_ROWS 1000

enum rate {
	TX_BITS,
	RX_BITS,
	TX_PACKETS,
	RX_PACKETS,
	RATE_END
};
enum subject {
	PORTS,
	ENGINES,
	CLIENTS,
	QPS,
	SUBJECT_END
};

/* The texts are printable ASCII. */
struct rates {
	struct rate_table {
		size_t total;
		size_t count;
		struct rate_row {
			char name[32];
			double rate[RATE_END]; /* a second */
			char details[128];
		} rows[RATES_MAX_ROWS];
	} tables[SUBJECT_END];
	char trouble[256]; /* the counters of errors and drops that rose */
};

void rates_compute(struct rates *rates, const struct snapshot *before, const struct snapshot *now,
		   bool by_packets);

#define RATE_TEXT_SIZE 16

/* Three digits and a prefix, such as 12.3M. Returns `text`. */
const char *rate_format(double rate, char text[RATE_TEXT_SIZE]);
