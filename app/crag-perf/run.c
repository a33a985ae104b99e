/* SPDX-License-Identifier: BSD-3-Clause */
#include "run.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "load.h"
#include "probe.h"

#define WARM_UP_SECONDS 0.1

/* What each end tells the other when the traffic is over. */
struct account {
	double cycles_per_packet;
	uint64_t verified;
	int64_t sent, resent; /* packets of its device, in the timed part */
};

struct record {
	struct perf_totals first_pings, timed;
	struct account mine, theirs;
	json_t *status;
	json_t *counters;   /* their growth in the timed part */
	json_int_t busy_ns; /* of all engines, in the timed part */
	uint64_t setup_ns;
	int64_t daemon_bytes; /* for the QPs; negative if unknown */
};

static pid_t
daemon_of(const struct record *record)
{
	return (pid_t)perf_number(record->status, "pid");
}

/* The rings are shared memory, so this leaves them out. */
static int64_t
private_bytes(const struct record *record)
{
	return 1024 * perf_of_process(daemon_of(record), "smaps_rollup", "Anonymous:");
}

static bool
set_up(struct perf_end *end, struct record *record)
{
	perf_end_clear(end);
	if (!perf_end_prepare(end) ||
	    !(record->status = perf_probe(CRAG_OP_STATUS, end->options->device)))
		return false;

	int64_t before = private_bytes(record);
	uint64_t began = crag_clock_ns(CLOCK_MONOTONIC);

	if (!perf_qps_connect(end))
		return false;
	record->setup_ns = crag_clock_ns(CLOCK_MONOTONIC) - began;
	if (!perf_qps_try_idle(end))
		return false;
	record->daemon_bytes =
		before < 0 || daemon_of(record) == getpid() ? -1 : private_bytes(record) - before;
	return true;
}

/* A run of bandwidth gets its latency from the short ping-pong here. */
static bool
warm_up(struct perf_end *end, const struct perf_run *run, struct record *record)
{
	struct perf_phase pings = {true, WARM_UP_SECONDS, &run->stop};
	struct perf_phase stream = {false, WARM_UP_SECONDS, &run->stop};

	if (!perf_load(end, &pings, &record->first_pings))
		return false;
	/* Until every QP has carried a batch, which brings its rings into memory. */
	for (uint64_t messages = 0, more = !end->test.latency; more;) {
		if (!perf_load(end, &stream, &record->timed))
			return false;
		messages += record->timed.messages;

		uint64_t wanted = end->peer.leads && !run->stop && end->test.size <= CRAG_MAX_MTU &&
				  messages < (uint64_t)end->test.qps * end->flow.batch;

		if (!perf_peer_swap(&end->peer, &wanted, &more, sizeof(more)))
			return false;
		more |= wanted;
		stream.seconds *= 2;
	}
	return true;
}

static json_int_t
busy_ns(const json_t *stats)
{
	const json_t *engines = json_object_get(stats, "engines");
	json_int_t sum = 0;

	for (size_t i = 0; i < json_array_size(engines); i++)
		sum += perf_number(json_array_get(engines, i), "busy_ns");
	return sum;
}

static bool
time_traffic(struct perf_end *end, const struct perf_run *run, struct record *record)
{
	struct perf_phase phase = {end->test.latency, run->seconds, &run->stop};
	json_t *before = perf_probe(CRAG_OP_STATS, end->options->device), *after = NULL;

	if (before && run->timing)
		sem_post(run->timing);
	if (before && perf_load(end, &phase, &record->timed))
		after = perf_probe(CRAG_OP_STATS, end->options->device);
	record->counters = perf_growth(json_object_get(before, "counters"),
				       json_object_get(after, "counters"));
	record->busy_ns = busy_ns(after) - busy_ns(before);

	json_int_t packets = perf_number(record->counters, "tx_packets") +
			     perf_number(record->counters, "rx_packets") +
			     perf_number(record->counters, "local_packets");
	size_t engines = json_array_size(json_object_get(record->status, "engines"));

	record->mine.sent = perf_number(record->counters, "tx_packets") -
			    perf_number(record->counters, "sr_offers") -
			    perf_number(record->counters, "sr_probes") -
			    perf_number(record->counters, "sr_sacks");
	record->mine.resent = perf_number(record->counters, "retransmitted_packets") +
			      perf_number(record->counters, "replayed_responses") +
			      perf_number(record->counters, "early_resends");
	if (packets)
		record->mine.cycles_per_packet =
			(double)(record->timed.cycles * engines) / (double)packets;
	json_decref(before);
	json_decref(after);
	return after;
}

