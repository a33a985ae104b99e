/* SPDX-License-Identifier: BSD-3-Clause */
/* Every client and QP of a device that the user may see, fetched page by page. Main thread only. */
#pragma once

#include <netinet/in.h>

#include "abi/monitor.h"
#include "device.h"

struct listing_client {
	struct crag_listing_client row;	     /* its name is printable ASCII */
	struct crag_listing_traffic traffic; /* of all the QPs that it has had */
	bool unsettled; /* it destroyed QPs between two pages, so `traffic` may lack some */
};

struct listing {
	struct listing_client *clients; /* by falling id */
	size_t client_count;
	struct crag_listing_qp *qps; /* by QP number, and then by client */
	size_t qp_count;
};

/* Returns 0 or a negative errno, with the reason in the device. Free it either way. */
int listing_fetch(struct device *device, struct listing *listing);
void listing_free(struct listing *listing);

/* These return NULL for what is not there. */
const struct listing_client *listing_client(const struct listing *listing, uint64_t id);
const struct crag_listing_qp *listing_qp(const struct listing *listing,
					 const struct crag_listing_qp *like);

/* Returns `text`, or NULL for a QP that has no peer. */
const char *listing_peer(const struct crag_listing_qp *qp, char text[INET6_ADDRSTRLEN]);
