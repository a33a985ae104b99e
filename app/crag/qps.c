/* SPDX-License-Identifier: BSD-3-Clause */
/* crag qps: a line for every QP, however many there are. */
#include <infiniband/verbs.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "commands.h"
#include "listing.h"
#include "options.h"

/* How it recovers from loss; NULL if it does not. */
static const char *
mode_of(const struct crag_listing_qp *qp)
{
	if (qp->type != IBV_QPT_RC && qp->type != IBV_QPT_XRC_SEND && qp->type != IBV_QPT_XRC_RECV)
		return NULL;
	return qp->selective ? "selective" : "go-back-n";
}

static void
print_line(const struct crag_listing_qp *qp, const struct crag_listing_client *client)
{
	char peer[INET6_ADDRSTRLEN];

	printf("%8u %-15s %7u %-8s %-5s %12" PRIu64 " %12" PRIu64, qp->qpn, client->name,
	       client->pid, crag_qp_type_name(qp->type), crag_qp_state_name(qp->state),
	       qp->traffic.tx_packets, qp->traffic.rx_packets);
	printf(" %-9s %10" PRIu64 " %10" PRIu64, mode_of(qp) ?: "-", qp->held_packets,
	       qp->resent_packets);
	if (listing_peer(qp, peer))
		printf(" QP %u at %s", qp->peer_qpn, peer);
	putchar('\n');
}

/* One at a time, since a tree of them all could take hundreds of megabytes. */
static void
print_object(const struct crag_listing_qp *qp, const struct crag_listing_client *client)
{
	const struct crag_listing_traffic *traffic = &qp->traffic;
	char peer[INET6_ADDRSTRLEN];
	json_t *object = json_pack(
		"{si ss si sI ss ss si ss? si sI sI sI sI ss? sI sI}", "qpn", qp->qpn, "client",
		client->name, "pid", client->pid, "uid", (json_int_t)client->uid, "type",
		crag_qp_type_name(qp->type), "state", crag_qp_state_name(qp->state), "engine",
		qp->engine, "peer", listing_peer(qp, peer), "peer_qpn", qp->peer_qpn, "tx_packets",
		(json_int_t)traffic->tx_packets, "tx_bytes", (json_int_t)traffic->tx_bytes,
		"rx_packets", (json_int_t)traffic->rx_packets, "rx_bytes",
		(json_int_t)traffic->rx_bytes, "mode", mode_of(qp), "held_packets",
		(json_int_t)qp->held_packets, "resent_packets", (json_int_t)qp->resent_packets);

	json_dumpf(object, stdout, JSON_ENSURE_ASCII);
	json_decref(object);
}

static void
print_qps(const struct listing *listing, unsigned long pid, bool as_json)
{
	const char *separator = "\n  ";

	if (as_json)
		putchar('[');
	else
		printf("%8s %-15s %7s %-8s %-5s %12s %12s %-9s %10s %10s PEER\n", "QP", "CLIENT",
		       "PID", "TYPE", "STATE", "TX PACKETS", "RX PACKETS", "MODE", "HELD",
		       "RESENT");
	for (size_t i = 0; i < listing->qp_count; i++) {
		const struct crag_listing_qp *qp = &listing->qps[i];
		const struct crag_listing_client *client =
			&listing_client(listing, qp->client)->row;

		if (pid && client->pid != pid)
			continue;
		if (as_json)
			fputs(separator, stdout);
		(as_json ? print_object : print_line)(qp, client);
		separator = ",\n  ";
	}
	if (as_json)
		puts("\n]");
}

int
command_qps(int argc, char **argv)
{
	const char *name = NULL;
	unsigned long pid = 0;
	bool as_json = false;
	const struct option_row options[] = {
		{"json", .flag = &as_json},
		{"pid", 'p', .number = &pid, .least = 1, .most = INT32_MAX},
		{0},
	};
	struct listing listing = {0};
	struct device device;
	int status = EXIT_SUCCESS;

	if (options_parse_device(argc, argv, options, &name))
		return EXIT_USAGE;
	if (device_open_named(&device, name) || listing_fetch(&device, &listing))
		status = device_print_error(&device);
	else
		print_qps(&listing, pid, as_json);
	listing_free(&listing);
	return status;
}
