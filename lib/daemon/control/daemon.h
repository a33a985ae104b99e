/* SPDX-License-Identifier: BSD-3-Clause */
/* The Crag devices of a process, for the programs that run them: cragd and crag-perf. */
#pragma once

#include "daemon/config/config.h"

struct crag_daemon;
struct crag_device;

/* After crag_eal_init: takes over the EAL's ports, and listens for clients. Logs any failure. */
int crag_daemon_open(const struct crag_config *config, struct crag_daemon **daemon);

/* Between opening and running: leaves every thread only the capabilities that serving needs. */
int crag_daemon_confine(const struct crag_daemon *daemon);

/* On the main thread: serves until SIGINT or SIGTERM, or SIGHUP unless that reloads. */
int crag_daemon_run(struct crag_daemon *daemon);

/* The device cragN, or NULL after the last. Any thread may call this. */
struct crag_device *crag_daemon_device(const struct crag_daemon *daemon, unsigned int number);

void crag_daemon_close(struct crag_daemon *daemon);
