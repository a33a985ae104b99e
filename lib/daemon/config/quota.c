/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/config/quota.h"

#include <sys/resource.h>
#include <unistd.h>

#include "abi/raw.h"
#include "roce/cm/cm.h"
#include "roce/memory/mapping.h"

#define MIB ((uint64_t)1 << 20)
#define GIB ((uint64_t)1 << 30)

/* Where the device or the process has a limit, one user gets half of it. */
const struct crag_quota_type crag_quota_types[CRAG_QUOTA_END] = {
	[CRAG_QUOTA_CONNECTIONS] = {"connections", .usual = 2048},
	[CRAG_QUOTA_DESCRIPTORS] = {.name = "descriptors"},
	[CRAG_QUOTA_RING_MEMORY] = {"ring-memory", .usual = 8 * GIB, .in_bytes = true},
	[CRAG_QUOTA_ARENAS] = {"arenas", .usual = 8192},
	[CRAG_QUOTA_MAPPINGS] = {"mappings", .usual = CRAG_MAX_MAPPINGS / 2},
	[CRAG_QUOTA_MAPPED_MEMORY] = {"mapped-memory", .usual = CRAG_MAX_MAPPED_BYTES / 2,
				      .in_bytes = true},
	[CRAG_QUOTA_PINNED_MEMORY] = {"pinned-memory", .in_bytes = true},
	[CRAG_QUOTA_EVENT_MEMORY] = {"event-memory", .usual = 64 * MIB, .in_bytes = true},
	[CRAG_QUOTA_GROUPS] = {"multicast-groups", .usual = CRAG_MAX_MCAST_GROUPS / 2},
	[CRAG_QUOTA_CM_JOINS] = {"cm-joins",
				 .usual = CRAG_MAX_MCAST_GROUPS / 2 * CRAG_MAX_MCAST_QPS},
	[CRAG_QUOTA_CM_REQUESTS] = {"cm-requests", .usual = 1u << 15},
	[CRAG_QUOTA_CM_PORTS] = {"cm-ports", .usual = CRAG_CM_EPHEMERAL_PORTS / 2},
	[CRAG_QUOTA_OF(CRAG_KIND_PD)] = {"pds", .usual = CRAG_MAX_PD / 2},
	[CRAG_QUOTA_OF(CRAG_KIND_XRCD)] = {"xrc-domains", .usual = CRAG_MAX_XRCD / 2},
	[CRAG_QUOTA_OF(CRAG_KIND_CHANNEL)] = {"channels", .usual = CRAG_MAX_CQ / 2},
	[CRAG_QUOTA_OF(CRAG_KIND_CQ)] = {"cqs", .usual = CRAG_MAX_CQ / 2},
	[CRAG_QUOTA_OF(CRAG_KIND_MR)] = {"regions", .usual = CRAG_MAX_MR / 2},
	[CRAG_QUOTA_OF(CRAG_KIND_AH)] = {"address-handles", .usual = CRAG_MAX_AH / 2},
	[CRAG_QUOTA_OF(CRAG_KIND_SRQ)] = {"srqs", .usual = CRAG_MAX_SRQ / 2},
	[CRAG_QUOTA_OF(CRAG_KIND_QP)] = {"qps", .usual = CRAG_MAX_QP / 2},
	[CRAG_QUOTA_OF(CRAG_KIND_MW)] = {"windows", .usual = CRAG_MAX_MW / 2},
	[CRAG_QUOTA_OF(CRAG_KIND_CM_CHANNEL)] = {"cm-channels", .usual = CRAG_MAX_CM_CHANNELS / 2},
	[CRAG_QUOTA_OF(CRAG_KIND_CM_ID)] = {"cm-ids", .usual = CRAG_MAX_CM_IDS / 2},
	[CRAG_QUOTA_OF(CRAG_KIND_FLOW)] = {"flows", .usual = CRAG_MAX_FLOWS / 2},
};

static unsigned int
find_rule(const struct crag_quotas *quotas, enum crag_quota quota, uid_t uid)
{
	unsigned int i = 0;

	while (i < quotas->count &&
	       (quotas->rules[i].quota != quota || quotas->rules[i].uid != uid))
		i++;
	return i;
}

bool
crag_quotas_set(struct crag_quotas *quotas, struct crag_quota_rule rule)
{
	unsigned int i = find_rule(quotas, rule.quota, rule.uid);

	if (i == CRAG_MAX_QUOTA_RULES)
		return false;
	quotas->rules[i] = rule;
	quotas->count += i == quotas->count;
	return true;
}

bool
crag_is_administrator(uid_t uid)
{
	return uid == 0 || uid == geteuid();
}

uint64_t
crag_physical_memory(void)
{
	return (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize();
}

static uint64_t
usual_limit(enum crag_quota quota, unsigned int devices)
{
	struct rlimit files = {0};

	switch (quota) {
	case CRAG_QUOTA_DESCRIPTORS:
		getrlimit(RLIMIT_NOFILE, &files);
		return files.rlim_cur / 2 / devices;
	case CRAG_QUOTA_PINNED_MEMORY:
		/* A job that has the host to itself may well register most of its memory. */
		return crag_physical_memory() / 4 * 3;
	case CRAG_QUOTA_ARENAS:
	case CRAG_QUOTA_MAPPINGS:
	case CRAG_QUOTA_MAPPED_MEMORY:
		return crag_quota_types[quota].usual / devices;
	default:
		return crag_quota_types[quota].usual;
	}
}

uint64_t
crag_quota_limit(const struct crag_quotas *quotas, enum crag_quota quota, uid_t uid,
		 unsigned int devices)
{
	unsigned int i = find_rule(quotas, quota, uid);

	if (crag_is_administrator(uid) || !crag_quota_types[quota].name)
		return CRAG_UNLIMITED;
	if (i == quotas->count)
		i = find_rule(quotas, quota, CRAG_EVERY_USER);
	return i < quotas->count ? quotas->rules[i].limit : usual_limit(quota, devices);
}
