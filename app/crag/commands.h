/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The commands of the operator's tool, which has one thread. Each takes the arguments from its own
 * name on, and returns the exit status.
 */
#pragma once

#define EXIT_USAGE 2

int command_activate(int argc, char **argv);
int command_capture(int argc, char **argv);
int command_check(int argc, char **argv);
int command_deactivate(int argc, char **argv);
int command_devices(int argc, char **argv);
int command_down(int argc, char **argv);
int command_env(int argc, char **argv);
int command_ping(int argc, char **argv);
int command_qps(int argc, char **argv);
int command_reload(int argc, char **argv);
int command_restart(int argc, char **argv);
int command_run(int argc, char **argv);
int command_selftest(int argc, char **argv);
int command_stats(int argc, char **argv);
int command_status(int argc, char **argv);
int command_top(int argc, char **argv);
int command_up(int argc, char **argv);

/* Says what is wrong with the command line and where to find help. Returns EXIT_USAGE. */
int usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
