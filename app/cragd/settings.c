/* SPDX-License-Identifier: BSD-3-Clause */
/* A released name keeps its meaning for ever: files outlive the release that they were made for. */
#include "settings.h"

#include <ctype.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/param.h>

#include <rte_ether.h>

#define MIN_MTU (256 + CRAG_MAX_OVERHEAD)
#define MAX_MTU 9600
#define MAX_DSCP 63
#define DSCP_EF 46
#define MAX_KEY 32
#define SEPARATORS ", \t"

/* The parameters of every `show`. */
#define SHOW                                                                                       \
	const struct crag_config *config __rte_unused,                                             \
		const struct crag_qos_class *class __rte_unused, FILE *out

/* Decimal, with leading zeros too, or hexadecimal after "0x". Returns where it ends, or NULL. */
static const char *
scan_number(const char *text, unsigned int least, unsigned int most, unsigned int *number)
{
	char *end;
	unsigned long value = strtoul(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);

	*number = value;
	return isdigit((unsigned char)*text) && value >= least && value <= most ? end : NULL;
}

static bool
read_number(struct settings *settings, const char *text, unsigned int least, unsigned int most,
	    unsigned int *number)
{
	const char *end = scan_number(text, least, most, number);

	return (end && !*end) || refuse(settings, "give a whole number from %u to %u", least, most);
}

static bool
read_byte(struct settings *settings, const char *text, uint8_t least, uint8_t most, uint8_t *byte)
{
	unsigned int number;

	if (!read_number(settings, text, least, most, &number))
		return false;
	*byte = number;
	return true;
}

static bool
read_switch(struct settings *settings, const char *text, bool *on)
{
	static const char *const words[] = {"off",  "on", "no", "yes",	    "false",
					    "true", "0",  "1",	"disabled", "enabled"};

	for (size_t i = 0; i < RTE_DIM(words); i++) {
		*on = i % 2;
		if (!strcasecmp(text, words[i]))
			return true;
	}
	return refuse(settings, "give on or off");
}

static bool
read_dscp(struct settings *settings, const char *text, uint8_t *dscp)
{
	size_t length = strlen(text);

	if (!strcasecmp(text, "ef"))
		*dscp = DSCP_EF;
	else if (length == 3 && !strncasecmp(text, "cs", 2) && strchr("01234567", text[2]))
		*dscp = (text[2] - '0') * 8;
	else if (length == 4 && !strncasecmp(text, "af", 2) && strchr("1234", text[2]) &&
		 strchr("123", text[3]))
		*dscp = (text[2] - '0') * 8 + (text[3] - '0') * 2;
	else if (!read_byte(settings, text, 0, MAX_DSCP, dscp))
		return refuse(settings,
			      "give a DSCP from 0 to %d (a ToS byte divided by 4), or a name such "
			      "as AF31",
			      MAX_DSCP);
	return true;
}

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
parse_allow(struct settings *settings, const char *text)
{
	struct crag_config *config = &settings->config;

	config->socket_group = (gid_t)-1;
	if (!strcasecmp(text, "all") || !strcasecmp(text, "none")) {
		config->socket_mode = strcasecmp(text, "all") ? 0600 : 0666;
		return true;
	}

	const struct group *group = getgrnam(text);

	if (!group)
		return refuse(settings,
			      "there is no such group; give all or none, or make it with groupadd");
	config->socket_mode = 0660;
	config->socket_group = group->gr_gid;
	return true;
}

static void
show_allow(SHOW)
{
	const struct group *group =
		config->socket_group == (gid_t)-1 ? NULL : getgrgid(config->socket_group);

	fputs(group ? group->gr_name : config->socket_mode == 0666 ? "all" : "none", out);
}

static bool
parse_trust(struct settings *settings, const char *text)
{
	struct crag_config *config = &settings->config;
	char name[LOGIN_NAME_MAX];

	for (size_t length; (length = strcspn(text += strspn(text, SEPARATORS), SEPARATORS));
	     text += length) {
		snprintf(name, sizeof(name), "%.*s", (int)length, text);

		const struct passwd *user = getpwnam(name);

		if (!user)
			return refuse(settings, "there is no user %s; give login names", name);
		if (config->trusted_count == CRAG_MAX_TRUSTED)
			return refuse(settings, "name at most %d users", CRAG_MAX_TRUSTED);
		config->trusted[config->trusted_count++] = user->pw_uid;
	}
	return true;
}

static void
show_trust(SHOW)
{
	for (unsigned int i = 0; i < config->trusted_count; i++) {
		const struct passwd *user = getpwuid(config->trusted[i]);

		fprintf(out, "%s%s", i ? ", " : "", user ? user->pw_name : "?");
	}
}

static bool
parse_idle(struct settings *settings, const char *text)
{
	for (enum crag_idle_mode mode = 0; mode < CRAG_IDLE_END; mode++) {
		settings->config.idle = mode;
		if (!strcasecmp(text, crag_idle_names[mode]))
			return true;
	}
	return refuse(settings, "give auto, spin, yield or nap");
}

