/* SPDX-License-Identifier: BSD-3-Clause */
/* crag check: the host's hugepages and cores, and the rights that a daemon would have. */
#include <inttypes.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "check.h"

#define MIB (1ull << 20)
#define LEAST_HUGEPAGES (128 * MIB)
#define USUAL_HUGEPAGES (512 * MIB)
#define CPUS "/sys/devices/system/cpu"
#define NODES "/sys/devices/system/node"

/* The bytes that `counter` counts in the pools of `size`, which is a pattern. */
static uint64_t
count_pages(const struct check *check, int node, const char *size, const char *counter)
{
	glob_t pools =
		node == NO_NODE
			? files_like(check, "/sys/kernel/mm/hugepages/hugepages-%s", size)
			: files_like(check, NODES "/node%d/hugepages/hugepages-%s", node, size);
	uint64_t bytes = 0;

	for (size_t i = 0; i < pools.gl_pathc; i++) {
		const char *pool = pools.gl_pathv[i] + strlen(check->root);
		long long pages = file_number(check, "%s/%s_hugepages", pool, counter);

		bytes += MAX(pages, 0) * strtoull(strrchr(pool, '-') + 1, NULL, 10) << 10;
	}
	globfree(&pools);
	return bytes;
}

/* A daemon that runs holds its own share, so then all pages count. */
static uint64_t
usable_pages(const struct check *check, int node)
{
	if (file_exists(check, "/sys/class/net/crag0"))
		return count_pages(check, node, "*", "nr");
	return count_pages(check, node, "*", "free") - count_pages(check, node, "*", "resv");
}

/* dpdk-hugepages.py sets a node's total, and hugeadm adds to the machine's. */
static void
cure_hugepages(const struct check *check, int node, uint64_t lacking)
{
	uint64_t pages = howmany(lacking, 2 * MIB);
	uint64_t total = count_pages(check, node, "2048kB", "nr") / MIB + 2 * pages;

	if (node == NO_NODE)
		cure("dpdk-hugepages.py --pagesize 2M --reserve %" PRIu64
		     "M  # or hugeadm --pool-pages-min 2M:+%" PRIu64,
		     total, pages);
	else
		cure("dpdk-hugepages.py --pagesize 2M --node %d --reserve %" PRIu64 "M", node,
		     total);
}

static bool
is_numa(const struct check *check, const struct check_port *port)
{
	glob_t nodes = files_like(check, NODES "/node[0-9]*");
	bool several = nodes.gl_pathc > 1;

	globfree(&nodes);
	return several && port->node != NO_NODE;
}

static void
check_without_hugepages(struct check *check)
{
	for (unsigned int i = 0; i < check->port_count; i++) {
		if (check->ports[i].is_unprotected) {
			finding(check, FAIL, "hugepages",
				"hugepages are off, but %s needs them because it has no IOMMU",
				check->ports[i].name);
			cure_by_setting(check, "hugepages", "auto", "");
			return;
		}
	}
	finding(check, FINE, "hugepages", "hugepages are off");
}

void
check_hugepages(struct check *check)
{
	uint64_t needed = check->hugepages ?: LEAST_HUGEPAGES,
		 usable = usable_pages(check, NO_NODE);
	uint64_t wanted = check->hugepages ?: USUAL_HUGEPAGES;
	bool are_required = check->hugepages;
	int home = NO_NODE;

	if (check->no_hugepages) {
		check_without_hugepages(check);
		return;
	}
	for (unsigned int i = check->port_count; i--;) {
		are_required |= check->ports[i].is_pci;
		home = is_numa(check, &check->ports[i]) ? check->ports[i].node : home;
	}
	finding(check,
		usable >= needed ? FINE
		: are_required	 ? FAIL
				 : WARN,
		"hugepages", "%llu MiB are available to cragd, which %s %llu", usable / MIB,
		are_required ? "needs" : "is faster with", needed / MIB);
	if (usable < needed) {
		cure_hugepages(check, home, wanted - usable_pages(check, home));
		return;
	}
	for (const struct check_port *port = check->ports; port < check->ports + check->port_count;
	     port++) {
		if (is_numa(check, port) &&
		    (usable = usable_pages(check, port->node)) < LEAST_HUGEPAGES) {
			finding(check, FAIL, "numa",
				"%s needs its buffers on NUMA node %d, which has only %llu MiB of "
				"hugepages",
				port->name, port->node, usable / MIB);
			cure_hugepages(check, port->node, wanted - usable);
		}
	}
}

static cpu_set_t
without(const cpu_set_t *cpus, const cpu_set_t *others)
{
	cpu_set_t rest;

	CPU_AND(&rest, cpus, others);
	CPU_XOR(&rest, &rest, cpus);
	return rest;
}

/* CPU 0 is the one that the kernel can least do without. */
static cpu_set_t
last_of(const cpu_set_t *cpus, int count)
{
	cpu_set_t last;

	CPU_ZERO(&last);
	for (int cpu = CPU_SETSIZE - 1; cpu >= 0 && CPU_COUNT(&last) < count; cpu--)
		if (CPU_ISSET(cpu, cpus))
			CPU_SET(cpu, &last);
	return last;
}

