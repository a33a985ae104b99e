/* SPDX-License-Identifier: BSD-3-Clause */
/* The test as its requester runs it, with a peer or within one device. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "cm_probe.h"
#include "diagnosis.h"
#include "echo.h"
#include "roles.h"
#include "test.h"

#define ACCEPT_SECONDS 0.05

/* The listener of a test within one device. */
struct twin {
	struct connection connection;
	atomic_bool unwanted;
};

static void *
run_twin(void *argument)
{
	struct twin *twin = argument;
	struct connection *connection = &twin->connection;

	while (!twin->unwanted && !connection->failure.kind) {
		if (connection_accept(connection, ACCEPT_SECONDS)) {
			responder_run(connection);
			break;
		}
	}
	connection_close(connection);
	return NULL;
}

static void
transfer(const struct test *test, struct connection *connection, const struct crag_cm_info *path)
{
	if (connection_dial(connection, &path->source, &test->address))
		requester_run(connection, test->seconds);
	connection_close(connection);
}

static void
transfer_within(struct test *test, struct connection *connection, const struct crag_cm_info *path)
{
	struct twin twin = {.connection.options = test->options};
	struct failure *failure = &twin.connection.failure;
	pthread_t thread;

	test->address.v4.sin_port = 0;
	if (connection_listen(&twin.connection, &test->address)) {
		test->address.v4.sin_port = rdma_get_src_port(twin.connection.listener);
		if (pthread_create(&thread, NULL, run_twin, &twin)) {
			failure_set(failure, FAILURE_EXPLAINED,
				    "cannot start a thread: raise ulimit -u");
		} else {
			transfer(test, connection, path);
			twin.unwanted = true;
			pthread_join(thread, NULL);
		}
	}
	connection_close(&twin.connection);
	if (failure->kind == FAILURE_EXPLAINED)
		connection->failure = *failure;
}

static bool
find_own_address(const struct observer *observer, union crag_cm_address *address,
		 struct failure *failure)
{
	if (observer_address(observer, address))
		return true;
	return failure_set(failure, FAILURE_EXPLAINED,
			   "%s has no address: give %s one with `ip address add`",
			   observer->device->name, observer->device->interface);
}

/* Finds the device that has the route. The observers began before, so that they count the probe. */
static bool
reach(struct test *test, struct observer **observer, struct cm_probe_result *probe,
      struct failure *failure)
{
	union crag_cm_address peer = test->address;
	enum cm_probe_outcome outcome = CM_PROBE_NO_ROUTE;
	char text[INET6_ADDRSTRLEN], own[INET6_ADDRSTRLEN];
	unsigned int tried = 0;

	peer.v4.sin_port = 0;
	while (tried < test->device_count && outcome == CM_PROBE_NO_ROUTE)
		outcome = cm_probe(&test->devices[tried++], &peer, test->options.timeout, probe);
	if (outcome != CM_PROBE_NO_ROUTE)
		*observer += tried - 1;
	observer_print_device(*observer);
	address_format(&peer, text);
	if (outcome != CM_PROBE_REPLIED) {
		if (cm_probe_explain((*observer)->device, outcome, text))
			return failure_set(failure, FAILURE_EXPLAINED, "%s",
					   (*observer)->device->why);
		return failure_set(failure, FAILURE_NO_CM_ANSWER,
				   "%s did not answer a connection request within %g s", text,
				   test->options.timeout);
	}
	printf("Path: %s to %s, RoCE %s, MTU %u, %s memory\n",
	       address_format(&probe->path.source, own), text,
	       probe->path.flags & CRAG_CM_ROCE_V1 ? "v1" : "v2", 128u << probe->path.mtu,
	       test->options.shared_memory ? "shared" : "heap");
	if (!memcmp(probe->path.sgid, probe->path.dgid, sizeof(probe->path.sgid)))
		puts("  Both ends are on this device, so the NIC and the link are not tested.");
	return true;
}

int
test_call(struct test *test)
{
	struct connection connection = {.options = test->options};
	struct failure *failure = &connection.failure;
	struct observer *observer = test->observers;
	struct cm_probe_result probe = {0};

	if (test->has_address) {
		if (reach(test, &observer, &probe, failure))
			transfer(test, &connection, &probe.path);
	} else if (find_own_address(observer, &test->address, failure) &&
		   reach(test, &observer, &probe, failure)) {
		transfer_within(test, &connection, &probe.path);
		if (!failure->kind && cm_probe_explain(observer->device, CM_PROBE_REPLIED, ""))
			failure_set(failure, FAILURE_EXPLAINED, "every byte was right, but %s",
				    observer->device->why);
	}
	return diagnosis_report(failure, observer, test->has_address ? &probe.path : NULL,
				test->options.timeout);
}
