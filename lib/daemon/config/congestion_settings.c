/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings of congestion control. */
#include "daemon/config/values.h"

#define MAX_MBPS 400000
#define MAX_MICROSECONDS 10000

/* Megabits are kept as kilobits, and microseconds as nanoseconds. */
static bool
read_thousands(struct settings *settings, const char *text, unsigned int most, uint32_t *value)
{
	unsigned int number;

	if (!read_number(settings, text, 1, most, &number))
		return false;
	*value = number * 1000;
	return true;
}

#define THOUSANDS(name, field, most)                                                               \
	static bool parse_##name(struct settings *settings, const char *text)                      \
	{                                                                                          \
		return read_thousands(settings, text, most, &settings->config.congestion.field);   \
	}                                                                                          \
	static void show_##name(SHOW)                                                              \
	{                                                                                          \
		fprintf(out, "%u", config->congestion.field / 1000);                               \
	}

THOUSANDS(min_rate, rate.least, MAX_MBPS)
THOUSANDS(step, rate.step, MAX_MBPS)
THOUSANDS(period, rate.period_ns, MAX_MICROSECONDS)
THOUSANDS(cnp_interval, cnp_interval_ns, MAX_MICROSECONDS)

#define SWITCH(field)                                                                              \
	static bool parse_##field(struct settings *settings, const char *text)                     \
	{                                                                                          \
		return read_switch(settings, text, &settings->config.congestion.field);            \
	}                                                                                          \
	static void show_##field(SHOW)                                                             \
	{                                                                                          \
		fputs(config->congestion.field ? "on" : "off", out);                               \
	}

SWITCH(dcqcn)
SWITCH(early_resend)
SWITCH(selective_repeat)
SWITCH(multipath)

static bool
parse_cnp_dscp(struct settings *settings, const char *text)
{
	return read_dscp(settings, text, &settings->config.congestion.cnp_dscp);
}

static void
show_cnp_dscp(SHOW)
{
	fprintf(out, "%u", config->congestion.cnp_dscp);
}

static bool
parse_cnp_priority(struct settings *settings, const char *text)
{
	return read_byte(settings, text, 0, 7, &settings->config.congestion.cnp_priority);
}

static void
show_cnp_priority(SHOW)
{
	fprintf(out, "%u", config->congestion.cnp_priority);
}

static bool
parse_max_in_flight(struct settings *settings, const char *text)
{
	uint64_t bytes;

	if (!read_size(settings, text, 4 << 10, 32 << 20, &bytes))
		return false;
	settings->config.congestion.max_in_flight = bytes;
	return true;
}

static void
show_max_in_flight(SHOW)
{
	write_size(config->congestion.max_in_flight, out);
}

static bool
parse_read_depth(struct settings *settings, const char *text)
{
	return read_byte(settings, text, 1, CRAG_MAX_RD_ATOMIC, &settings->config.read_depth);
}

static void
show_read_depth(SHOW)
{
	fprintf(out, "%u", config->read_depth);
}

const struct setting congestion_settings[] = {
	{"max-in-flight", 0, parse_max_in_flight, show_max_in_flight, "SIZE",
	 "the most unacknowledged data that one QP may have (32M)",
	 RELOADS(congestion.max_in_flight)},
	{"read-depth", 0, parse_read_depth, show_read_depth, "N",
	 "the READs in flight that programs are offered, to 128 (16)", RELOADS(read_depth)},
	{"early-resend", SETTING_SWITCH, parse_early_resend, show_early_resend, "[on|off]",
	 "resend a packet after a few silent round trips (on)", RELOADS(congestion.early_resend)},
	/* Switched off, it would refuse the probes of QPs that have agreed on it. */
	{"selective-repeat", SETTING_SWITCH, parse_selective_repeat, show_selective_repeat,
	 "[on|off]", "with a Crag peer, resend only lost packets (on)",
	 RELOADS(congestion.selective_repeat)},
	{"multipath", SETTING_SWITCH, parse_multipath, show_multipath, "[on|off]",
	 "let such a QP use many paths when it is congested (on)", RELOADS(congestion.multipath)},
	{"dcqcn", SETTING_SWITCH, parse_dcqcn, show_dcqcn, "[on|off]",
	 "slow down for ECN marks, by sending and obeying CNPs (on)", RELOADS(congestion.dcqcn)},
	{"dcqcn-min-rate", 0, parse_min_rate, show_min_rate, "N",
	 "the lowest rate to which a QP is slowed, in Mb/s (10)", RELOADS(congestion.rate.least)},
	{"dcqcn-step", 0, parse_step, show_step, "N",
	 "the Mb/s added for each period without a CNP (5)", RELOADS(congestion.rate.step)},
	{"dcqcn-period", 0, parse_period, show_period, "N",
	 "microseconds between changes of a QP's rate (100)", RELOADS(congestion.rate.period_ns)},
	{"cnp-interval", 0, parse_cnp_interval, show_cnp_interval, "N",
	 "the fewest microseconds between a QP's CNPs (4)", RELOADS(congestion.cnp_interval_ns)},
	{"cnp-dscp", 0, parse_cnp_dscp, show_cnp_dscp, "N", "the DSCP of CNPs (48)",
	 RELOADS(congestion.cnp_dscp)},
	{"cnp-priority", 0, parse_cnp_priority, show_cnp_priority, "N",
	 "the VLAN priority of CNPs (6)", RELOADS(congestion.cnp_priority)},
	{0},
};