static bool
check_flow(struct perf_end *end, const struct perf_flow *flow, bool pinged, struct account *account)
{
	uint8_t peer_stamps[PERF_MAX_SLOTS];

	if (!perf_peer_swap(&end->peer, flow->stamps, peer_stamps, sizeof(peer_stamps)))
		return false;
	account->verified &= perf_pattern_verify(flow, end->peer.leads, peer_stamps,
						 pinged && flow->op == PERF_WRITE);
	return true;
}

/* The target memory is erased after the warm-up, so only the timed messages can make it right. */
static bool
measure(struct perf_end *end, const struct perf_run *run, struct record *record)
{
	end->test = run->test;
	if (!set_up(end, record) || !warm_up(end, run, record))
		return false;
	perf_pattern_erase(&end->flow);
	if (end->test.bulk)
		perf_pattern_erase(&end->bulk);
	record->mine.verified = true;
	return time_traffic(end, run, record) &&
	       check_flow(end, &end->flow, end->test.latency, &record->mine) &&
	       check_flow(end, &end->bulk, false, &record->mine) &&
	       perf_peer_swap(&end->peer, &record->mine, &record->theirs, sizeof(record->mine));
}

static json_t *
describe_latency(const struct perf_totals *totals)
{
	static const struct {
		const char *name;
		double percent;
	} points[] = {{"min", 0},  {"p50", 50},	    {"p90", 90},
		      {"p99", 99}, {"p99.9", 99.9}, {"max", 100}};
	const struct perf_histogram *trips = &totals->round_trips;
	double one_way = (double)totals->ns / (double)totals->cycles / 2e3;
	json_t *latency = json_pack("{sI sf}", "samples", (json_int_t)trips->count, "mean",
				    (double)trips->sum * one_way / (double)(trips->count ?: 1));

	for (size_t i = 0; i < RTE_DIM(points); i++)
		json_object_set_new(
			latency, points[i].name,
			json_real((double)perf_histogram_percentile(trips, points[i].percent) *
				  one_way));
	return latency;
}

static uint32_t
packets_in(const struct perf_end *end, uint32_t size)
{
	uint32_t mtu = 128u << end->path.path_mtu;

	return (size + mtu - 1) / mtu;
}

static json_t *
describe_bulk(const struct perf_end *end, const struct perf_totals *totals)
{
	uint32_t size = end->test.bulk;
	double gbps = (double)totals->bulk_messages * size * 8 / (double)totals->ns;
	json_t *bulk = json_pack("{si sf sn sn}", "size", size, "gbps", gbps, "bytes_in_flight",
				 "drain_usec");

	if (totals->bulk_samples) {
		double bytes = (double)totals->bulk_packets / (double)totals->bulk_samples * size /
			       packets_in(end, size);

		json_object_set_new(bulk, "bytes_in_flight", json_integer((json_int_t)bytes));
		json_object_set_new(bulk, "drain_usec", json_real(bytes * 8 / gbps / 1e3));
	}
	return bulk;
}

static json_t *
if_known(int64_t number, uint32_t divisor)
{
	return number < 0 ? json_null() : json_integer(number / divisor);
}

