/* SPDX-License-Identifier: BSD-3-Clause */
#include "rates.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"

#define APPEND(text, ...) snprintf((text) + strlen(text), sizeof(text) - strlen(text), __VA_ARGS__)

/* One device, at the two ends of an interval. */
struct interval {
	const struct snapshot_device *before, *now;
	const char *name;
	double seconds;
	bool alone; /* no other device is shown */
};

/* A client or a QP. Only those that rank high enough are put into words. */
struct candidate {
	const struct interval *interval;
	const struct listing_client *client;
	const struct crag_listing_qp *qp; /* or NULL */
	double rate[RATE_END];
	double score;
	size_t order;
};

const char *
rate_format(double rate, char text[RATE_TEXT_SIZE])
{
	static const char *const prefixes[] = {"", "k", "M", "G", "T", "P"};
	unsigned int power = 0;

	for (; rate >= 999.5 && power < 5; power++)
		rate /= 1000;

	int decimals = !power ? rate > 0 && rate < 1 : rate < 9.995 ? 2 : rate < 99.95;

	snprintf(text, RATE_TEXT_SIZE, "%.*f%s", decimals, rate, prefixes[power]);
	return text;
}

static double
per_second(const struct interval *interval, uint64_t before, uint64_t now)
{
	return now > before ? (double)(now - before) / interval->seconds : 0;
}

static double
counter_rate(const struct interval *interval, json_t *before, json_t *now, const char *key)
{
	return per_second(interval, report_integer(before, key), report_integer(now, key));
}

static struct rate_row *
add_counted_row(struct rate_table *table, const struct interval *interval, json_t *before,
		json_t *now)
{
	struct rate_row *row = &table->rows[table->count++];

	table->total++;
	*row = (struct rate_row){
		.rate = {[TX_BITS] = 8 * counter_rate(interval, before, now, "tx_bytes"),
			 [RX_BITS] = 8 * counter_rate(interval, before, now, "rx_bytes"),
			 [TX_PACKETS] = counter_rate(interval, before, now, "tx_packets"),
			 [RX_PACKETS] = counter_rate(interval, before, now, "rx_packets")}};
	return row;
}

static bool
is_error_counter(const char *counter)
{
	static const char *const signs[] = {"drop_",	"_err",	    "out_of_",	 "retransmitted",
					    "_retries", "overruns", "timeouts",	 "invalid",
					    "icrc",	"missed",   "no_buffer", "cm_duplicates"};

	/* An early resend to a slow peer causes these, and `duplicate_request`, with no loss. */
	if (!strcmp(counter, "drop_stale_response"))
		return false;
	for (size_t i = 0; i < sizeof(signs) / sizeof(*signs); i++)
		if (strstr(counter, signs[i]))
			return true;
	return false;
}

static void
note_errors(struct rates *rates, const struct interval *interval, const char *group)
{
	json_t *before = json_object_get(interval->before->stats, group);
	json_t *now = json_object_get(interval->now->stats, group), *value;
	char text[RATE_TEXT_SIZE];
	const char *name;

	json_object_foreach(now, name, value) {
		double rate = counter_rate(interval, before, now, name);

		if (rate > 0 && is_error_counter(name))
			APPEND(rates->trouble, "%s%s%s%s %s/s", *rates->trouble ? ", " : "",
			       interval->alone ? "" : interval->name, interval->alone ? "" : " ",
			       name, rate_format(rate, text));
	}
}

static void
add_port(struct rates *rates, const struct interval *interval)
{
	json_t *before = json_object_get(interval->before->stats, "counters");
	json_t *now = json_object_get(interval->now->stats, "counters");
	struct rate_row *row = add_counted_row(&rates->tables[PORTS], interval, before, now);
	double local = counter_rate(interval, before, now, "local_packets");
	char text[RATE_TEXT_SIZE];

	APPEND(row->name, "%s", interval->name);
	APPEND(row->details, "%s", report_string(interval->now->stats, "state"));
	if (local > 0)
		APPEND(row->details, ", local %s p/s", rate_format(local, text));
	note_errors(rates, interval, "counters");
	note_errors(rates, interval, "nic");
}

static void
add_engines(struct rate_table *table, const struct interval *interval)
{
	json_t *now;
	size_t index;

	json_array_foreach(json_object_get(interval->now->stats, "engines"), index, now) {
		json_t *before =
			json_array_get(json_object_get(interval->before->stats, "engines"), index);
		struct rate_row *row = add_counted_row(table, interval, before, now);
		double busy = counter_rate(interval, before, now, "busy_ns") / 1e7;

		APPEND(row->name, "%s/%zu", interval->name, index);
		APPEND(row->details, "busy %.0f%%, %s, QPs %d, lcore %d", busy < 100 ? busy : 100,
		       report_string(now, "idle"), (int)report_integer(now, "qps"),
		       (int)report_integer(now, "lcore"));
	}
}

