/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings of the link. */
#include <rte_ether.h>

#include "daemon/config/values.h"

#define MIN_MTU (256 + CRAG_MAX_OVERHEAD)
#define MAX_MTU 9600

static bool
parse_mtu(struct settings *settings, const char *text)
{
	return read_number(settings, text, MIN_MTU, MAX_MTU, &settings->config.mtu);
}

static void
show_mtu(SHOW)
{
	if (config->mtu)
		fprintf(out, "%u", config->mtu);
}

static bool
parse_mac(struct settings *settings, const char *text)
{
	struct rte_ether_addr mac;

	if (rte_ether_unformat_addr(text, &mac) || !rte_is_valid_assigned_ether_addr(&mac))
		return refuse(settings, "give a unicast address such as 02:00:00:00:00:01");
	memcpy(settings->config.mac, mac.addr_bytes, sizeof(mac.addr_bytes));
	settings->config.has_mac = true;
	return true;
}

static void
show_mac(SHOW)
{
	for (size_t i = 0; config->has_mac && i < sizeof(config->mac); i++)
		fprintf(out, "%s%02x", i ? ":" : "", config->mac[i]);
}

static bool
parse_bond(struct settings *settings, const char *text)
{
	return read_switch(settings, text, &settings->config.bond);
}

static void
show_bond(SHOW)
{
	if (config->bond)
		fputs("on", out);
}

static bool
parse_roce_v1(struct settings *settings, const char *text)
{
	return read_switch(settings, text, &settings->config.roce_v1);
}

static void
show_roce_v1(SHOW)
{
	fputs(config->roce_v1 ? "on" : "off", out);
}

static bool
parse_hairpin(struct settings *settings, const char *text)
{
	return read_switch(settings, text, &settings->config.hairpin);
}

static void
show_hairpin(SHOW)
{
	if (config->hairpin)
		fputs("on", out);
}

static bool
parse_pause(struct settings *settings, const char *text)
{
	for (enum crag_pause pause = 0; pause < CRAG_PAUSE_END; pause++) {
		settings->config.flow_control.pause = pause;
		if (!strcasecmp(text, crag_pause_names[pause]))
			return true;
	}
	return refuse(settings, "give keep, off, rx, tx or on");
}

static void
show_pause(SHOW)
{
	if (config->flow_control.pause != CRAG_PAUSE_KEEP)
		fputs(crag_pause_names[config->flow_control.pause], out);
}

static bool
parse_pfc(struct settings *settings, const char *text)
{
	struct crag_flow_control *flow = &settings->config.flow_control;
	unsigned int priority;

	flow->pfc = 0;
	flow->has_pfc = strcasecmp(text, "keep") != 0;
	if (!flow->has_pfc || !strcasecmp(text, "off"))
		return true;
	for (; *text; text += strspn(text, SEPARATORS)) {
		if (!(text = scan_number(text, 0, 7, &priority)))
			return refuse(settings,
				      "give keep, off, or priorities from 0 to 7, as in 3, 4");
		flow->pfc |= 1u << priority;
	}
	return true;
}

static void
show_pfc(SHOW)
{
	unsigned int rest = config->flow_control.pfc;

	if (config->flow_control.has_pfc && !rest)
		fputs("off", out);
	for (; rest; rest &= rest - 1)
		fprintf(out, "%d%s", __builtin_ctz(rest), rest & (rest - 1) ? ", " : "");
}

const struct setting link_settings[] = {
	{"mtu", 0, parse_mtu, show_mtu, "BYTES",
	 "the link's MTU (1500); 4200 allows RoCE's largest, 4096", NEEDS_RESTART},
	{"mac", 0, parse_mac, show_mac, "ADDRESS", "crag0's MAC address (the port's own)",
	 NEEDS_RESTART},
	{"bond", SETTING_SWITCH, parse_bond, show_bond, "[on|off]",
	 "join all ports in an active-backup bond (off)", NEEDS_RESTART},
	{"roce-v1", SETTING_SWITCH, parse_roce_v1, show_roce_v1, "[on|off]",
	 "give every address a RoCE v1 GID too (off)", NEEDS_RESTART},
	{"hairpin", SETTING_SWITCH, parse_hairpin, show_hairpin, "[on|off]",
	 "send packets between the device's own QPs through the port (off)", NEEDS_RESTART},
	{"pause", 0, parse_pause, show_pause, "MODE",
	 "pause frames: keep (the NIC's setting), off, rx, tx or on", NEEDS_RESTART},
	{"pfc", 0, parse_pfc, show_pfc, "PRIORITIES",
	 "priority flow control: keep, off, or a list such as 3,4", NEEDS_RESTART},
	{0},
};
