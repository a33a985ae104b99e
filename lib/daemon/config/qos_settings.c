/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings of QoS, and the keys of a [service] section. */
#include "daemon/config/values.h"

static bool
parse_default_dscp(struct settings *settings, const char *text)
{
	return read_dscp(settings, text, &settings->config.default_dscp);
}

static void
show_default_dscp(SHOW)
{
	fprintf(out, "%u", config->default_dscp);
}

static bool
parse_qos(struct settings *settings, const char *text)
{
	return read_switch(settings, text, &settings->config.qos.enabled);
}

static void
show_qos(SHOW)
{
	fputs(config->qos.enabled ? "on" : "off", out);
}

static bool
parse_ports(struct settings *settings, const char *text)
{
	struct crag_qos_class *class = settings->class;

	class->range_count = 0;
	if (!strcasecmp(text, "none"))
		return true;
	do {
		unsigned int first, last;

		text = scan_range(text, 1, UINT16_MAX, &first, &last);
		if (!text)
			return refuse(settings,
				      "give ports from 1 to 65535 and rising ranges, as in "
				      "4420, 8000-8009; or none");
		if (class->range_count == CRAG_QOS_RANGES)
			return refuse(settings, "give at most %d ports or ranges", CRAG_QOS_RANGES);
		class->ranges[class->range_count++] = (struct crag_qos_range){first, last};
		text += strspn(text, SEPARATORS);
	} while (*text);
	return true;
}

static void
show_ports(SHOW)
{
	if (!class->range_count)
		fputs("none", out);
	for (unsigned int i = 0; i < class->range_count; i++) {
		fprintf(out, "%s%u", i ? ", " : "", class->ranges[i].first);
		if (class->ranges[i].last != class->ranges[i].first)
			fprintf(out, "-%u", class->ranges[i].last);
	}
}

static const struct {
	const char *name;
	enum crag_qos_space space;
} spaces[] = {{"any", CRAG_QOS_ANY_SPACE}, {"tcp", CRAG_QOS_TCP}, {"udp", CRAG_QOS_UDP}};

static bool
parse_port_space(struct settings *settings, const char *text)
{
	for (size_t i = 0; i < RTE_DIM(spaces); i++) {
		settings->class->space = spaces[i].space;
		if (!strcasecmp(text, spaces[i].name))
			return true;
	}
	return refuse(settings, "give tcp, udp or any");
}

static void
show_port_space(SHOW)
{
	for (size_t i = 0; i < RTE_DIM(spaces); i++)
		if (class->space == spaces[i].space)
			fputs(spaces[i].name, out);
}

/* The priority follows the service level, as it does for a QP, unless it has a key of its own. */
static bool
parse_sl(struct settings *settings, const char *text)
{
	struct crag_qos_class *class = settings->class;

	if (!read_byte(settings, text, 0, 15, &class->sl))
		return false;
	if (!settings->has_priority[class->number - 1])
		class->vlan_priority = class->sl & 7;
	return true;
}

static void
show_sl(SHOW)
{
	fprintf(out, "%u", class->sl);
}

static bool
parse_dscp(struct settings *settings, const char *text)
{
	return read_dscp(settings, text, &settings->class->dscp);
}

static void
show_dscp(SHOW)
{
	fprintf(out, "%u", class->dscp);
}

static bool
parse_vlan_priority(struct settings *settings, const char *text)
{
	settings->has_priority[settings->class->number - 1] = true;
	return read_byte(settings, text, 0, 7, &settings->class->vlan_priority);
}

static void
show_vlan_priority(SHOW)
{
	fprintf(out, "%u", class->vlan_priority);
}

static bool
parse_weight(struct settings *settings, const char *text)
{
	return read_byte(settings, text, 1, CRAG_QOS_MAX_WEIGHT, &settings->class->weight);
}

static void
show_weight(SHOW)
{
	fprintf(out, "%u", class->weight);
}

#define RELOADS_SERVICES RELOADS_ALL(qos.count, qos.classes)

const struct setting qos_settings[] = {
	{"default-dscp", 0, parse_default_dscp, show_default_dscp, "N",
	 "the DSCP for programs that set no traffic class (0)", RELOADS(default_dscp)},
	{"qos", SETTING_SWITCH, parse_qos, show_qos, "[on|off]",
	 "give connections their service's priority and weight (off)", RELOADS(qos.enabled)},
	{"ports", SETTING_OF_SERVICE, parse_ports, show_ports, NULL, NULL, RELOADS_SERVICES},
	{"port-space", SETTING_OF_SERVICE, parse_port_space, show_port_space, NULL, NULL,
	 RELOADS_SERVICES},
	{"sl", SETTING_OF_SERVICE, parse_sl, show_sl, NULL, NULL, RELOADS_SERVICES},
	{"dscp", SETTING_OF_SERVICE, parse_dscp, show_dscp, NULL, NULL, RELOADS_SERVICES},
	{"vlan-priority", SETTING_OF_SERVICE, parse_vlan_priority, show_vlan_priority, NULL, NULL,
	 RELOADS_SERVICES},
	{"weight", SETTING_OF_SERVICE, parse_weight, show_weight, NULL, NULL, RELOADS_SERVICES},
	{0},
};
