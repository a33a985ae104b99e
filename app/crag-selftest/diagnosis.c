/* SPDX-License-Identifier: BSD-3-Clause */
#include "diagnosis.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <infiniband/verbs.h>

#include "cm_probe.h"
#include "path_mtu.h"
#include "roce/wire/headers.h"

#define REJECT_NO_LISTENER 8
#define REJECT_MTU 26
#define REJECT_BY_PROGRAM 28

#define SEE_PEER "what crag selftest --listen prints at the peer"

struct evidence {
	const struct failure *failure;
	const struct observer *observer;
	const struct crag_cm_info *path;
	double timeout;
};

/* Always true, for the caller to return. */
static bool __attribute__((format(printf, 1, 2))) cause(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fputs("Likely cause: ", stdout);
	vprintf(format, args);
	puts(".");
	va_end(args);
	return true;
}

static unsigned int
own_mtu(const struct evidence *evidence)
{
	return 128u << evidence->path->mtu;
}

static bool
explain_rejection(const struct evidence *evidence)
{
	switch (evidence->failure->code) {
	case REJECT_NO_LISTENER:
		return cause("nothing listens at the peer. Run crag selftest --listen there, and "
			     "then the command that it prints here");
	case REJECT_BY_PROGRAM:
		return cause("the listener could not set up its end, as when its RoCE MTU is "
			     "smaller. See " SEE_PEER);
	case REJECT_MTU:
		return evidence->path && cause("the peer's RoCE MTU is below this port's %u. Give "
					       "both ports the same "
					       "link MTU",
					       own_mtu(evidence));
	default:
		return false;
	}
}

/* The counters that stay at 0 unless this end drops what the peer has sent, or cannot send. */
static bool
explain_counters(const struct observer *observer)
{
	static const char *const causes[][2] = {
		{"rx_icrc_encapsulated", ICRC_CAUSE},
		{"drop_tx_stalled",
		 "the NIC has stopped sending. Look for a storm of pause frames, "
		 "and at the daemon's log"},
		{"drop_offload_refused", "the NIC's driver refuses frames. Report this as a bug"},
		{"drop_pkey", "the peer uses another P_Key. Give it the default one, 0xffff"},
		{"drop_address", "packets come with another address or VLAN than the connection's. "
				 "Check both hosts' addresses and VLANs"},
	};

	if (strcmp(observer_port(observer, "state"), "active") != 0)
		return cause("the port is down. Check the cable and the switch");
	for (size_t i = 0; i < sizeof(causes) / sizeof(*causes); i++)
		if (observer_growth(observer, causes[i][0]))
			return cause("%s (%s rose)", causes[i][1], causes[i][0]);
	return false;
}

/* A host refuses a UDP datagram for RoCE's port only if it gets it, and has no RoCE there. */
static bool
refuses_roce_port(const struct evidence *evidence)
{
	struct echo echo;

	if (echo_open_udp(&echo, &evidence->path->source, &evidence->path->destination,
			  CRAG_UDP_PORT))
		return false;

	bool refuses = path_mtu_echoes(&echo, evidence->timeout);

	echo_close(&echo);
	return refuses;
}

static bool
explain_silence(const struct evidence *evidence)
{
	const char *driver = observer_port(evidence->observer, "driver");

	if (refuses_roce_port(evidence))
		return cause("no answer to the CM, because the peer refuses UDP port 4791. Start "
			     "cragd there, or turn on RoCE v2 for that address");
	if (!path_mtu_find(evidence->path, 0, evidence->timeout).replies)
		return cause(
			"no answer to the CM, nor to IP packets. Check that the peer is up and "
			"has a route back, and that no firewall blocks it");
	return cause(
		"UDP port 4791 is swallowed, since the peer answers other IP packets. %sLet "
		"that port through every firewall, both ways. If the peer drops the packets for "
		"their ICRC, " SEE_PEER " says so",
		strstr(driver, "mlx") ? "A ConnectX keeps it while its own RoCE is on: see "
					"crag check. "
				      : "");
}

static bool
explain_retries(const struct evidence *evidence)
{
	const struct crag_cm_info *path = evidence->path;
	unsigned int mtu = own_mtu(evidence);
	union crag_cm_address peer = path->destination;
	struct cm_probe_result probe;

	peer.v4.sin_port = 0;
	if (cm_probe(evidence->observer->device, &peer, evidence->timeout, &probe) !=
	    CM_PROBE_REPLIED)
		return explain_silence(evidence);

	struct path_mtu found = path_mtu_find(path, mtu, evidence->timeout);

	if (found.mtu == mtu)
		return cause(
			"the peer drops the connection's packets, though it answers the CM and "
			"large IP packets. See " SEE_PEER ", and the switches' counters");
	if (found.mtu)
		return cause(
			"the path's MTU is too small: it carries RoCE MTU %u, and the port has "
			"%u. Raise every link's MTU to at least %u, or lower both ports' to %u",
			found.mtu, mtu, path_mtu_link(mtu), path_mtu_link(found.mtu));
	return cause("the path's MTU may be too small, since the CM's small packets pass. Raise "
		     "every link's MTU to at least %u",
		     path_mtu_link(mtu));
}

static bool
explain(const struct evidence *evidence)
{
	const struct failure *failure = evidence->failure;

	if (failure->kind == FAILURE_WRONG_DATA)
		return cause(
			"a bug in Crag or in the peer, or faulty memory, since the ICRC guards "
			"the path. Report this");
	if (failure->kind == FAILURE_WRONG_KEY)
		return cause("the listener has another key, or is of another release. Run the "
			     "command that crag selftest --listen printed");
	if (failure->kind == FAILURE_REJECTED && explain_rejection(evidence))
		return true;
	if (evidence->observer && explain_counters(evidence->observer))
		return true;
	if (!evidence->observer || !evidence->path)
		return false;
	if (failure->kind == FAILURE_NO_CM_ANSWER)
		return explain_silence(evidence);
	return failure->kind == FAILURE_COMPLETION && failure->code == IBV_WC_RETRY_EXC_ERR &&
	       explain_retries(evidence);
}

static void
print_warnings(const struct observer *observer)
{
	if (observer_growth(observer, "rx_icrc_encapsulated"))
		puts("Warning: some " ICRC_CAUSE ".");
	if (observer_growth(observer, "retransmitted_packets") ||
	    observer_growth(observer, "out_of_sequence"))
		puts("Warning: packets were lost or late, which lowers the rates. Look for "
		     "rx_missed on both hosts, and for drops on the switches.");
}

int
diagnosis_report(const struct failure *failure, struct observer *observer,
		 const struct crag_cm_info *path, double timeout)
{
	bool has_daemon = !observer || observer_update(observer);

	if (observer)
		observer_print_counters(observer);
	putchar('\n');
	if (failure->kind == FAILURE_NONE) {
		if (observer)
			print_warnings(observer);
		puts("PASSED: every byte was right.");
		return EXIT_SUCCESS;
	}
	printf("FAILED: %s.\n", failure->what);
	fflush(stdout);
	if (!has_daemon)
		cause("%s", observer->device->why);
	else if (failure->kind != FAILURE_EXPLAINED &&
		 !explain(&(struct evidence){failure, observer, path, timeout}))
		puts("This end shows no cause. See the other end's report, and the failures in "
		     "crag "
		     "status on both.");
	return EXIT_FAILURE;
}
