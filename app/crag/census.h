/* SPDX-License-Identifier: BSD-3-Clause */
/* Every client and QP of a device that the user may see, fetched page by page. Main thread only. */
#pragma once

#include <netinet/in.h>

#include "abi/monitor.h"
#include "device.h"

struct census_client {
	struct crag_census_client row;	    /* its name is printable ASCII */
	struct crag_census_traffic traffic; /* of all the QPs that it has had */
	bool unsettled; /* it destroyed QPs between two pages, so `traffic` may lack some */
};

struct census {
	struct census_client *clients; /* by falling id */
	size_t client_count;
	struct crag_census_qp *qps; /* by QP number, and then by client */
	size_t qp_count;
};

/* Returns 0 or a negative errno, with the reason in the device. Free it either way. */
int census_take(struct device *device, struct census *census);
void census_free(struct census *census);

/* These return NULL for what is not there. */
const struct census_client *census_client(const struct census *census, uint64_t id);
const struct crag_census_qp *census_qp(const struct census *census,
				       const struct crag_census_qp *like);

/* Returns `text`, or NULL for a QP that has no peer. */
const char *census_peer(const struct crag_census_qp *qp, char text[INET6_ADDRSTRLEN]);
