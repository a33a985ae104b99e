/* SPDX-License-Identifier: BSD-3-Clause */
/* Hands events to the program, after doing what each means for the id and its QP. */
#pragma once

#include "client/rdmacm/id.h"

/* Those of rdma-core 60. */
enum {
	RCM_EVENT_ADDRINFO_RESOLVED = RDMA_CM_EVENT_TIMEWAIT_EXIT + 1,
	RCM_EVENT_ADDRINFO_ERROR,
	RCM_EVENT_USER,
};

struct rcm_event {
	struct rdma_cm_event rdma;
	struct rcm_event *next; /* while it is posted */
	struct rcm_id *debtor;	/* cannot be destroyed until the event is acknowledged */
	uint8_t data[UINT8_MAX];
};

static inline struct rcm_event *
rcm_event(struct rdma_cm_event *event)
{
	return vb_container(event, struct rcm_event, rdma);
}

/* For the providers: copies the private data into the event. */
void rcm_event_set_data(struct rcm_event *event, const void *data, uint8_t size);

/* Raises an event that comes from no provider. */
int rcm_event_post(struct rcm_id *id, int type, int status, uint64_t argument);

/* Waits without the lock, if the descriptor blocks. The channel must outlive the call. */
int rcm_event_get(struct rcm_channel *channel, struct rdma_cm_event **event);
int rcm_event_ack(struct rdma_cm_event *event);

/*
 * Ends a call that starts an operation. For a synchronous id it waits for the outcome, and keeps
 * the event in the id until the next such call.
 */
int rcm_event_finish(struct rcm_id *id);
void rcm_event_keep(struct rcm_id *id, struct rdma_cm_event *event);
void rcm_event_drop_kept(struct rcm_id *id);

/* The failure that an event stands for, or 0. */
int rcm_event_error(const struct rdma_cm_event *event);

/* Needs no lock. */
const char *rcm_event_name(enum rdma_cm_event_type type);
