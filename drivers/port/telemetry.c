/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps DPDK's telemetry off a NIC that is being reset. Its /ethdev commands call the driver on
 * threads of their own, and DPDK has no call to pause or remove a command. So this file stands in
 * for the calls by which DPDK's libraries register them, before main, and puts a guard around each.
 */
/* DPDK 24.11 still calls the commands with an argument experimental. */
#define ALLOW_EXPERIMENTAL_API

#include <dlfcn.h>
#include <pthread.h>
#include <rte_ethdev.h>
#include <rte_telemetry.h>
#include <rte_version.h>
#include <stdlib.h>

#include "port/private.h"

#define GUARDED_PREFIX "/ethdev/"
#define MAX_COMMANDS 128
#define NAME_SIZE 64

#define REPLACES_DPDKS __attribute__((visibility("default")))
#define DPDKS(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

/* Complete before the EAL starts the threads of telemetry. */
static struct command {
	char name[NAME_SIZE];
	telemetry_cb plain;
	int (*with_argument)(const char *, const char *, void *, struct rte_tel_data *);
	void *argument;
} commands[MAX_COMMANDS];
static unsigned int command_count;

/* Resets are its readers, so that no device waits for another's. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static bool is_offline[RTE_MAX_ETHPORTS];

void
crag_port_hold_telemetry(void)
{
	pthread_rwlock_rdlock(&lock);
}

void
crag_port_release_telemetry(struct crag_port *port)
{
	is_offline[port->id] = port->offline;
	PORT_FOREACH_NIC(nic, port)
		is_offline[nic->id] = nic->offline;
	pthread_rwlock_unlock(&lock);
}

static bool
names_offline_port(const char *parameters, int base)
{
	unsigned long id = parameters ? strtoul(parameters, NULL, base) : RTE_MAX_ETHPORTS;

	return id < RTE_MAX_ETHPORTS && is_offline[id];
}

static int
guard(const char *name, const char *parameters, struct rte_tel_data *reply)
{
	const struct command *command = commands;
	int err = -EBUSY;

	while (strcmp(command->name, name) != 0)
		command++;
	pthread_rwlock_wrlock(&lock);
	/* The commands differ in how they read the number. */
	if (!names_offline_port(parameters, 0) && !names_offline_port(parameters, 10))
		err = command->plain
			      ? command->plain(name, parameters, reply)
			      : command->with_argument(name, parameters, command->argument, reply);
	pthread_rwlock_unlock(&lock);
	return err;
}

static bool
needs_guard(const char *name)
{
	return !strncmp(name, GUARDED_PREFIX, strlen(GUARDED_PREFIX));
}

static int
register_guarded(const char *name, struct command command, const char *help)
{
	if (command_count == MAX_COMMANDS ||
	    snprintf(command.name, sizeof(command.name), "%s", name) >= NAME_SIZE)
		return -ENOSPC;
	commands[command_count++] = command;
	return DPDKS(rte_telemetry_register_cmd)(name, guard, help);
}

REPLACES_DPDKS int
rte_telemetry_register_cmd(const char *cmd, telemetry_cb fn, const char *help)
{
	return needs_guard(cmd) ? register_guarded(cmd, (struct command){.plain = fn}, help)
				: DPDKS(rte_telemetry_register_cmd)(cmd, fn, help);
}

#if RTE_VERSION >= RTE_VERSION_NUM(24, 11, 0, 0)
REPLACES_DPDKS int
rte_telemetry_register_cmd_arg(const char *cmd, telemetry_arg_cb fn, void *arg, const char *help)
{
	struct command command = {.with_argument = fn, .argument = arg};

	return needs_guard(cmd) ? register_guarded(cmd, command, help)
				: DPDKS(rte_telemetry_register_cmd_arg)(cmd, fn, arg, help);
}
#endif
