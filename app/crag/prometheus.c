/* SPDX-License-Identifier: BSD-3-Clause */
#include "prometheus.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"
#include "snapshot.h"

#define NAME_SIZE 96
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

/* The format wants all samples of a metric together, under one heading. */
static void
print_heading(const char *metric, const char *help)
{
	const char *last = strrchr(metric, '_');

	printf("# HELP %s %s\n# TYPE %s %s\n", metric, help, metric,
	       last && !strcmp(last, "_total") ? "counter" : "gauge");
}

/* Leaves the labels open. */
static void
begin_sample(const char *metric, const struct snapshot_device *device)
{
	printf("%s{device=\"%s\"", metric, report_string(device->stats, "device"));
}

static void
add_label(const char *label, const char *value)
{
	printf(",%s=\"", label);
	for (; *value; value++) {
		if (*value == '"' || *value == '\\')
			putchar('\\');
		putchar(*value >= ' ' && *value <= '~' ? *value : '?');
	}
	putchar('"');
}

static void
end_sample(uint64_t value)
{
	printf("} %" PRIu64 "\n", value);
}

static void
print_states(const struct snapshot *snapshot)
{
	print_heading("crag_port_active", "1 while the port is active, else 0.");
	for (const struct snapshot_device *each = snapshot->devices; each->stats; each++) {
		begin_sample("crag_port_active", each);
		end_sample(!strcmp(report_string(each->stats, "state"), "active"));
	}
}

static void
print_group(const struct snapshot *snapshot, const char *group, const char *prefix)
{
	char metric[NAME_SIZE], help[2 * NAME_SIZE];
	const char *name;
	json_t *value;

	json_object_foreach(json_object_get(snapshot->devices[0].stats, group), name, value) {
		snprintf(metric, sizeof(metric), "%s%s_total", prefix, name);
		snprintf(help, sizeof(help), "%s.%s of crag stats --json.", group, name);
		print_heading(metric, help);
		for (const struct snapshot_device *each = snapshot->devices; each->stats; each++) {
			begin_sample(metric, each);
			end_sample(report_integer(json_object_get(each->stats, group), name));
		}
	}
}

/* Drivers choose the names, which need not be fit for a metric. */
static void
print_drivers(const struct snapshot *snapshot)
{
	const char *name;
	json_t *value;

	print_heading("crag_driver_events_total", "What the NIC's driver counts, by its own name.");
	for (const struct snapshot_device *each = snapshot->devices; each->stats; each++) {
		json_object_foreach(json_object_get(each->stats, "driver"), name, value) {
			begin_sample("crag_driver_events_total", each);
			add_label("name", name);
			end_sample(json_integer_value(value));
		}
	}
}

static void
print_engines(const struct snapshot *snapshot, const char *metric, const char *help,
	      const char *key, double unit)
{
	json_t *engine;
	size_t index;

	print_heading(metric, help);
	for (const struct snapshot_device *each = snapshot->devices; each->stats; each++) {
		json_array_foreach(json_object_get(each->stats, "engines"), index, engine) {
			begin_sample(metric, each);
			printf(",engine=\"%zu\"} %.15g\n", index,
			       (double)report_integer(engine, key) * unit);
		}
	}
}

static const char *const client_metrics[][2] = {
	{"crag_client_qps", "QPs that the client has."},
	{"crag_client_mapped_regions", "Regions of the client that the daemon maps."},
	{"crag_client_copied_regions", "Regions of the client that are pinned or relayed."},
	{"crag_client_tx_packets_total", "Frames that the client's QPs have sent."},
	{"crag_client_tx_bytes_total", "Bytes in the frames that the client's QPs have sent."},
	{"crag_client_rx_packets_total", "Frames that the client's QPs have received."},
	{"crag_client_rx_bytes_total", "Bytes in the frames that the client's QPs have received."},
};

static void
print_client(const struct snapshot_device *device, const struct listing_client *client,
	     size_t which)
{
	const struct crag_listing_client *row = &client->row;
	const struct crag_listing_traffic *traffic = &client->traffic;
	const uint64_t values[] = {
		row->qps,	   row->mapped_regions, row->copied_regions, traffic->tx_packets,
		traffic->tx_bytes, traffic->rx_packets, traffic->rx_bytes};

	static_assert(COUNT(values) == COUNT(client_metrics), "a value for each metric");
	/* A gap does no harm, but a counter that falls is taken to have begun again. */
	if (client->unsettled && strstr(client_metrics[which][0], "_total"))
		return;
	begin_sample(client_metrics[which][0], device);
	add_label("client", row->name);
	printf(",pid=\"%u\",uid=\"%u\",context=\"%" PRIu64 "\"", row->pid, row->uid, row->id);
	end_sample(values[which]);
}

static void
print_all(const struct snapshot *snapshot)
{
	print_states(snapshot);
	print_group(snapshot, "counters", "crag_");
	print_group(snapshot, "nic", "crag_nic_");
	print_drivers(snapshot);
	print_engines(snapshot, "crag_engine_busy_seconds_total",
		      "Time in which the engine had work.", "busy_ns", 1e-9);
	print_engines(snapshot, "crag_engine_qps", "QPs that the engine owns.", "qps", 1);
	for (size_t which = 0; which < COUNT(client_metrics); which++) {
		print_heading(client_metrics[which][0], client_metrics[which][1]);
		for (const struct snapshot_device *each = snapshot->devices; each->stats; each++) {
			for (size_t i = 0; i < each->listing.client_count; i++)
				print_client(each, &each->listing.clients[i], which);
		}
	}
}

int
prometheus_print(const char *name)
{
	struct device devices[CRAG_MAX_DEVICES];
	unsigned int count = devices_open(devices, name);
	struct snapshot snapshot;

	if (!count)
		return EXIT_FAILURE;

	const struct device *failed = snapshot_take(devices, count, &snapshot);

	if (!failed)
		print_all(&snapshot);
	snapshot_free(&snapshot);
	return failed ? device_print_error(failed) : EXIT_SUCCESS;
}
