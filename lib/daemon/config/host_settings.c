/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings that say what the daemon takes of its host. */
#include <ctype.h>

#include <rte_pci.h>

#include "daemon/config/values.h"

#define MIN_HUGEPAGES (128ull << 20)
#define MAX_HUGEPAGES (512ull << 30)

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
add_port(struct settings *settings, char *name)
{
	struct host_settings *host = &settings->host;
	struct host_port port = {0};
	struct rte_pci_addr address;

	for (char *at = name; *at; at++)
		*at = tolower((unsigned char)*at);
	port.is_pci = !rte_pci_addr_parse(name, &address);
	if (port.is_pci)
		rte_pci_device_name(&address, port.device, sizeof(port.device));
	else if (!strncmp(name, "net_", 4))
		snprintf(port.device, sizeof(port.device), "%s", name);
	else
		return refuse(
			settings,
			"give a PCI address as `ethtool -i INTERFACE` prints it, or a virtual "
			"device such as net_af_packet0,iface=eth1");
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
	if (host->port_count == CRAG_MAX_DEVICES)
		return refuse(settings, "give at most %d ports", CRAG_MAX_DEVICES);
	host->ports[host->port_count++] = port;
	return true;
}

/* A comma parts ports from each other, and a port from its driver's arguments, which have a "=". */
static bool
parse_port(struct settings *settings, const char *text)
{
	struct host_settings *host = &settings->host;
	char words[HOST_DEVICE_MAX], *rest, *device = NULL;
	bool in_brackets = false;

	if (settings->replaces)
		host->port_count = 0;
	if (strlen(text) >= sizeof(words) - PCI_PRI_STR_SIZE)
		return refuse(settings, "it is too long: give the port as an EAL option");
	close_up(text, words, sizeof(words));
	for (char *word = strtok_r(words, SEPARATORS, &rest); word;
	     word = strtok_r(NULL, SEPARATORS, &rest)) {
		if (device && (in_brackets || strchr(word, '='))) {
			snprintf(device + strlen(device), HOST_DEVICE_MAX - strlen(device), ",%s",
				 word);
			in_brackets = (in_brackets || strchr(word, '[')) && !strchr(word, ']');
		} else if (add_port(settings, word)) {
			device = host->ports[host->port_count - 1].device;
		} else {
			return false;
		}
	}
	return device || refuse(settings, "give a PCI address or a virtual device");
}

static void
show_port(SHOW)
{
	for (unsigned int i = 0; i < HOST(config)->port_count; i++) {
		const char *device = HOST(config)->ports[i].device;

		fputs(i ? "\n" : "", out);
		if (strpbrk(device, "#;\"'"))
			write_quoted(device, out);
		else
			fputs(device, out);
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

const struct setting host_settings[] = {
	{"port", SETTING_REPEATS, parse_port, show_port, "DEVICE",
	 "a PCI address or a virtual device"},
	{"cores", 0, parse_cores, show_cores, "CPUS",
	 "the CPUs of the engines, as in 2-5,8 (auto: the last CPU)"},
	{"hugepages", 0, parse_hugepages, show_hugepages, "SIZE",
	 "hugepage memory to allocate at the start, off or auto (auto)"},
	{"idle", 0, parse_idle, show_idle, "MODE",
	 "what an idle engine does: auto (default), spin, yield, nap or sleep"},
	{0},
};
