/* SPDX-License-Identifier: BSD-3-Clause */
/* cragd's settings. One table serves the configuration file and the command line. */
#pragma once

#include <sched.h>
#include <stdio.h>

#include "abi/limits.h"
#include "abi/socket.h"
#include "daemon/config/config.h"

#define DEFAULT_CONFIG_FILE "/etc/crag/crag.conf"
#define MAX_SETTINGS 64
#define WHY_MAX 560
#define HOST_DEVICE_MAX 256

struct host_port {
	bool is_pci;
	char device[HOST_DEVICE_MAX]; /* with its driver's arguments, as DPDK takes it */
};

/* What becomes EAL options. Zeroes leave the choice to crag_eal_init. */
struct host_settings {
	struct host_port ports[CRAG_MAX_DEVICES];
	unsigned int port_count;
	cpu_set_t cores;
	bool no_hugepages;
	uint64_t hugepages; /* bytes */
};

typedef void settings_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));

struct settings {
	struct crag_config config;
	struct host_settings host;
	/* Set for the first option of a setting that repeats, which drops what the file gave. */
	bool replaces;
	unsigned int line;		  /* of the file, while that is being read; else 0 */
	unsigned int lines[MAX_SETTINGS]; /* that gave each global key its value, or 0 */
	char socket[CRAG_SOCKET_PATH_MAX];
	/* The class that keys of a service apply to, and whether it was given a priority. */
	struct crag_qos_class *class;
	bool has_priority[CRAG_QOS_CLASSES];
	/* Unless it is NULL, it hears of lines that are valid but probably mean something else. */
	settings_warning *warn;
	char why[WHY_MAX]; /* what was refused, and the cure */
};

enum setting_flags {
	SETTING_OF_SERVICE = 1 << 0, /* belongs in a [service] section, and is not an option */
	SETTING_SWITCH = 1 << 1,     /* as an option, it needs no value */
	SETTING_REPEATS = 1 << 2,
};

/* What a reload does with a setting. Every row must say, with one of the macros below. */
struct setting_reload {
	enum {
		RELOAD_UNSTATED,
		RELOAD_IN_PLACE,
		RELOAD_BY_RESTART,
		RELOAD_NOTHING
	} way;
	size_t from, to; /* the bytes of struct crag_config that it replaces */
};

/* The members from `first` to `last` hold the value. daemon/reload makes a device follow them. */
#define RELOADS_ALL(first, last)                                                                   \
	.reload.way = RELOAD_IN_PLACE, .reload.from = offsetof(struct crag_config, first),         \
	.reload.to = offsetof(struct crag_config, last) + sizeof(((struct crag_config *)0)->last)
#define RELOADS(member) RELOADS_ALL(member, member)
#define NEEDS_RESTART .reload.way = RELOAD_BY_RESTART
#define NO_EFFECT .reload.way = RELOAD_NOTHING

struct setting {
	const char *name;
	unsigned int flags;
	/* On failure, leaves the cure in `why`. */
	bool (*parse)(struct settings *settings, const char *text);
	/* Writes the value as `parse` reads it, or nothing. One that repeats may write several
	 * lines. NULL for a setting that is accepted and has no effect. */
	void (*show)(const struct crag_config *config, const struct crag_qos_class *class,
		     FILE *out);
	const char *argument, *help; /* for --help, with the default in brackets */
	struct setting_reload reload;
};

/* The settings of all the *_settings.c. Ends with an entry that has no name. */
extern struct setting setting_table[];

#define refuse(settings, ...) (snprintf((settings)->why, WHY_MAX, __VA_ARGS__), false)

void settings_init(struct settings *settings);
/* Writes them all as a configuration file. */
void settings_print(const struct settings *settings, FILE *out);
/* Writes a line for each that is an option. */
void settings_help(FILE *out);

/* The setting of that name and scope, or NULL. */
const struct setting *setting_named(const char *name, bool of_service);
/* The setting of that scope that `name` is most likely meant to be, or NULL. */
const struct setting *setting_like(const char *name, bool of_service);

/* file.c: `name` is for the message, which begins "name:line: ". */
bool settings_read(struct settings *settings, FILE *file, const char *name);

struct command {
	bool check_only;
	const char *file; /* the one that was read, or NULL */
};

/* options.c: reads the file that the options name, or else `usual` if it exists; then the options.
 */
bool settings_load(struct settings *settings, char *const *options, const char *usual,
		   struct command *command);
/* The same, for a caller that wants the warnings elsewhere than in the log. */
bool settings_load_with(struct settings *settings, char *const *options, const char *usual,
			struct command *command, settings_warning *warn);

/* changes.c: whether its value differs; for a key of a service, in any service. */
bool setting_differs(const struct setting *setting, const struct settings *a,
		     const struct settings *b);
/* Copies a setting that reloads in place, and leaves any other alone. */
void setting_copy(const struct setting *setting, struct crag_config *to,
		  const struct crag_config *from);
