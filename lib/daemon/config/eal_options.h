/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts DPDK on the ports, cores and memory that the settings name. For the main thread. */
#pragma once

#include "daemon/config/settings.h"

#define EAL_OPTIONS_MAX (CRAG_MAX_DEVICES + 4)

struct eal_options {
	int count;
	char *words[EAL_OPTIONS_MAX];
	char text[CRAG_MAX_DEVICES * (HOST_DEVICE_MAX + 16) + 4096];
};

/* An EAL option in `argv` for the ports, the cores or the memory replaces that setting. */
void eal_options_from(const struct host_settings *host, int argc, char **argv,
		      struct eal_options *options);

/* The settings that EAL options replace. */
struct eal_choices {
	bool ports, cores, memory;
};

struct eal_choices eal_choices_of(int argc, char **argv);
/* Gives those settings their defaults. Any thread may call this. */
void eal_drop_replaced(struct eal_choices choices, struct settings *settings);

/* As crag_eal_init, with those options after the caller's. It drops replaced ports. */
int eal_start(struct settings *settings, int argc, char **argv);
