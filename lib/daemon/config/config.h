/* SPDX-License-Identifier: BSD-3-Clause */
/* What the settings come to: all that a device needs to know when it opens. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "abi/socket.h"
#include "daemon/base/log.h"
#include "daemon/config/quota.h"
#include "datapath/engine/engine.h"
#include "roce/cm/qos.h"
#include "roce/wire/address.h"

#define CRAG_FIRST_DEVICE "crag0"
#define CRAG_MAX_ADDRESSES 32

struct crag_address {
	struct crag_gid gid;
	unsigned int prefix_length;
	unsigned int device; /* the number in its name */
	unsigned int line;   /* of the file that gives it, or 0 */
};

struct crag_config {
	/* The ports that follow DPDK's. */
	struct crag_port_interface interfaces[CRAG_MAX_DEVICES];
	unsigned int interface_count;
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
	struct crag_address addresses[CRAG_MAX_ADDRESSES];
	unsigned int address_count;
	bool roce_v1;
	bool hairpin;
	uint8_t read_depth;   /* the READs and atomics in flight that the device advertises */
	uint8_t default_dscp; /* for QPs and address handles that set no traffic class */
	struct crag_qos qos;
	struct crag_congestion_config congestion;
	enum crag_log_level log_level;
	bool quiet; /* log only what has gone wrong */
};

#define CRAG_CONFIG_DEFAULTS                                                                       \
	{                                                                                          \
		.socket_mode = 0600, .socket_group = (gid_t)-1,                                    \
		.read_depth = CRAG_DEFAULT_RD_ATOMIC, .congestion = CRAG_CONGESTION_DEFAULTS       \
	}

/* Whether to log a change of state that is no failure. */
static inline bool
crag_config_informs(const struct crag_config *config)
{
	return !config->quiet && crag_log_shows(CRAG_LOG_INFO);
}

struct crag_misfit {
	const char *key;
	const struct crag_address *address; /* if the key is "address" */
	char why[CRAG_WHY_MAX];
};

/* Whether a setting does not suit that many devices, of which the interfaces are the last. */
bool crag_config_find_misfit(const struct crag_config *config, unsigned int devices,
			     struct crag_misfit *misfit);
/* Whether there is none. Logs the one that it finds. */
bool crag_config_fits(const struct crag_config *config, unsigned int devices);
