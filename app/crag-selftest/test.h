/* SPDX-License-Identifier: BSD-3-Clause */
/* The ways to run the test. Each prints its report, and returns the exit status. */
#pragma once

#include "connection.h"
#include "observer.h"

#define DEFAULT_PORT 18601

struct test {
	struct connection_options options;
	union crag_cm_address address; /* with the port: the peer's, or the one to listen on */
	bool has_address;
	double seconds; /* for each operation and size */
	struct device devices[CRAG_MAX_DEVICES];
	struct observer observers[CRAG_MAX_DEVICES]; /* one for each */
	unsigned int device_count;
};

/* Without an address, both ends are on the first device. */
int test_call(struct test *test);
int test_listen(struct test *test);
