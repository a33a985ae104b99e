/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/cm/qos.h"

#include <stdio.h>
#include <string.h>

/* Fabrics commonly make priority 3 their lossless class, and map DSCP 26 to it. */
#define STORAGE_PRIORITY 3
#define STORAGE_DSCP 26
#define STORAGE_WEIGHT 4

static void
define_storage(struct crag_qos *qos, const char *name, uint16_t port)
{
	struct crag_qos_class *class = crag_qos_define(qos, name);

	class->sl = class->vlan_priority = STORAGE_PRIORITY;
	class->dscp = STORAGE_DSCP;
	class->weight = STORAGE_WEIGHT;
	class->space = CRAG_QOS_TCP;
	class->ranges[class->range_count++] = (struct crag_qos_range){port, port};
}

void
crag_qos_init(struct crag_qos *qos)
{
	*qos = (struct crag_qos){0};
	define_storage(qos, "nvme-of", 4420);
	define_storage(qos, "iser", 3260);
}

struct crag_qos_class *
crag_qos_define(struct crag_qos *qos, const char *name)
{
	for (unsigned int i = 0; i < qos->count; i++)
		if (!strcmp(qos->classes[i].name, name))
			return &qos->classes[i];
	if (qos->count == CRAG_QOS_CLASSES)
		return NULL;

	struct crag_qos_class *class = &qos->classes[qos->count++];

	*class = (struct crag_qos_class){.number = qos->count, .weight = 1};
	snprintf(class->name, sizeof(class->name), "%s", name);
	return class;
}

static bool
has_service(const struct crag_qos_class *class, uint64_t space, uint16_t port)
{
	if (class->space != CRAG_QOS_ANY_SPACE && class->space != space)
		return false;
	for (unsigned int i = 0; i < class->range_count; i++)
		if (port >= class->ranges[i].first && port <= class->ranges[i].last)
			return true;
	return false;
}

const struct crag_qos_class *
crag_qos_match(const struct crag_qos *qos, uint64_t service_id)
{
	for (unsigned int i = qos->enabled ? qos->count : 0; i--;)
		if (has_service(&qos->classes[i], service_id >> 16, (uint16_t)service_id))
			return &qos->classes[i];
	return NULL;
}
