/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Applies a changed configuration file to the running devices, on SIGHUP or on request. One thread
 * of the process reads the file and looks up its users and groups, since both can block. It then
 * has each control thread make the change. These calls are for the main thread.
 */
#pragma once

#include <time.h>

#include "daemon/config/eal_options.h"
#include "daemon/device/module.h"

extern const struct crag_module crag_reload_module;

/*
 * Before any other thread starts. `settings` came from `file`, which may be NULL, and `options`.
 * All three must last. A SIGHUP from now on waits for crag_reload_start.
 */
void crag_reload_enable(const struct settings *settings, char *const *options, const char *file,
			struct eal_choices eal);
bool crag_reload_is_enabled(void);

/* Once the devices are open and the daemon is confined. Logs a failure. */
int crag_reload_start(void);

/* For any thread: keeps reloads waiting from the first, unless that times out, to the second. */
bool crag_reload_bar(const struct timespec *deadline);
void crag_reload_allow(void);
