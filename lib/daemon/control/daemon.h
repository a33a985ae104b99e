/* SPDX-License-Identifier: BSD-3-Clause */
/* The Crag devices of a process, for the programs that run them: cragd and crag-perf. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "daemon/config/quota.h"
#include "datapath/engine/engine.h"
#include "roce/cm/qos.h"
#include "roce/wire/address.h"

#define CRAG_FIRST_DEVICE "crag0"
#define CRAG_MAX_ADDRESSES 32

struct crag_daemon;

struct crag_address {
	struct crag_gid gid;
	unsigned int prefix_length;
	unsigned int device; /* the number in its name */
};

struct crag_config {
	unsigned int mtu; /* 0 for the port's default */
	bool bond;	  /* all ports make one device */
	struct crag_flow_control flow_control;
	bool has_mac; /* for the first device */
	uint8_t mac[6];
	const char *socket; /* NULL for the one that clients look for */
	mode_t socket_mode;
	gid_t socket_group; /* or -1 */
	struct crag_quotas quotas;
	enum crag_idle_mode idle;
	struct crag_address
		addresses[CRAG_MAX_ADDRESSES]; /* the interfaces get them at the start */
	unsigned int address_count;
	bool roce_v1;
	uint8_t default_dscp; /* for QPs and address handles that set no traffic class */
	struct crag_qos qos;
	struct crag_congestion_config congestion;
	bool quiet; /* log only what has gone wrong */
};

#define CRAG_CONFIG_DEFAULTS                                                                       \
	{                                                                                          \
		.socket_mode = 0600, .socket_group = (gid_t)-1,                                    \
		.congestion = CRAG_CONGESTION_DEFAULTS                                             \
	}

/*
 * Starts DPDK with the given EAL options, and with Crag's defaults for what they leave open. Call
 * it on the main thread before any other is made. It logs what goes wrong, as the next one does.
 */
int crag_eal_init(int argc, char **argv, bool quiet);

/* The signals that end a daemon. */
void crag_stop_signals(sigset_t *signals);

/* Whether the settings name only that many devices. Logs the first that does not. */
bool crag_config_fits(const struct crag_config *config, unsigned int devices);

/* Takes over the EAL's ports, and listens for clients. Gives the first device. */
int crag_daemon_open(const struct crag_config *config, struct crag_daemon **daemon);

/* Between opening and running: leaves every thread only the capabilities that serving needs. */
int crag_daemon_confine(const struct crag_daemon *daemon);

/* On the main thread: serves until SIGINT, SIGTERM, SIGHUP or crag_daemon_stop. */
int crag_daemon_run(struct crag_daemon *daemon);

/* Any thread may call these. */
void crag_daemon_stop(struct crag_daemon *daemon);
struct crag_engines *crag_daemon_engines(const struct crag_daemon *daemon);

void crag_daemon_close(struct crag_daemon *daemon);

/* Moves the calling thread off the engines' CPUs, if the process was started with any others. */
void crag_thread_step_aside(const char *name);
