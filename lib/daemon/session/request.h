/* SPDX-License-Identifier: BSD-3-Clause */
/* What the handler of a client's request works with. For the control thread. */
#pragma once

#include <errno.h>
#include <stdio.h>

#include "daemon/session/sessions.h"

/* A request being served. The body has been filled up with zeros, and the reply is zero. */
struct crag_client_request {
	struct crag_device *device;
	struct crag_client *client;
	enum crag_op op;
	const void *body;
	struct crag_fds *fds; /* closed afterwards, unless the handler takes them */
	void *reply;
	struct crag_fds reply_fds; /* closed once they are sent */
	char why[CRAG_WHY_MAX];
	bool over_quota; /* which the log has been told of */
	bool resumed;	 /* it has been deferred once */
};

/*
 * A handler that returns this is called again, with the same request, when the user's helper has
 * done all the jobs that it has by then. The client waits meanwhile.
 */
#define CRAG_DEFER (-ERESTART)

/* Says why the request is refused, with the cure, and returns `err`. */
#define crag_refuse(request, err, ...) (snprintf((request)->why, CRAG_WHY_MAX, __VA_ARGS__), (err))

/* Says which of the user's quotas was just in the way, and returns -ENOMEM. */
int crag_refuse_for_quota(struct crag_client_request *request);

/* Adds a copy of a descriptor that the daemon keeps to the reply. */
int crag_reply_share(struct crag_client_request *request, int fd);

/* Whether a request that found no room should be deferred, since some may be coming. */
bool crag_awaits_refunds(const struct crag_client_request *request);

/* teardown.c: counts a report's file against the user until the client's next report, or its end.
 */
int crag_report_lend(struct crag_client_request *request, int fd, size_t size);