static void
cure_cores(const struct check *check, const cpu_set_t *choice, int count)
{
	char text[CHECK_TEXT];
	cpu_set_t cpus = last_of(choice, count);

	cure_by_setting(check, "cores", format_cpus(&cpus, text), "");
}

static void
check_numa(struct check *check, const cpu_set_t *cores)
{
	char text[CHECK_TEXT];
	cpu_set_t near;

	CPU_ZERO(&near);
	for (const struct check_port *port = check->ports; port < check->ports + check->port_count;
	     port++) {
		if (!is_numa(check, port))
			continue;

		cpu_set_t cpus =
			parse_cpus(file_text(check, text, NODES "/node%d/cpulist", port->node));

		CPU_OR(&near, &near, &cpus);
	}

	cpu_set_t far = without(cores, &near);

	if (!CPU_COUNT(&near) || !CPU_COUNT(&far)) {
		finding(check, FINE, "numa", "every engine is on a port's NUMA node");
		return;
	}
	finding(check, WARN, "numa", "CPU %s is not on a port's NUMA node, which lowers throughput",
		format_cpus(&far, text));
	cure_cores(check, &near, CPU_COUNT(cores));
}

static void
check_isolation(struct check *check, const cpu_set_t *cores, const cpu_set_t *online)
{
	char text[CHECK_TEXT], options[CHECK_TEXT + 16];
	cpu_set_t isolated = parse_cpus(file_text(check, text, CPUS "/isolated"));
	cpu_set_t shared = without(cores, &isolated);

	if (check->yields_cpu || !CPU_COUNT(&shared)) {
		finding(check, FINE, "isolation", "CPU %s is %s", format_cpus(cores, text),
			check->yields_cpu ? "released when its engine is idle" : "isolated");
		return;
	}
	finding(check, WARN, "isolation", "other work may run on CPU %s, which raises latency",
		format_cpus(&shared, text));
	CPU_OR(&isolated, &isolated, cores);
	if (CPU_EQUAL(&isolated, online)) {
		cure_by_setting(check, "idle", "nap", "  # no other CPU is left");
		return;
	}
	snprintf(options, sizeof(options), "isolcpus=%s", format_cpus(&isolated, text));
	cure_by_kernel_option("cores", options);
}

void
check_cores(struct check *check)
{
	char text[CHECK_TEXT];
	cpu_set_t online = parse_cpus(file_text(check, text, CPUS "/online"));
	cpu_set_t isolated = parse_cpus(file_text(check, text, CPUS "/isolated"));
	/* A process does not start on isolated CPUs, so cragd does not take one by default. */
	cpu_set_t usual = without(&online, &isolated);
	cpu_set_t cores = CPU_COUNT(&check->cores) ? check->cores : last_of(&usual, 1);
	cpu_set_t absent = without(&cores, &online);
	int devices = check->bond ? 1 : check->port_count;

	if (CPU_COUNT(&absent)) {
		finding(check, FAIL, "cores", "there is no CPU %s online",
			format_cpus(&absent, text));
		cure_cores(check, &online,
			   MAX(devices, MIN(CPU_COUNT(&cores), CPU_COUNT(&online) - 1)));
	} else if (CPU_COUNT(&cores) < devices) {
		finding(check, FAIL, "cores", "%d devices need a CPU each, but cores gives only %d",
			devices, CPU_COUNT(&cores));
		cure_cores(check, &online, devices);
	} else {
		check_numa(check, &cores);
		check_isolation(check, &cores, &online);
	}
}

static bool
is_capable(const struct check *check, int capability)
{
	char text[CHECK_TEXT];
	const char *mask = file_line(check, "/proc/self/status", "CapEff:", text);

	return mask && strtoull(mask, NULL, 16) >> capability & 1;
}

static void
check_memlock(struct check *check)
{
	char text[CHECK_TEXT];
	const char *limit = file_line(check, "/proc/self/limits", "Max locked memory", text) ?: "0";
	uint64_t bytes = strtoull(limit += strspn(limit, " "), NULL, 10);
	bool pins = false;

	for (unsigned int i = 0; i < check->port_count; i++)
		pins |= check->ports[i].pins;
	if (!pins) {
		finding(check, FINE, "memlock", "no port pins memory");
	} else if (*limit == 'u' || is_capable(check, CAP_IPC_LOCK) ||
		   bytes >= MAX(check->hugepages, USUAL_HUGEPAGES)) {
		finding(check, FINE, "memlock", "cragd may pin its buffers");
	} else {
		finding(check, WARN, "memlock",
			"started from this shell, cragd may pin only %" PRIu64
			" KiB; the systemd unit has no limit",
			bytes >> 10);
		cure("sudo prlimit --memlock=unlimited --pid $$");
	}
}

static void
check_pinning(struct check *check)
{
	if (file_number(check, "/proc/sys/kernel/io_uring_disabled") < 2) {
		finding(check, FINE, "pinning",
			"cragd may use io_uring to pin its clients' memory");
		return;
	}
	finding(check, WARN, "pinning",
		"io_uring is switched off, so programs must copy their private memory themselves, "
		"which is slower");
	cure("sudo sysctl kernel.io_uring_disabled=1  # allows it for privileged processes such as "
	     "cragd");
}

void
check_rights(struct check *check)
{
	check_memlock(check);
	check_pinning(check);
}
