/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings that say what the daemon takes of its host. */
#include <ctype.h>

#include <rte_pci.h>

#include "daemon/config/values.h"

#define MIN_HUGEPAGES (128ull << 20)
#define MAX_HUGEPAGES (512ull << 30)

#define SOCKET_ONLY "udp:"
#define PORT_CURE                                                                                  \
	"give an interface such as eth1 or udp:eth1, a PCI address as `ethtool -i INTERFACE` "     \
	"prints it, or a virtual device such as net_memif0,role=server"

#define HOST(config) (&container_of(config, const struct settings, config)->host)

/* Takes the blanks from around each "=". */
static void
close_up(const char *text, char *out, size_t size)
{
	char *to = out;

	for (; *text && to < out + size - 1; text++)
		if (!isblank((unsigned char)*text) ||
		    (to > out && to[-1] != '=' && text[strspn(text, " \t")] != '='))
			*to++ = *text;
	*to = '\0';
}

static bool
add_interface(struct settings *settings, const char *word)
{
	struct crag_config *config = &settings->config;
	struct crag_port_interface new = {
		.socket_only = !strncasecmp(word, SOCKET_ONLY, strlen(SOCKET_ONLY))};
	const char *name = word + (new.socket_only ? strlen(SOCKET_ONLY) : 0);

	if (!*name || strlen(name) >= sizeof(new.name) || strpbrk(name, ":/="))
		return refuse(settings, PORT_CURE);
	snprintf(new.name, sizeof(new.name), "%s", name);
	for (unsigned int i = 0; i < config->interface_count; i++)
		if (!strcmp(config->interfaces[i].name, name))
			return refuse(settings, "%s is named twice: keep one of the two", name);
	config->interfaces[config->interface_count++] = new;
	return true;
}

static bool
add_port(struct settings *settings, char *name)
{
	struct host_settings *host = &settings->host;
	struct host_port port = {0};
	struct rte_pci_addr address;

	if (host->port_count + settings->config.interface_count == CRAG_MAX_DEVICES)
		return refuse(settings, "give at most %d ports", CRAG_MAX_DEVICES);
	port.is_pci = !rte_pci_addr_parse(name, &address);
	if (!port.is_pci && strncasecmp(name, "net_", 4) != 0)
		return add_interface(settings, name);
	for (char *at = name; *at; at++)
		*at = tolower((unsigned char)*at);
	if (port.is_pci)
		rte_pci_device_name(&address, port.device, sizeof(port.device));
	else
		snprintf(port.device, sizeof(port.device), "%s", name);
	if (settings->config.interface_count)
		return refuse(settings, "interfaces are numbered last: put %.40s in front of %s",
			      port.device, settings->config.interfaces->name);
	for (unsigned int i = 0; i < host->port_count; i++) {
		const struct host_port *other = &host->ports[i];
		int length = strcspn(other->device, ",");

		if (!strncmp(other->device, port.device, length) && !port.device[length])
			return refuse(settings, "%.40s is named twice: keep one of the two",
				      port.device);
		/* Otherwise an address for crag0 would land on another port than it seems to. */
		if (port.is_pci && (!other->is_pci || strcmp(other->device, port.device) > 0))
			return refuse(settings,
				      "DPDK numbers NICs by address, and before virtual devices: "
				      "put %.40s in front of %.*s",
				      port.device, RTE_MIN(length, 40), other->device);
	}
	host->ports[host->port_count++] = port;
	return true;
}

/* A comma parts ports from each other, and a port from its driver's arguments, which have a "=". */
static bool
parse_port(struct settings *settings, const char *text)
{
	struct host_settings *host = &settings->host;
	char words[HOST_DEVICE_MAX], *rest, *device = NULL;
	bool in_brackets = false, has_port = false;

	if (settings->replaces)
		host->port_count = settings->config.interface_count = 0;
	if (strlen(text) >= sizeof(words) - PCI_PRI_STR_SIZE)
		return refuse(settings, "it is too long: give the port as an EAL option");
	close_up(text, words, sizeof(words));
	for (char *word = strtok_r(words, SEPARATORS, &rest); word;
	     word = strtok_r(NULL, SEPARATORS, &rest)) {
		if (device && (in_brackets || strchr(word, '='))) {
			snprintf(device + strlen(device), HOST_DEVICE_MAX - strlen(device), ",%s",
				 word);
			in_brackets = (in_brackets || strchr(word, '[')) && !strchr(word, ']');
		} else if ((has_port = add_port(settings, word))) {
			/* An interface takes no arguments. */
			device = settings->config.interface_count
					 ? NULL
					 : host->ports[host->port_count - 1].device;
		} else {
			return false;
		}
	}
	return has_port || refuse(settings, PORT_CURE);
}

