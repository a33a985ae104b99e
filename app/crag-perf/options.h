/* SPDX-License-Identifier: BSD-3-Clause */
/* crag-perf's command line. */
#pragma once

#include <pwd.h>

#include "daemon/config/settings.h"
#include "test.h"

#define PERF_EXIT_USAGE 2
#define PERF_ANY_GID UINT32_MAX

struct perf_options {
	struct perf_plan plan;
	/* With none of these three, both ends are on one device. */
	bool pair;
	bool server;
	const char *client; /* the server's address */
	bool attach;
	bool once;
	bool interactive;
	bool json;
	const char *cmdline_file;
	const char *device;
	uint32_t tcp_port;
	uint32_t gid;
	uid_t user;	     /* or -1 */
	double stats_period; /* or 0 */
	double loss;	     /* percent */
	const char *impair;  /* net_impair's arguments, or NULL */
	uint32_t seed;	     /* of the first end's net_impair */
	int eal_count;
	char **eal;
	struct settings daemon;
};

/* Ends the process at --help, at --version and at a mistake. */
void perf_options_read(struct perf_options *options, int argc, char **argv);