static json_t *
describe_packets(const struct perf_end *end, const struct record *record)
{
	const struct perf_test *test = &end->test;
	bool reads = test->op == PERF_READ;
	/* Ends on one device see the same counters, and bypass the port unless it has `hairpin`. */
	bool one_device = end->shares_gid ||
			  perf_number(record->counters, "local_packets") > record->mine.sent;
	/* An end that also receives data sends ACKs, and no counter tells those apart. */
	bool one_way = reads ? !test->bulk : !test->latency;
	uint64_t messages = record->timed.messages * (test->latency && !reads ? 2 : 1);
	uint64_t needed = messages * packets_in(end, test->size) +
			  record->timed.bulk_messages * packets_in(end, test->bulk);
	int64_t sent = reads ? record->theirs.sent : record->mine.sent;
	json_int_t resent = record->mine.resent + (one_device ? 0 : record->theirs.resent);

	return json_pack("{sI so sI}", "needed", (json_int_t)needed, "sent",
			 if_known(one_way && !one_device ? sent : -1, 1), "resent", resent);
}

static json_t *
describe(const struct perf_end *end, const struct record *record)
{
	const struct perf_test *test = &end->test;
	const struct perf_totals *timed = &record->timed;
	const json_t *regions = json_object_get(perf_own_client(record->status), "regions");
	double mmsgs = (double)timed->messages * 1e3 / (double)timed->ns;
	json_t *latency = describe_latency(test->latency ? timed : &record->first_pings);
	json_t *result =
		json_pack("{ss si si sI sf sf sf sO sb sb}", "op", perf_op_names[test->op], "size",
			  test->size, "qps", test->qps, "messages", (json_int_t)timed->messages,
			  "seconds", (double)timed->ns / 1e9, "gbps", mmsgs * test->size * 8 / 1e3,
			  "mmsgs", mmsgs, "usec", json_object_get(latency, "p50"), "hugepages",
			  json_is_true(json_object_get(record->status, "hugepages")), "verified",
			  record->mine.verified && record->theirs.verified);

	json_object_update_new(
		result,
		json_pack("{so sf sf si si si ss sf so so sO}", "latency", latency,
			  "cycles_per_packet", record->mine.cycles_per_packet,
			  "peer_cycles_per_packet", record->theirs.cycles_per_packet, "depth",
			  test->latency ? 1 : end->flow.depth, "batch",
			  test->latency ? 1 : end->flow.batch, "idle_qps", test->idle_qps, "path",
			  perf_number(regions, "relayed")  ? "relayed"
			  : perf_number(regions, "pinned") ? "pinned"
							   : "direct",
			  "setup_seconds", (double)record->setup_ns / 1e9, "daemon_bytes_per_qp",
			  if_known(record->daemon_bytes, test->qps + test->idle_qps + !!test->bulk),
			  "bulk", test->bulk ? describe_bulk(end, timed) : json_null(), "counters",
			  record->counters));
	json_object_update_new(result, json_pack("{sf sf}", "busy_seconds",
						 (double)record->busy_ns / 1e9, "tsc_hz",
						 (double)timed->cycles * 1e9 / (double)timed->ns));
	json_object_set_new(result, "packets", describe_packets(end, record));
	return result;
}

static json_t *
take_part(struct perf_end *end, const struct perf_run *run)
{
	struct record *record = calloc(1, sizeof(*record));
	json_t *result = NULL;

	if (!record) {
		perf_failed("allocate memory for the results");
	} else {
		if (measure(end, run, record))
			result = describe(end, record);
		json_decref(record->status);
		json_decref(record->counters);
		free(record);
	}
	if (!result)
		shutdown(end->peer.fd, SHUT_RDWR);
	return result;
}

json_t *
perf_lead(struct perf_end *end, const struct perf_run *run)
{
	/* If this fails so does the first swap, which says why. */
	perf_peer_send(&end->peer, &run->test, sizeof(run->test));
	return take_part(end, run);
}

bool
perf_follow(struct perf_end *end)
{
	struct perf_run run = {0};
	bool right = true;

	while (perf_peer_receive(&end->peer, &run.test, sizeof(run.test))) {
		json_t *result = perf_test_check(&run.test) ? take_part(end, &run) : NULL;

		if (!result)
			return false;
		right &= json_is_true(json_object_get(result, "verified"));
		json_decref(result);
	}
	return right;
}
