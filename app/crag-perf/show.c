/* SPDX-License-Identifier: BSD-3-Clause */
#include "show.h"

#include <pthread.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "probe.h"

#define LISTED_QPS 32

static struct {
	pthread_mutex_t lock;
	json_t *cleared, *shown; /* the counters at those times */
	uint64_t shown_at;
} port = {.lock = PTHREAD_MUTEX_INITIALIZER};

static double
real(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

static void
print_json(const json_t *object)
{
	json_dumpf(object, stdout, JSON_REAL_PRECISION(7));
	putchar('\n');
}

static const char *
verdict(const json_t *result)
{
	return json_is_true(json_object_get(result, "verified")) ? "right" : "WRONG";
}

static void
print_row(const json_t *result, bool first)
{
	const json_t *latency = json_object_get(result, "latency");
	const json_t *packets = json_object_get(result, "packets");

	if (first)
		printf("%-5s %10s %9s %9s %9s %9s %9s %14s %10s %8s  %s\n", "op", "size", "Gb/s",
		       "M msg/s", "p50 us", "p99 us", "p99.9 us", "cycles/packet", "packets",
		       "resent", "bytes");
	printf("%-5s %10.0f %9.2f %9.3f %9.2f %9.2f %9.2f %14.0f %10.0f %8.0f  %s\n",
	       perf_text(result, "op"), real(result, "size"), real(result, "gbps"),
	       real(result, "mmsgs"), real(latency, "p50"), real(latency, "p99"),
	       real(latency, "p99.9"), real(result, "cycles_per_packet"), real(packets, "needed"),
	       real(packets, "resent"), verdict(result));
}

static void
print_alone(const json_t *result)
{
	const json_t *latency = json_object_get(result, "latency");
	const json_t *bulk = json_object_get(result, "bulk");
	const json_t *packets = json_object_get(result, "packets");
	double qps = real(result, "qps") + real(result, "idle_qps");

	printf("%s of %.0f B on %.0f QP%s: %.2f Gb/s, %.3f M messages/s, %.2f us one way; the "
	       "bytes are %s\n",
	       perf_text(result, "op"), real(result, "size"), real(result, "qps"),
	       real(result, "qps") == 1 ? "" : "s", real(result, "gbps"), real(result, "mmsgs"),
	       real(result, "usec"), verdict(result));
	printf("  one way, us:      min %.2f  p50 %.2f  p90 %.2f  p99 %.2f  p99.9 %.2f  max %.2f\n",
	       real(latency, "min"), real(latency, "p50"), real(latency, "p90"),
	       real(latency, "p99"), real(latency, "p99.9"), real(latency, "max"));
	printf("  cycles a packet:  %.0f here, %.0f at the other end\n",
	       real(result, "cycles_per_packet"), real(result, "peer_cycles_per_packet"));
	printf("  memory access:    %s\n", perf_text(result, "path"));
	printf("  data packets:     %.0f needed", real(packets, "needed"));
	if (real(packets, "sent") > 0)
		printf(", %.0f sent", real(packets, "sent"));
	printf("\n  resent packets:   %.0f\n", real(packets, "resent"));
	if (qps > 1) {
		printf("  set-up:           %.0f QPs in %.3f s", qps,
		       real(result, "setup_seconds"));
		if (real(result, "daemon_bytes_per_qp") > 0)
			printf(", %.0f B of the daemon's memory each",
			       real(result, "daemon_bytes_per_qp"));
		putchar('\n');
	}
	if (json_is_object(bulk)) {
		printf("  bulk QP:          %.2f Gb/s", real(bulk, "gbps"));
		if (real(bulk, "drain_usec") > 0)
			printf(", %.0f B in flight, which drain in %.1f us",
			       real(bulk, "bytes_in_flight"), real(bulk, "drain_usec"));
		putchar('\n');
	}
}

void
perf_show_result(const struct perf_options *options, json_t *result, unsigned int row)
{
	flockfile(stdout);
	if (options->json)
		print_json(result);
	else if (row)
		print_row(result, row == 1);
	else
		print_alone(result);
	funlockfile(stdout);
}

static void
print_port(const json_t *stats)
{
	json_t *counters = json_object_get(stats, "counters"), *value;
	const char *name;

	printf("\n  ######################## statistics for %s ########################\n",
	       perf_text(stats, "device"));
	printf("  RX-packets: %-14.0f RX-bytes: %.0f\n  TX-packets: %-14.0f TX-bytes: %.0f\n",
	       real(counters, "rx_packets"), real(counters, "rx_bytes"),
	       real(counters, "tx_packets"), real(counters, "tx_bytes"));
	json_object_foreach(counters, name, value)
		if (strcmp(name + 1, "x_packets") != 0 && strcmp(name + 1, "x_bytes") != 0)
			printf("  %s: %.0f\n", name, json_number_value(value));
	printf("\n  Throughput (since last show)\n"
	       "  Rx-pps: %12.0f       Rx-bps: %14.0f\n  Tx-pps: %12.0f       Tx-bps: %14.0f\n"
	       "  ######################################################################\n",
	       real(stats, "rx_pps"), real(stats, "rx_bps"), real(stats, "tx_pps"),
	       real(stats, "tx_bps"));
}

/* The daemon's counters, and the NIC's as nic_NAME for what the daemon never saw. */
static json_t *
read_counters(const char *device)
{
	static const char *const of_nic[] = {"nic_rx_missed", "nic_rx_errors", "nic_tx_errors",
					     "nic_rx_no_buffer"};
	json_t *stats = perf_probe(CRAG_OP_STATS, device);
	json_t *counters = json_incref(json_object_get(stats, "counters"));

	for (size_t i = 0; counters && i < RTE_DIM(of_nic); i++)
		json_object_set(
			counters, of_nic[i],
			json_object_get(json_object_get(stats, "nic"), of_nic[i] + strlen("nic_")));
	json_decref(stats);
	return counters;
}

static void
show_port(const struct perf_options *options, json_t *counters, double seconds)
{
	json_t *recent = perf_growth(port.shown, counters);
	json_t *stats = json_pack("{ss so sf sf sf sf}", "device", options->device, "counters",
				  perf_growth(port.cleared, counters), "rx_pps",
				  real(recent, "rx_packets") / seconds, "rx_bps",
				  real(recent, "rx_bytes") * 8 / seconds, "tx_pps",
				  real(recent, "tx_packets") / seconds, "tx_bps",
				  real(recent, "tx_bytes") * 8 / seconds);

	flockfile(stdout);
	if (options->json)
		print_json(stats);
	else
		print_port(stats);
	funlockfile(stdout);
	json_decref(stats);
	json_decref(recent);
}

static bool
visit_port(const struct perf_options *options, bool clear)
{
	pthread_mutex_lock(&port.lock);

	json_t *counters = read_counters(options->device);
	uint64_t now = crag_clock_ns(CLOCK_MONOTONIC);

	if (counters && clear) {
		json_decref(port.cleared);
		port.cleared = json_incref(counters);
	} else if (counters) {
		show_port(options, counters, (double)(now - port.shown_at) / 1e9);
	}
	if (counters) {
		json_decref(port.shown);
		port.shown = counters;
		port.shown_at = now;
	}
	pthread_mutex_unlock(&port.lock);
	return counters;
}

bool
perf_show_port_stats(const struct perf_options *options)
{
	return visit_port(options, false);
}

bool
perf_clear_port_stats(const struct perf_options *options)
{
	return visit_port(options, true);
}

/* Adds the client's QPs that are wanted to `list`, and returns how many it has in all. */
static json_int_t
gather_qps(const json_t *client, uint32_t qpn, json_t *list)
{
	json_t *qps = json_object_get(client, "qps"), *qp;
	size_t i;

	json_array_foreach(qps, i, qp)
		if (qpn ? perf_number(qp, "qpn") == qpn : json_array_size(list) < LISTED_QPS)
			json_array_append(list, qp);
	return perf_number(client, "qp_count");
}

static void
print_qps(const json_t *list, json_int_t count)
{
	json_t *qp;
	size_t i;

	printf("%9s  %-5s %-6s %6s  %9s  %s\n", "QP", "type", "state", "engine", "peer's QP",
	       "peer");
	json_array_foreach(list, i, qp)
		printf("%9.0f  %-5s %-6s %6.0f  %9.0f  %s\n", real(qp, "qpn"),
		       perf_text(qp, "type"), perf_text(qp, "state"), real(qp, "engine"),
		       real(qp, "peer_qpn"), perf_text(qp, "peer"));
	printf("%zu of %" JSON_INTEGER_FORMAT " QP%s\n", json_array_size(list), count,
	       count == 1 ? "" : "s");
}

bool
perf_show_qps(const struct perf_options *options, uint32_t qpn)
{
	json_t *status = perf_probe(CRAG_OP_STATUS, options->device), *client;
	json_t *list = json_array(), *shown;
	json_int_t count = 0;
	size_t i;

	json_array_foreach(json_object_get(status, "clients"), i, client)
		if (perf_number(client, "pid") == getpid())
			count += gather_qps(client, qpn, list);

	bool found = status && (!qpn || json_array_size(list));

	shown = json_pack("{sI so}", "qp_count", count, "qps", list);
	if (found && options->json)
		print_json(shown);
	else if (found)
		print_qps(list, count);
	else if (status)
		crag_log("the daemon lists no QP %u of this process: see show qp", qpn);
	json_decref(shown);
	json_decref(status);
	return found;
}
