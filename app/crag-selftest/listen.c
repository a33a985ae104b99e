/* SPDX-License-Identifier: BSD-3-Clause */
/* The test as its listener runs it. The device need not be Crag's. */
#include <string.h>

#include "clock.h"
#include "diagnosis.h"
#include "echo.h"
#include "roles.h"
#include "test.h"

#define WATCH_SECONDS 0.5

static void
invite(const struct test *test)
{
	union crag_cm_address own = test->address;
	char text[INET6_ADDRSTRLEN] = "ADDRESS";
	unsigned int port = ntohs(test->address.v4.sin_port);

	if (test->has_address || (test->device_count && observer_address(test->observers, &own)))
		address_format(&own, text);
	printf("Waiting for one test. On the other host, run:\n\n  crag selftest --key %s",
	       test->options.key);
	if (port != DEFAULT_PORT)
		printf(" --port %u", port);
	printf(" %s%s\n\n", text,
	       own.any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&own.v6.sin6_addr)
		       ? "%INTERFACE"
		       : "");
	fflush(stdout);
}

/* The requester cannot tell a packet that is dropped here from one that never came. */
static bool
warn_of_icrc(struct test *test)
{
	for (unsigned int i = 0; i < test->device_count; i++) {
		struct observer *observer = &test->observers[i];

		if (observer_update(observer) &&
		    observer_growth(observer, "rx_icrc_encapsulated")) {
			printf("Warning: on %s, " ICRC_CAUSE ".\n", observer->device->name);
			fflush(stdout);
			return true;
		}
	}
	return false;
}

static struct observer *
introduce(struct test *test, const struct connection *connection)
{
	const char *name = ibv_get_device_name(connection->id->verbs->device);

	for (unsigned int i = 0; i < test->device_count; i++) {
		if (!strcmp(name, test->devices[i].name)) {
			observer_print_device(&test->observers[i]);
			return &test->observers[i];
		}
	}
	printf("Device: %s, which is not Crag's\n", name);
	return NULL;
}

int
test_listen(struct test *test)
{
	struct connection connection = {.options = test->options};
	struct observer *observer = NULL;
	bool accepted = false, warned = false;
	double next_watch = 0;
	char text[INET6_ADDRSTRLEN];

	if (connection_listen(&connection, &test->address))
		invite(test);
	while (!connection.failure.kind &&
	       !(accepted = connection_accept(&connection, WATCH_SECONDS))) {
		/* Anyone can end that wait with a wrong key, and a report is work for the daemon.
		 */
		if (!warned && clock_seconds() >= next_watch) {
			warned = warn_of_icrc(test);
			next_watch = clock_seconds() + WATCH_SECONDS;
		}
	}
	if (connection.id) {
		observer = introduce(test, &connection);
		printf("Peer: %s\n",
		       address_format((const void *)rdma_get_peer_addr(connection.id), text));
		fflush(stdout);
	}
	if (accepted)
		responder_run(&connection);
	connection_close(&connection);
	return diagnosis_report(&connection.failure, observer, NULL, test->options.timeout);
}