/* What was not there before has done all its work since. */
static void
rate_traffic(struct candidate *candidate, const struct crag_listing_traffic *before,
	     const struct crag_listing_traffic *now)
{
	static const struct crag_listing_traffic none;
	const struct interval *interval = candidate->interval;

	before = before ?: &none;
	candidate->rate[TX_BITS] = 8 * per_second(interval, before->tx_bytes, now->tx_bytes);
	candidate->rate[RX_BITS] = 8 * per_second(interval, before->rx_bytes, now->rx_bytes);
	candidate->rate[TX_PACKETS] = per_second(interval, before->tx_packets, now->tx_packets);
	candidate->rate[RX_PACKETS] = per_second(interval, before->rx_packets, now->rx_packets);
}

static struct candidate *
enter_clients(struct candidate *next, const struct interval *interval)
{
	const struct listing *now = &interval->now->listing;

	for (size_t i = 0; i < now->client_count; i++, next++) {
		const struct listing_client *client = &now->clients[i];
		const struct listing_client *old =
			listing_client(&interval->before->listing, client->row.id);

		*next = (struct candidate){.interval = interval, .client = client};
		rate_traffic(next, old ? &old->traffic : NULL, &client->traffic);
	}
	return next;
}

static struct candidate *
enter_qps(struct candidate *next, const struct interval *interval)
{
	const struct listing *now = &interval->now->listing;

	for (size_t i = 0; i < now->qp_count; i++, next++) {
		const struct crag_listing_qp *qp = &now->qps[i];
		const struct crag_listing_qp *old = listing_qp(&interval->before->listing, qp);

		*next = (struct candidate){
			.interval = interval, .client = listing_client(now, qp->client), .qp = qp};
		rate_traffic(next, old ? &old->traffic : NULL, &qp->traffic);
	}
	return next;
}

static void
describe(struct rate_row *row, const struct candidate *candidate)
{
	const struct crag_listing_client *client = &candidate->client->row;
	const struct crag_listing_qp *qp = candidate->qp;
	char peer[INET6_ADDRSTRLEN];

	*row = (struct rate_row){0};
	memcpy(row->rate, candidate->rate, sizeof(row->rate));
	APPEND(row->name, "%-8u %s", qp ? qp->qpn : client->pid, client->name);
	if (!candidate->interval->alone)
		APPEND(row->details, "%s, ", candidate->interval->name);
	if (!qp) {
		APPEND(row->details, "QPs %u, uid %u, regions %u mapped and %u copied", client->qps,
		       client->uid, client->mapped_regions, client->copied_regions);
		return;
	}
	APPEND(row->details, "%s %s", crag_qp_type_name(qp->type), crag_qp_state_name(qp->state));
	if (listing_peer(qp, peer))
		APPEND(row->details, ", %s, QP %u", peer, qp->peer_qpn);
	APPEND(row->details, ", engine %u", qp->engine);
}

/* Equals keep their order, so that idle rows stand still. */
static int
compare_candidates(const void *one, const void *other)
{
	const struct candidate *a = one, *b = other;

	if (a->score != b->score)
		return a->score > b->score ? -1 : 1;
	return (a->order > b->order) - (a->order < b->order);
}

static void
rank(struct rate_table *table, struct candidate *candidates, size_t count, bool by_packets)
{
	for (size_t i = 0; i < count; i++) {
		const double *rate = candidates[i].rate;

		candidates[i].order = i;
		candidates[i].score = by_packets ? rate[TX_PACKETS] + rate[RX_PACKETS]
						 : rate[TX_BITS] + rate[RX_BITS];
	}
	qsort(candidates, count, sizeof(*candidates), compare_candidates);
	table->total = count;
	for (table->count = 0; table->count < count && table->count < RATES_MAX_ROWS;
	     table->count++)
		describe(&table->rows[table->count], &candidates[table->count]);
}

void
rates_compute(struct rates *rates, const struct snapshot *before, const struct snapshot *now,
	      bool by_packets)
{
	struct interval intervals[CRAG_MAX_DEVICES];
	size_t room = 1;

	memset(rates, 0, sizeof(*rates));
	for (unsigned int i = 0; i < now->count; i++) {
		const struct snapshot_device *first = &before->devices[i], *last = &now->devices[i];
		json_int_t ns = report_integer(last->stats, "monotonic_ns") -
				report_integer(first->stats, "monotonic_ns");

		intervals[i] = (struct interval){first, last, report_string(last->stats, "device"),
						 (double)ns / 1e9, now->count == 1};
		add_port(rates, &intervals[i]);
		add_engines(&rates->tables[ENGINES], &intervals[i]);
		room += last->listing.client_count + last->listing.qp_count;
	}

	struct candidate *candidates = calloc(room, sizeof(*candidates));

	if (!candidates)
		err(EXIT_FAILURE, "cannot allocate memory to sort the QPs");
	for (enum subject subject = CLIENTS; subject <= QPS; subject++) {
		struct candidate *end = candidates;

		for (unsigned int i = 0; i < now->count; i++)
			end = (subject == QPS ? enter_qps : enter_clients)(end, &intervals[i]);
		rank(&rates->tables[subject], candidates, end - candidates, by_packets);
	}
	free(candidates);
}
