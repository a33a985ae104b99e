/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The QoS policy: which class a connection belongs to, by the service that it is made to. A policy
 * belongs to one control thread, which replaces it at a reload.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CRAG_QOS_CLASSES 15
#define CRAG_QOS_RANGES 8
#define CRAG_QOS_NAME_MAX 32
#define CRAG_QOS_MAX_WEIGHT 100

enum crag_qos_space {
	CRAG_QOS_ANY_SPACE = 0,
	CRAG_QOS_TCP = 0x0106,
	CRAG_QOS_UDP = 0x0111,
};

struct crag_qos_class {
	char name[CRAG_QOS_NAME_MAX];
	uint8_t number; /* from 1, in the order of definition */
	uint8_t sl;
	uint8_t dscp; /* 0 leaves the port's default */
	uint8_t vlan_priority;
	uint8_t weight;
	uint8_t range_count;
	uint16_t space; /* enum crag_qos_space */
	struct crag_qos_range {
		uint16_t first, last;
	} ranges[CRAG_QOS_RANGES];
};

/* All zeros is a policy that is off. */
struct crag_qos {
	bool enabled;
	unsigned int count;
	struct crag_qos_class classes[CRAG_QOS_CLASSES];
};

/* A policy that is off, and holds the built-in classes. */
void crag_qos_init(struct crag_qos *qos);

/* The class of that name. A new one has no ports and changes nothing. NULL if there is no room. */
struct crag_qos_class *crag_qos_define(struct crag_qos *qos, const char *name);

/* NULL if the policy is off or no class has the service. Of several, the last defined wins. */
const struct crag_qos_class *crag_qos_match(const struct crag_qos *qos, uint64_t service_id);
