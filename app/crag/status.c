/* SPDX-License-Identifier: BSD-3-Clause */
/* crag status: the port, its addresses, engines and clients, and the latest failures. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "commands.h"
#include "device.h"
#include "options.h"
#include "report.h"

/* More would scroll everything else off the screen. */
#define QPS_SHOWN 16

static void
print_gid(json_t *gid)
{
	report_print(gid, "  {index}: {address}, RoCE {type}");
	if (json_is_integer(json_object_get(gid, "vlan")))
		report_print(gid, ", VLAN {vlan}");
	putchar('\n');
}

static void
print_engine(json_t *engine)
{
	report_print(
		engine,
		"  {index}: lcore {lcore}, busy {busy_percent}%, idle mode {idle}, QPs {qps}\n");
}

static void
print_client(json_t *client)
{
	json_t *qps = json_object_get(client, "qps");
	json_int_t count = report_integer(client, "qp_count");
	size_t shown = 0;

	report_print(client, "  {name}: pid {pid}, uid {uid}, QPs {qp_count}, ");
	report_print(json_object_get(client, "regions"),
		     "regions {mapped} mapped and {copied} copied ({pinned} pinned, {relayed} "
		     "relayed)\n");
	for (; shown < json_array_size(qps) && shown < QPS_SHOWN; shown++) {
		json_t *qp = json_array_get(qps, shown);

		report_print(qp, "    QP {qpn}: {type}, {state}, engine {engine}");
		if (json_is_string(json_object_get(qp, "peer")))
			report_print(qp, ", to QP {peer_qpn} at {peer}");
		putchar('\n');
	}
	if (count > (json_int_t)shown)
		printf("    and %" JSON_INTEGER_FORMAT
		       " more: see crag qps --pid %" JSON_INTEGER_FORMAT "\n",
		       count - (json_int_t)shown, report_integer(client, "pid"));
}

static void
print_failure(json_t *failure)
{
	time_t when = (time_t)json_number_value(json_object_get(failure, "time"));
	char text[32] = "-";
	struct tm local;

	if (localtime_r(&when, &local))
		strftime(text, sizeof(text), "%F %T", &local);
	printf("  %s ", text);
	report_print(failure, "{client} (pid {pid})");
	if (report_integer(failure, "qpn"))
		report_print(failure, ", QP {qpn}");
	if (json_is_string(json_object_get(failure, "peer")))
		report_print(failure, " to {peer}");
	report_print(failure, ": {reason}\n");
}

static void
print_list(const char *title, json_t *list, void (*print_item)(json_t *))
{
	printf("%s:%s\n", title, json_array_size(list) ? "" : " none");
	for (size_t i = 0; i < json_array_size(list); i++)
		print_item(json_array_get(list, i));
}

static void
print_objects(json_t *objects)
{
	const char *separator = " ", *kind;
	json_t *count;

	fputs("Objects:", stdout);
	json_object_foreach(objects, kind, count) {
		fputs(separator, stdout);
		report_print_text(kind);
		printf(" %" JSON_INTEGER_FORMAT, json_integer_value(count));
		separator = ", ";
	}
	putchar('\n');
}

static void
print_offloads(json_t *offloads, const char *done_by, const char *title)
{
	const char *separator = " ", *offload;
	json_t *by;

	printf("  %s:", title);
	json_object_foreach(offloads, offload, by) {
		if (!json_is_string(by) || strcmp(json_string_value(by), done_by) != 0)
			continue;
		fputs(separator, stdout);
		report_print_text(offload);
		separator = ", ";
	}
	puts(*separator == ' ' ? " nothing" : "");
}

static void
print_nic(json_t *port)
{
	json_t *members = json_object_get(port, "members");

	print_offloads(json_object_get(port, "offloads"), "nic", "by the NIC");
	print_offloads(json_object_get(port, "offloads"), "software", "in software");
	report_print(port, "  pause {pause}, PFC {pfc}, NUMA node {numa_node}\n");
	for (size_t i = 0; i < json_array_size(members); i++)
		report_print(json_array_get(members, i), "  member {name}: {state}\n");
}

static void
print_status(json_t *root)
{
	json_t *capture = json_object_get(root, "capture");
	json_int_t unlisted = report_integer(root, "client_count") -
			      (json_int_t)json_array_size(json_object_get(root, "clients"));

	report_print(root, "{device}: cragd {version}, pid {pid}, GUID {guid}\n"
			   "  hugepages {hugepages}, ICRC {icrc}\n");
	report_print(json_object_get(root, "port"),
		     "Port: {state}, {name} ({driver}), {mac}\n"
		     "  link MTU {link_mtu}, RoCE MTU {roce_mtu}, queues {queues}, "
		     "IPv4 checksum by {ipv4_checksum}\n");
	print_nic(json_object_get(root, "port"));
	if (json_is_object(capture))
		report_print(capture, "Capture: by pid {pid}, dropped frames {dropped}\n");
	report_print(json_object_get(root, "buffers"), "Buffers: {free} of {total} free\n");
	print_objects(json_object_get(root, "objects"));
	print_list("GIDs", json_object_get(root, "gids"), print_gid);
	print_list("Engines", json_object_get(root, "engines"), print_engine);
	print_list("Clients", json_object_get(root, "clients"), print_client);
	if (unlisted > 0)
		printf("  and %" JSON_INTEGER_FORMAT " more: see crag qps\n", unlisted);
	print_list("Failures", json_object_get(root, "failures"), print_failure);
}

static int
judge_health(json_t *root)
{
	const char *state =
		json_string_value(json_object_get(json_object_get(root, "port"), "state"));

	if (state && strcmp(state, "active") == 0)
		return EXIT_SUCCESS;
	fflush(stdout);
	warnx("the port is down: check the link, and that the daemon's interface is up");
	return EXIT_FAILURE;
}

int
command_status(int argc, char **argv)
{
	const char *name = NULL;
	bool as_json = false;
	const struct option_row options[] = {
		{"json", .flag = &as_json},
		{"timeout", 'W', .seconds = &device_timeout, .least = 0.01, .most = 3600},
		{0},
	};

	if (options_parse_device(argc, argv, options, &name))
		return EXIT_USAGE;

	json_t *root = report_fetch_named(CRAG_OP_STATUS, name);

	if (!root)
		return EXIT_FAILURE;
	if (as_json)
		report_print_json(root);
	else
		print_status(root);

	int status = judge_health(root);

	json_decref(root);
	return status;
}
