/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of `crag check` share. They only read, and only sysfs and procfs. */
#pragma once

#include <glob.h>
#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

#include "abi/limits.h"

#define CHECK_PRINTF(at) __attribute__((format(printf, (at), (at) + 1)))
#define CHECK_TEXT 4096
#define NO_NODE (-1)

struct check_port {
	char name[64];
	bool is_pci;
	bool is_shared;
	char interface[16]; /* that is shared, or that a virtual device sits on, or empty */
	int node;
	/* It has DPDK pin memory, and it has DPDK use physical addresses. */
	bool pins, is_unprotected;
};

/* The settings that cragd would run with, and what the checks have found so far. */
struct check {
	const char *root; /* in front of every path */
	const char *file; /* of the settings */
	struct check_port ports[CRAG_MAX_DEVICES];
	unsigned int port_count;
	bool bond;
	cpu_set_t cores; /* empty for the default */
	bool yields_cpu; /* idle engines give their cores up */
	bool no_hugepages;
	uint64_t hugepages; /* bytes, or 0 for the default */
	unsigned int mtu;   /* or 0 */
	unsigned int warnings, failures;
};

enum verdict {
	FINE,
	WARN, /* it works, but slowly or at a risk */
	FAIL, /* cragd will not start, or will be of no use */
};

/* check.c. Every finding that is not FINE is followed by a cure. */
CHECK_PRINTF(4)
void finding(struct check *check, enum verdict verdict, const char *subject, const char *format,
	     ...);
CHECK_PRINTF(1) void cure(const char *format, ...);
/* `remark` is empty, or a shell comment. */
void cure_by_setting(const struct check *check, const char *key, const char *value,
		     const char *remark);
void cure_by_kernel_option(const char *name, const char *options);

/* check_files.c. Paths are below the root. A file that cannot be read is empty, or gives -1. */
CHECK_PRINTF(3)
char *file_text(const struct check *check, char text[CHECK_TEXT], const char *format, ...);
CHECK_PRINTF(2) long long file_number(const struct check *check, const char *format, ...);
CHECK_PRINTF(2) bool file_exists(const struct check *check, const char *format, ...);
/* The caller frees the result with globfree. */
CHECK_PRINTF(2) glob_t files_like(const struct check *check, const char *format, ...);
/* What follows `start` in the first line that begins with it, or NULL. */
const char *file_line(const struct check *check, const char *path, const char *start,
		      char text[CHECK_TEXT]);
/* As in "2-5,8". */
cpu_set_t parse_cpus(const char *list);
char *format_cpus(const cpu_set_t *cpus, char text[CHECK_TEXT]);

/* check_port.c. It fills in what the others need to know of the port. */
void check_port(struct check *check, struct check_port *port);
bool check_shares_all(const struct check *check);
void check_arp(struct check *check);
void check_mtu(struct check *check);

/* check_host.c */
void check_hugepages(struct check *check);
void check_cores(struct check *check);
void check_rights(struct check *check);
