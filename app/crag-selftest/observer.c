/* SPDX-License-Identifier: BSD-3-Clause */
#include "observer.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "report.h"

#define LINE_COLUMNS 100
#define COUNT_COLUMNS 14

bool
observer_begin(struct observer *observer, struct device *device)
{
	*observer = (struct observer){.device = device};
	if (!observer_update(observer))
		return false;
	observer->before = json_incref(observer->now);
	return true;
}

static bool
refresh(struct device *device, enum crag_op op, json_t **report)
{
	json_t *fresh = device_report(device, op);

	if (fresh) {
		json_decref(*report);
		*report = fresh;
	}
	return fresh;
}

bool
observer_update(struct observer *observer)
{
	return refresh(observer->device, CRAG_OP_STATS, &observer->now) &&
	       refresh(observer->device, CRAG_OP_STATUS, &observer->status);
}

void
observer_end(struct observer *observer)
{
	json_decref(observer->status);
	json_decref(observer->before);
	json_decref(observer->now);
}

static json_int_t
growth_in(const struct observer *observer, const char *group, const char *counter)
{
	return report_integer(json_object_get(observer->now, group), counter) -
	       report_integer(json_object_get(observer->before, group), counter);
}

json_int_t
observer_growth(const struct observer *observer, const char *counter)
{
	return growth_in(observer, "counters", counter);
}

const char *
observer_port(const struct observer *observer, const char *key)
{
	return report_string(json_object_get(observer->status, "port"), key);
}

bool
observer_address(const struct observer *observer, union crag_cm_address *address)
{
	json_t *first = json_array_get(json_object_get(observer->status, "gids"), 0);
	const char *text = report_string(first, "address");
	struct sockaddr_in v4 = {.sin_family = AF_INET};
	struct sockaddr_in6 v6 = {.sin6_family = AF_INET6};

	if (inet_pton(AF_INET, text, &v4.sin_addr) == 1) {
		*address = (union crag_cm_address){.v4 = v4};
		return true;
	}
	if (inet_pton(AF_INET6, text, &v6.sin6_addr) != 1)
		return false;
	if (IN6_IS_ADDR_LINKLOCAL(&v6.sin6_addr))
		v6.sin6_scope_id = observer->device->ifindex;
	*address = (union crag_cm_address){.v6 = v6};
	return true;
}

void
observer_print_host(void)
{
	FILE *cpus = fopen("/proc/cpuinfo", "re");
	char line[256], model[128] = "unknown CPU";
	struct utsname system;

	while (cpus && fgets(line, sizeof(line), cpus) &&
	       sscanf(line, "model name : %127[^\n]", model) != 1)
		;
	if (cpus)
		fclose(cpus);
	uname(&system);
	printf("crag selftest " CRAG_VERSION ", as uid %u\nHost: Linux %s, %s, %ld CPUs\n",
	       getuid(), system.release, model, sysconf(_SC_NPROCESSORS_ONLN));
}

void
observer_print_device(const struct observer *observer)
{
	json_t *engines = json_object_get(observer->status, "engines");

	report_print(observer->status,
		     "Device: {device}, cragd {version}, hugepages {hugepages}, ICRC {icrc}, ");
	printf("engines %zu", json_array_size(engines));
	report_print(json_array_get(engines, 0), ", idle mode {idle}\n");
	report_print(json_object_get(observer->status, "port"),
		     "Port: {state}, {name} ({driver}), link MTU {link_mtu}, RoCE MTU {roce_mtu}, "
		     "queues {queues}\n"
		     "  pause {pause}, PFC {pfc}, NUMA node {numa_node}, IPv4 checksum by "
		     "{ipv4_checksum}\n");
}

static void
print_group(const struct observer *observer, const char *group, const char *title)
{
	const char *name;
	json_t *value;
	int column = 0;

	json_object_foreach(json_object_get(observer->now, group), name, value) {
		json_int_t growth = growth_in(observer, group, name);

		if (!growth)
			continue;
		if (!column)
			column = printf("%s:", title);
		else if (column + (int)strlen(name) + COUNT_COLUMNS > LINE_COLUMNS)
			column = printf(",\n ");
		else
			column += printf(",");
		column += printf(" ");
		column += report_print_text(name);
		column += printf(" %+" JSON_INTEGER_FORMAT, growth);
	}
	if (column)
		putchar('\n');
}

void
observer_print_counters(const struct observer *observer)
{
	putchar('\n');
	print_group(observer, "counters", "Counters");
	print_group(observer, "nic", "NIC");
	print_group(observer, "driver", "Driver");
}