static void
write_port(const char *device, FILE *out)
{
	fputs(ftell(out) ? "\n" : "", out);
	if (strpbrk(device, "#;\"'"))
		write_quoted(device, out);
	else
		fputs(device, out);
}

static void
show_port(SHOW)
{
	char word[sizeof(SOCKET_ONLY) + sizeof(config->interfaces->name)];

	for (unsigned int i = 0; i < HOST(config)->port_count; i++)
		write_port(HOST(config)->ports[i].device, out);
	for (unsigned int i = 0; i < config->interface_count; i++) {
		snprintf(word, sizeof(word), "%s%s",
			 config->interfaces[i].socket_only ? SOCKET_ONLY : "",
			 config->interfaces[i].name);
		write_port(word, out);
	}
}

static bool
parse_cores(struct settings *settings, const char *text)
{
	cpu_set_t *cores = &settings->host.cores;
	unsigned int first, last;

	CPU_ZERO(cores);
	if (!strcasecmp(text, "auto"))
		return true;
	do {
		if (!(text = scan_range(text, 0, CPU_SETSIZE - 1, &first, &last)))
			return refuse(settings,
				      "give CPU numbers and rising ranges, as in 2-5, 8; or auto");
		while (first <= last)
			CPU_SET(first++, cores);
	} while (*(text += strspn(text, SEPARATORS)));
	return CPU_COUNT(cores) <= RTE_MAX_LCORE ||
	       refuse(settings, "give at most %d CPUs", RTE_MAX_LCORE);
}

static void
show_cores(SHOW)
{
	const cpu_set_t *cores = &HOST(config)->cores;
	const char *separator = "";

	for (int first = 0, last; first < CPU_SETSIZE; first = last + 1) {
		if (!CPU_ISSET(last = first, cores))
			continue;
		while (last + 1 < CPU_SETSIZE && CPU_ISSET(last + 1, cores))
			last++;
		fprintf(out, "%s%d", separator, first);
		if (last > first)
			fprintf(out, "-%d", last);
		separator = ", ";
	}
}

static bool
parse_hugepages(struct settings *settings, const char *text)
{
	struct host_settings *host = &settings->host;
	bool on = true;

	host->hugepages = 0;
	host->no_hugepages = read_switch(settings, text, &on) && !on;
	return host->no_hugepages || !strcasecmp(text, "auto") ||
	       read_size(settings, text, MIN_HUGEPAGES, MAX_HUGEPAGES, &host->hugepages) ||
	       refuse(settings, "give auto, off, or a size from 128M to 512G with its unit, not a "
				"number of pages");
}

static void
show_hugepages(SHOW)
{
	if (HOST(config)->no_hugepages)
		fputs("off", out);
	else if (HOST(config)->hugepages)
		write_size(HOST(config)->hugepages, out);
}

static bool
parse_idle(struct settings *settings, const char *text)
{
	for (enum crag_idle_mode mode = 0; mode < CRAG_IDLE_END; mode++) {
		settings->config.idle = mode;
		if (!strcasecmp(text, crag_idle_names[mode]))
			return true;
	}
	return refuse(settings, "give auto, spin, yield, nap or sleep");
}

static void
show_idle(SHOW)
{
	fputs(crag_idle_names[config->idle], out);
}

static const char *const log_levels[] = {"error", "warning", "info", "debug"};

static bool
parse_log_level(struct settings *settings, const char *text)
{
	for (int i = 0; i < (int)RTE_DIM(log_levels); i++) {
		settings->config.log_level = CRAG_LOG_ERROR + i;
		if (!strcasecmp(text, log_levels[i]))
			return true;
	}
	return refuse(
		settings,
		"give error, warning, info or debug; DPDK's own --log-level goes before \"--\"");
}

static void
show_log_level(SHOW)
{
	fputs(log_levels[config->log_level - CRAG_LOG_ERROR], out);
}

const struct setting host_settings[] = {
	{"port", SETTING_REPEATS, parse_port, show_port, "DEVICE",
	 "an interface, udp:INTERFACE, a PCI address or a virtual device", NEEDS_RESTART},
	{"cores", 0, parse_cores, show_cores, "CPUS",
	 "the CPUs of the engines, as in 2-5,8 (auto: the last CPU)", NEEDS_RESTART},
	{"hugepages", 0, parse_hugepages, show_hugepages, "SIZE",
	 "hugepage memory to allocate at the start, off or auto (auto)", NEEDS_RESTART},
	{"idle", 0, parse_idle, show_idle, "MODE",
	 "what an idle engine does: auto (default), spin, yield, nap or sleep", NEEDS_RESTART},
	{"log-level", 0, parse_log_level, show_log_level, "LEVEL",
	 "error, warning, info (default) or debug; give it after \"--\"", RELOADS(log_level)},
	{0},
};