static void
show_idle(SHOW)
{
	fputs(crag_idle_names[config->idle], out);
}

static bool
parse_socket(struct settings *settings, const char *text)
{
	if (snprintf(settings->socket, sizeof(settings->socket), "%s", text) >=
	    (int)sizeof(settings->socket))
		return refuse(settings, "give a path shorter than %zu bytes",
			      sizeof(settings->socket));
	settings->config.socket = settings->socket;
	return true;
}

static void
show_socket(SHOW)
{
	if (config->socket)
		fprintf(out, "\"%s\"", config->socket);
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

static bool
parse_ports(struct settings *settings, const char *text)
{
	struct crag_qos_class *class = settings->class;

	class->range_count = 0;
	if (!strcasecmp(text, "none"))
		return true;
	do {
		unsigned int first, last;

		text = scan_number(text, 1, UINT16_MAX, &first);
		last = first;
		if (text && *(text += strspn(text, " \t")) == '-')
			text = scan_number(text + 1 + strspn(text + 1, " \t"), first, UINT16_MAX,
					   &last);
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

const struct setting setting_table[] = {
	{"mtu", 0, parse_mtu, show_mtu},
	{"mac", 0, parse_mac, show_mac},
	{"allow", 0, parse_allow, show_allow},
	{"trust", SETTING_REPEATS, parse_trust, show_trust},
	{"idle", 0, parse_idle, show_idle},
	{"socket", 0, parse_socket, show_socket},
	{"roce-v1", SETTING_SWITCH, parse_roce_v1, show_roce_v1},
	{"default-dscp", 0, parse_default_dscp, show_default_dscp},
	{"qos", SETTING_SWITCH, parse_qos, show_qos},
	{"bond", SETTING_SWITCH, parse_bond, show_bond},
	{"pause", 0, parse_pause, show_pause},
	{"pfc", 0, parse_pfc, show_pfc},
	{"ports", SETTING_OF_SERVICE, parse_ports, show_ports},
	{"port-space", SETTING_OF_SERVICE, parse_port_space, show_port_space},
	{"sl", SETTING_OF_SERVICE, parse_sl, show_sl},
	{"dscp", SETTING_OF_SERVICE, parse_dscp, show_dscp},
	{"vlan-priority", SETTING_OF_SERVICE, parse_vlan_priority, show_vlan_priority},
	{"weight", SETTING_OF_SERVICE, parse_weight, show_weight},
	{0},
};

static_assert(RTE_DIM(setting_table) <= MAX_SETTINGS, "a file's reader tracks each setting");

void
settings_init(struct settings *settings)
{
	*settings = (struct settings){.config = CRAG_CONFIG_DEFAULTS};
	crag_qos_init(&settings->config.qos);
}

static void
print_section(const struct crag_config *config, const struct crag_qos_class *class, FILE *out)
{
	for (const struct setting *setting = setting_table; setting->name; setting++) {
		char *value = NULL;
		size_t length = 0;
		FILE *memory;

		if (!(setting->flags & SETTING_OF_SERVICE) != !class ||
		    !(memory = open_memstream(&value, &length)))
			continue;
		setting->show(config, class, memory);
		fclose(memory);
		if (length)
			fprintf(out, "%s = %s\n", setting->name, value);
		free(value);
	}
}

void
settings_print(const struct settings *settings, FILE *out)
{
	const struct crag_qos *qos = &settings->config.qos;

	print_section(&settings->config, NULL, out);
	for (unsigned int i = 0; i < qos->count; i++) {
		fprintf(out, "\n[service %s]\n", qos->classes[i].name);
		print_section(&settings->config, &qos->classes[i], out);
	}
}

/* The fewest insertions, deletions, changes and swaps of neighbours that make one of the other. */
static size_t
distance(const char *a, const char *b)
{
	size_t rows = strnlen(a, MAX_KEY), columns = strnlen(b, MAX_KEY);
	size_t cost[MAX_KEY + 1][MAX_KEY + 1] = {0};

	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			size_t least = i + j;

			if (i && j)
				least = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
					    cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				least = MIN(least, cost[i - 2][j - 2] + 1);
			cost[i][j] = least;
		}
	}
	return cost[rows][columns];
}

const struct setting *
setting_like(const char *name, bool of_service)
{
	const struct setting *best = NULL;
	size_t length = strlen(name), least = length <= 4 ? 2 : 3;

	for (const struct setting *setting = setting_table; setting->name; setting++) {
		size_t cost = distance(name, setting->name);

		if (length > 2 && (strstr(setting->name, name) ||
				   (strlen(setting->name) > 2 && strstr(name, setting->name))))
			cost = MIN(cost, 1);
		if (cost < least && !(setting->flags & SETTING_OF_SERVICE) != of_service) {
			best = setting;
			least = cost;
		}
	}
	return best;
}
