/* SPDX-License-Identifier: BSD-3-Clause */
#include "cm_probe.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include <rdma/rdma_cma.h>

#include "clock.h"

/* The request must name a QP. No peer can reach this one, which stands for multicast. */
#define NO_QP 0xffffff

struct session {
	struct device *device;
	uint32_t channel;
	uint32_t id;
	int events;
};

static int
session_call(const struct session *session, enum crag_op op, const void *request,
	     size_t request_size, void *reply, size_t reply_size)
{
	return device_call(session->device, &(struct crag_call){.op = op,
								.request = request,
								.request_size = request_size,
								.reply = reply,
								.reply_size = reply_size});
}

static int
next_event(const struct session *session, double deadline, struct crag_cm_event *event)
{
	const struct crag_cm_get_event_request request = {.channel = session->channel};

	if (poll(&(struct pollfd){session->events, POLLIN, 0}, 1, clock_ms_until(deadline)) <= 0)
		return -ETIMEDOUT;
	return session_call(session, CRAG_OP_CM_GET_EVENT, &request, sizeof(request), event,
			    sizeof(*event));
}

/* Returns CM_PROBE_REPLIED once the id may connect. */
static enum cm_probe_outcome
resolve(const struct session *session, const union crag_cm_address *host, double seconds,
	struct crag_cm_info *path)
{
	const struct crag_cm_resolve_request request = {
		.id = session->id, .timeout_ms = (uint32_t)(seconds * 1000), .destination = *host};
	double deadline = clock_seconds() + seconds + device_timeout;
	struct crag_cm_event event;
	int err = session_call(session, CRAG_OP_CM_RESOLVE_ADDR, &request, sizeof(request), path,
			       sizeof(*path));

	if (err == CRAG_CM_FOREIGN || err == -ENETUNREACH)
		return CM_PROBE_NO_ROUTE;
	if (err || next_event(session, deadline, &event))
		return CM_PROBE_FAILED;
	if (event.type != RDMA_CM_EVENT_ADDR_RESOLVED)
		return event.status == -ETIMEDOUT ? CM_PROBE_NO_NEIGHBOUR : CM_PROBE_NO_ROUTE;
	if (session_call(session, CRAG_OP_CM_RESOLVE_ROUTE, &session->id, sizeof(session->id), NULL,
			 0) ||
	    next_event(session, deadline, &event))
		return CM_PROBE_FAILED;
	*path = event.info;
	return event.type == RDMA_CM_EVENT_ROUTE_RESOLVED ? CM_PROBE_REPLIED : CM_PROBE_NO_ROUTE;
}

static enum cm_probe_outcome
request_connection(const struct session *session, double seconds, double *round_trip)
{
	const struct crag_cm_param_request request = {.id = session->id, .param.qpn = NO_QP};
	double start = clock_seconds();
	struct crag_cm_event event;

	if (session_call(session, CRAG_OP_CM_CONNECT, &request, sizeof(request), NULL, 0))
		return CM_PROBE_FAILED;

	int err = next_event(session, start + seconds, &event);

	*round_trip = clock_seconds() - start;
	if (err)
		return err == -ETIMEDOUT ? CM_PROBE_TIMEOUT : CM_PROBE_FAILED;
	return event.type == RDMA_CM_EVENT_REJECTED || event.type == RDMA_CM_EVENT_CONNECT_RESPONSE
		       ? CM_PROBE_REPLIED
		       : CM_PROBE_TIMEOUT;
}

enum cm_probe_outcome
cm_probe(struct device *device, const union crag_cm_address *host, double seconds,
	 struct cm_probe_result *result)
{
	struct session session = {.device = device};
	struct crag_call open = {.op = CRAG_OP_CM_CREATE_CHANNEL,
				 .reply = &session.channel,
				 .reply_size = sizeof(session.channel),
				 .expected_fds = 1};

	if (device_call(device, &open))
		return CM_PROBE_FAILED;
	session.events = open.reply_fds.fd[0];

	const struct crag_cm_create_request create = {
		.channel = session.channel, .port_space = RDMA_PS_TCP, .qp_type = IBV_QPT_RC};
	const struct crag_destroy_request destroy = {CRAG_KIND_CM_CHANNEL, session.channel};
	enum cm_probe_outcome outcome = CM_PROBE_FAILED;

	if (!session_call(&session, CRAG_OP_CM_CREATE_ID, &create, sizeof(create), &session.id,
			  sizeof(session.id)))
		outcome = resolve(&session, host, seconds, &result->path);
	if (outcome == CM_PROBE_REPLIED)
		outcome = request_connection(&session, seconds, &result->round_trip);
	/* Another call would replace the reason. */
	if (outcome != CM_PROBE_FAILED)
		session_call(&session, CRAG_OP_DESTROY, &destroy, sizeof(destroy), NULL, 0);
	close(session.events);
	return outcome;
}

bool
cm_probe_explain(struct device *device, enum cm_probe_outcome outcome, const char *host)
{
	struct crag_port_reply port;

	if (outcome == CM_PROBE_FAILED ||
	    device_call(device, &(struct crag_call){.op = CRAG_OP_QUERY_PORT,
						    .reply = &port,
						    .reply_size = sizeof(port)}))
		return true;
	if (port.state != IBV_PORT_ACTIVE)
		snprintf(device->why, sizeof(device->why),
			 "the port of %s is down: check the cable and the switch, and run "
			 "`ip link set %s up`",
			 device->name, device->interface);
	else if (outcome == CM_PROBE_NO_ROUTE)
		snprintf(device->why, sizeof(device->why),
			 "no route leads to %.46s through %s: give it an address in that subnet "
			 "with `ip address add`, or a route with `ip route add`",
			 host, device->interface);
	else if (outcome == CM_PROBE_NO_NEIGHBOUR)
		snprintf(device->why, sizeof(device->why),
			 "no neighbour answers on %s for %.46s or its gateway: check the address, "
			 "the VLAN and the cable, and that the host is up",
			 device->interface, host);
	else
		return false;
	return true;
}
