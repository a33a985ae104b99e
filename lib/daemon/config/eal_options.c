/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/config/eal_options.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_debug.h>

#include "daemon/base/log.h"
#include "daemon/config/eal.h"

#define MIB_WITHOUT_HUGEPAGES 256

static bool
chooses_cores(int argc, char **argv)
{
	return CRAG_EAL_HAS("-l", "-c", "--lcores");
}

static bool
chooses_memory(int argc, char **argv)
{
	return CRAG_EAL_HAS("-m", "--no-huge", "--huge-dir", "--socket-mem", "--legacy-mem");
}

/* net_impair is no port, but stands in front of one. */
static bool
chooses_ports(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		const char *device = !strcmp(argv[i], "--vdev") && i + 1 < argc ? argv[i + 1]
				     : !strncmp(argv[i], "--vdev=", 7)		? argv[i] + 7
										: "";

		if (*device && strncmp(device, "net_impair", 10) != 0)
			return true;
	}
	return CRAG_EAL_HAS("-a", "--allow");
}

struct eal_choices
eal_choices_of(int argc, char **argv)
{
	return (struct eal_choices){chooses_ports(argc, argv), chooses_cores(argc, argv),
				    chooses_memory(argc, argv)};
}

void
eal_drop_replaced(struct eal_choices choices, struct settings *settings)
{
	struct host_settings *host = &settings->host;

	if (choices.ports)
		host->port_count = settings->config.interface_count = 0;
	if (choices.cores)
		CPU_ZERO(&host->cores);
	if (choices.memory) {
		host->no_hugepages = false;
		host->hugepages = 0;
	}
}

static void
write_ports(const struct host_settings *host, int argc, char **argv, FILE *out)
{
	if (chooses_ports(argc, argv))
		return;
	for (const struct host_port *port = host->ports; port < host->ports + host->port_count;
	     port++)
		if (!port->is_pci || !CRAG_EAL_HAS("--no-pci"))
			fprintf(out, "--%s=%s%c", port->is_pci ? "allow" : "vdev", port->device, 0);
}

/* -l would refuse a CPU whose number is above DPDK's count of lcores. */
static void
write_cores(const cpu_set_t *cores, FILE *out)
{
	for (int cpu = 0, lcore = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, cores)) {
			fprintf(out, "%s%d@%d", lcore ? "," : "--lcores=", lcore, cpu);
			lcore++;
		}
	}
	fputc(0, out);
}

static void
write_memory(const struct host_settings *host, int argc, char **argv, FILE *out)
{
	if (host->no_hugepages)
		fprintf(out, "--no-huge%c-m%d%c", 0, MIB_WITHOUT_HUGEPAGES, 0);
	if (host->hugepages)
		fprintf(out, "-m%" PRIu64 "%c", host->hugepages >> 20, 0);
	if (host->hugepages && !CRAG_EAL_HAS("--in-memory"))
		fprintf(out, "--in-memory%c", 0);
}

void
eal_options_from(const struct host_settings *host, int argc, char **argv,
		 struct eal_options *options)
{
	*options = (struct eal_options){0};

	FILE *out = fmemopen(options->text, sizeof(options->text), "w");

	RTE_VERIFY(out);
	write_ports(host, argc, argv, out);
	if (CPU_COUNT(&host->cores) && !chooses_cores(argc, argv))
		write_cores(&host->cores, out);
	if (!chooses_memory(argc, argv))
		write_memory(host, argc, argv, out);
	fclose(out);
	for (char *word = options->text; *word; word += strlen(word) + 1)
		options->words[options->count++] = word;
}

/* What DPDK says of these names neither the setting nor the cure. */
static int
check_host(const struct host_settings *host, int argc, char **argv)
{
	char path[64];

	for (int cpu = 0; cpu < CPU_SETSIZE && !chooses_cores(argc, argv); cpu++) {
		snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/topology", cpu);
		if (CPU_ISSET(cpu, &host->cores) && access(path, F_OK)) {
			crag_log("there is no CPU %d online: set cores to CPUs that lscpu lists",
				 cpu);
			return -EINVAL;
		}
	}

	uint64_t spare = crag_eal_free_hugepages();

	if (host->hugepages <= spare || chooses_memory(argc, argv))
		return 0;
	if (crag_eal_lacks_room_for_two(host->hugepages))
		return -ENOMEM;
	crag_log("hugepages asks for %" PRIu64 " MiB, and %" PRIu64
		 " are free: `crag check` gives the command that reserves them",
		 host->hugepages >> 20, spare >> 20);
	return -ENOMEM;
}

int
eal_start(struct settings *settings, int argc, char **argv)
{
	/* DPDK keeps pointers to some of its options. */
	static struct eal_options options;
	struct host_settings *host = &settings->host;

	if (chooses_ports(argc, argv))
		settings->config.interface_count = 0;
	/* The buffers of a shared port are ordinary memory. */
	if (settings->config.interface_count && !host->port_count && !host->hugepages &&
	    !CRAG_EAL_HAS("--in-memory"))
		host->no_hugepages = true;

	int err = check_host(host, argc, argv);
	char **all = err ? NULL : calloc(argc + EAL_OPTIONS_MAX + 1, sizeof(*all));

	if (!all)
		return err ?: -ENOMEM;
	eal_options_from(host, argc, argv, &options);
	memcpy(mempcpy(all, argv, argc * sizeof(*all)), options.words,
	       options.count * sizeof(*all));
	err = crag_eal_init(argc + options.count, all, settings->config.quiet);
	free(all);
	return err;
}
